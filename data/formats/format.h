/* What a data format provides. A format opens one path as a store of samples; dataset.c does all
 * that formats share: choosing the validation set, the hold-out, the limit and descriptions. */
#ifndef DATA_FORMATS_FORMAT_H
#define DATA_FORMATS_FORMAT_H

#include "data/dataset.h"
#include "data/formats/classes.h"
#include "data/formats/reading.h"

typedef enum { ROLE_TRAIN, ROLE_VAL } store_role;

typedef struct {
    const char *path;
    store_role role;
    const dataset_options *options;
    class_list *classes; /* a format decides them if nothing has yet */
} store_request;

typedef struct {
    int64_t count;     /* 1 to INT32_MAX */
    image_shape shape; /* for when the options give none */
    int classes;
    bool detection, generated;
    char *origin; /* where the samples are from; the store's owner frees it */
    size_t host_bytes;
    size_t opening_bytes; /* taken beside those while it was opened */
    void *state;          /* the format's own */
} sample_store;

/* For samples that are records in one file. These do the work of reading.h. */
typedef struct {
    const char *(*holder)(struct stat *info, const sample_store *store);
    status (*fetch)(image_scratch *scratch, const sample_store *store, int64_t index);
    status (*unpack)(decoded_image *out, image_scratch *scratch, const sample_store *store,
                     int64_t index, const image_request *request, const part_chooser *chooser);
    status (*header)(image_header *out, image_scratch *scratch, const sample_store *store,
                     int64_t index);
} record_table;

typedef struct {
    bool has_paths;
    bool shape_from_data, classes_from_data; /* the training data decides these defaults */
    /* Optional. Whether the training path also holds a validation set, to open with ROLE_VAL. */
    bool (*holds_validation)(const dataset_options *options);
    /* Indexes and checks the samples and labels. `store` starts zeroed. */
    status (*open)(sample_store *store, const store_request *request);
    /* Optional. Reads the pixels into memory, for a store whose samples will be used. */
    status (*load)(sample_store *store);
    /* Frees a state that is not NULL, even after a failed open. */
    void (*close)(void *state);

    /* The rest are called from many threads. A format has `path`, or `read` if it is held in
     * memory. */
    void (*path)(char *out, const sample_store *store, int64_t index);
    const record_table *records; /* where `path` names a record, and not a file to open */
    /* Optional. What a sample is called wherever the set lies, and whatever else it holds. */
    const char *(*name)(const sample_store *store, int64_t index);
    image (*read)(const sample_store *store, int64_t index);
    int (*label)(const sample_store *store, int64_t index);
    const labelled_object *(*objects)(const sample_store *store, int64_t index, int *count);
} format_table;

extern const format_table format_cifar, format_csv, format_folder, format_idx, format_kitti,
    format_list, format_lmdb, format_synthetic;

const format_table *format_of(data_format format);

/* Whether each sample is an image file. Other formats hold their pictures, and know their shape. */
static inline bool format_lists_files(const format_table *format)
{
    return format->path && !format->records;
}

typedef struct {
    const format_table *format;
    const sample_store *store;
    int64_t index; /* in the store */
} stored_sample;

stored_sample dataset_locate(const dataset *set, int64_t index);

#endif
