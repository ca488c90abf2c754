/* One kind of image file. */
#ifndef DATA_IMAGES_CODECS_CODEC_H
#define DATA_IMAGES_CODECS_CODEC_H

#include "data/images/decode.h"

#include <stdio.h>

typedef struct {
    const uint8_t *bytes;
    size_t size_bytes;
    const char *path; /* for messages */
    const image_request *request;
    const part_chooser *chooser; /* or NULL */
    buffer *storage;             /* for the pixels */
    image_header *header; /* if not NULL, the decoder fills in what it knows and stops there */
} codec_input;

/* A decoder gives grey or RGB pixels as they are stored. `out` starts with an orientation of 1. */
status codec_png_decode(decoded_image *out, const codec_input *in);
status codec_jpeg_decode(decoded_image *out, const codec_input *in);
status codec_bmp_decode(decoded_image *out, const codec_input *in);

/* By which each side of a JPEG is divided while it is decoded. */
unsigned codec_jpeg_divisor(const decoded_image *header, const image_request *request);

/* An encoder leaves it to the caller to check the stream. */
status codec_png_encode(FILE *file, const char *path, const image *picture);
status codec_jpeg_encode(FILE *file, const char *path, const image *picture, int quality);

/* Checks a header's size against the limits, and records it as the full size. */
status codec_accept_size(decoded_image *out, const codec_input *in, uint32_t width,
                         uint32_t height);

/* Points the picture at room for `shape`, and for at least three channels. */
status codec_allocate(decoded_image *out, const codec_input *in, image_shape shape);

#endif
