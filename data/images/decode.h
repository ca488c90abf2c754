/* The two steps of image_decode, for a caller that times them or needs only part of a picture. */
#ifndef DATA_IMAGES_DECODE_H
#define DATA_IMAGES_DECODE_H

#include "data/image.h"

#include <stdbool.h>

/* Says which pixels will be read. `header` is the result to come, without its pixels. */
typedef struct {
    image_part (*choose)(const decoded_image *header, void *context);
    void *context;
} part_chooser;

/* Reads the file into the scratch memory. */
status decode_read(image_scratch *scratch, const char *path);

/* Decodes what decode_read read. With a chooser, pixels outside its part may be left undefined;
 * the part's pixels, and whether the file is refused, are as without one. */
status decode_pixels(decoded_image *out, image_scratch *scratch, const char *path,
                     const image_request *request, const part_chooser *chooser);

/* What decides the memory that decoding a file takes. */
typedef struct {
    int32_t width, height, channels, orientation; /* as it is stored */
    bool shrinks;                                 /* while it is decoded, if the request allows */
    int64_t file_bytes;
    int64_t library_bytes; /* that grow with the picture */
} image_header;

/* Usually reads only the start of the file. */
status decode_header(image_header *out, image_scratch *scratch, const char *path);

/* How many pixels decoding would give. */
int64_t decode_area(const image_header *header, const image_request *request);

#endif
