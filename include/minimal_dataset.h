/* minimal-dataset: files into batches of tensors.
 *
 *   md_table      opened files: rows with named, typed fields
 *   md_dataset    a choice of a table's fields, and what to make of each
 *   md_transform  the steps that turn an encoded image into a tensor
 *   md_order      which sample stands at each position of one rank's epoch
 *   md_loader     datasets, settings and reusable memory
 *   md_pass       threads that run a loader over an order, and yield md_batch
 *
 * A call that can fail returns an md_status and, unless that is MD_OK, fills the caller's md_error.
 * Arguments are copied, and a handle keeps alive the handles it was made from, so they may be
 * released in any order. Releasing NULL does nothing. Unless a comment says otherwise, any thread
 * may make any call, in the child of a fork too. Zero a struct to get its defaults. */
#ifndef MINIMAL_DATASET_H
#define MINIMAL_DATASET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef MD_API
#define MD_API __attribute__((visibility("default")))
#endif

/* ---- Errors and process-wide settings ---- */

typedef enum md_status {
    MD_OK,
    MD_ERROR_ARGUMENT,  /* the caller's mistake */
    MD_ERROR_MEMORY,    /* out of memory or threads */
    MD_ERROR_STORAGE,   /* bytes could not be read or written */
    MD_ERROR_FORMAT,    /* a container is damaged or unsupported */
    MD_ERROR_SAMPLE,    /* one sample is bad; the others may be fine */
    MD_ERROR_SHAPE,     /* a batch's samples cannot be stacked */
    MD_ERROR_CANCELLED, /* the caller asked to stop */
} md_status;

typedef struct md_error {
    md_status status;
    int system_code; /* errno behind a storage error, or 0 */
    char message[2048];
} md_error;

MD_API const char *md_version(void);

/* The kernels in use: "c", "avx2" or "avx512". The variable MD_CPU caps them; with any other value
 * in it, making a transform or decoding an image fails. */
MD_API const char *md_cpu_name(void);

/* Input past a limit is refused before memory is allocated for it. */
typedef enum md_limit {
    MD_LIMIT_PIXELS,      /* of one image, at any step */
    MD_LIMIT_VALUE_BYTES, /* of one stored value */
    MD_LIMIT_PAGE_BYTES,  /* of anything that is read or decompressed in one piece */
    MD_LIMIT_NESTING,     /* of schemas, documents and folders */
    MD_LIMIT_COUNT,
} md_limit;

MD_API uint64_t md_limit_get(md_limit limit);
MD_API void md_limit_set(md_limit limit, uint64_t value);

/* ---- Values ---- */

typedef enum md_type {
    MD_TYPE_UNSUPPORTED,
    MD_TYPE_BOOL,
    MD_TYPE_INT8,
    MD_TYPE_UINT8,
    MD_TYPE_INT16,
    MD_TYPE_UINT16,
    MD_TYPE_INT32,
    MD_TYPE_UINT32,
    MD_TYPE_INT64,
    MD_TYPE_UINT64,
    MD_TYPE_FLOAT16,
    MD_TYPE_BFLOAT16,
    MD_TYPE_FLOAT32,
    MD_TYPE_FLOAT64,
    MD_TYPE_TEXT, /* UTF-8, with no terminator */
    MD_TYPE_BYTES,
    MD_TYPE_NPY, /* the bytes of a .npy file; a dataset delivers the array inside */
} md_type;

/* "int64", "text" and so on. */
MD_API const char *md_type_name(md_type type);

/* Reference-counted memory. It is freed or reused when the last holder, on any thread, lets go. */
typedef struct md_buffer md_buffer;

MD_API md_buffer *md_buffer_retain(md_buffer *buffer);
MD_API void md_buffer_release(md_buffer *buffer);

enum {
    MD_MAX_DIMS = 8
};

/* Elements in row-major order. Text and bytes have one dimension, their length. */
typedef struct md_array {
    md_type type;
    int dims;
    int64_t shape[MD_MAX_DIMS];
    void *data;
    size_t size;      /* in bytes */
    md_buffer *owner; /* retain it to keep `data` longer than whatever gave the array */
} md_array;

/* ---- Tables ---- */

typedef struct md_table md_table;

/* Reports long work, one call at a time, on the thread that began it. `total` is 0 where it is
 * unknown. Returning false cancels the work. */
typedef bool md_progress_fn(void *context, const char *activity, uint64_t done, uint64_t total);

/* Tells the user of something that is no error. Called like md_progress_fn. */
typedef void md_notice_fn(void *context, const char *text);

typedef struct md_open_options {
    const char *format;    /* "parquet", "folder" and so on; NULL detects it */
    const char *cache_dir; /* where indexes are kept; NULL keeps none */
    md_progress_fn *progress;
    md_notice_fn *notice;
    void *context; /* for both callbacks, which are not called once the table is open */
} md_open_options;

typedef struct md_field {
    const char *name; /* nested ones are joined with dots: "image.bytes", "json.label" */
    md_type type;
    bool is_list;       /* a list of numbers of that type */
    bool is_image;      /* the container says that these bytes are images */
    const char *reason; /* for MD_TYPE_UNSUPPORTED: what it is */
    /* Class names that the container declares: of an integer field, the name of each value from
     * 0; of a text field, every value that occurs, sorted. */
    const char *const *classes;
    size_t class_count;
} md_field;

typedef struct md_file_info {
    const char *url;
    uint64_t size;
    int64_t rows;
} md_file_info;

/* Opens files and folders, in the order given, as one table. Samples are read later. */
MD_API md_status md_table_open(const char *const *sources, size_t count,
                               const md_open_options *options, md_table **table, md_error *error);

/* Opens image files as a table with the field "image" and, if `labels` is given, "label". */
MD_API md_status md_table_open_files(const char *const *paths, const int64_t *labels, size_t count,
                                     md_table **table, md_error *error);

MD_API void md_table_release(md_table *table);
MD_API int64_t md_table_length(const md_table *table);
MD_API const char *md_table_format(const md_table *table);

/* A hash of the sample count and the files' relative names and sizes; a copy has the same. */
MD_API uint64_t md_table_identity(const md_table *table);

/* These return NULL past the last one. What they return lives as long as the table. */
MD_API const md_field *md_table_field(const md_table *table, size_t index);
MD_API const md_file_info *md_table_file(const md_table *table, size_t index);

/* ---- Transforms ---- */

/* Each step gives the result of torchvision's step of that name. An image starts as a Pillow image
 * would, and is a tensor from the first MD_STEP_PIL_TO_TENSOR or MD_STEP_TO_DTYPE on. */
typedef enum md_step_kind {
    MD_STEP_RESIZE,
    MD_STEP_CENTER_CROP,
    MD_STEP_RANDOM_CROP,
    MD_STEP_RANDOM_RESIZED_CROP,
    MD_STEP_RANDOM_HORIZONTAL_FLIP,
    MD_STEP_RANDOM_VERTICAL_FLIP,
    MD_STEP_PIL_TO_TENSOR,
    MD_STEP_TO_DTYPE, /* ToTensor is this, to float32, with `rescale` and `v1` */
    MD_STEP_NORMALIZE,
} md_step_kind;

typedef enum md_interpolation {
    MD_INTERPOLATION_BILINEAR,
    MD_INTERPOLATION_NEAREST,
    MD_INTERPOLATION_BICUBIC,
} md_interpolation;

typedef enum md_padding_mode {
    MD_PADDING_CONSTANT,
    MD_PADDING_EDGE,
    MD_PADDING_REFLECT,
    MD_PADDING_SYMMETRIC,
} md_padding_mode;

enum {
    MD_MAX_SIDE = 1 << 20 /* of an image, at any step */
};

/* A step ignores the members that are not for its kind. */
typedef struct md_step {
    md_step_kind kind;
    bool v1; /* where torchvision's v1 and v2 differ, follow v1 */

    int height, width;        /* of the result of a crop or a resize */
    int short_side, max_size; /* a resize may give either or both instead, to keep the shape */
    md_interpolation interpolation;
    bool no_antialias;         /* has an effect on tensors alone */
    double scale[2], ratio[2]; /* the ranges of a resized crop's share of the area, and its shape */

    int padding[4]; /* before a random crop: left, top, right, bottom */
    bool pad_if_needed;
    md_padding_mode padding_mode;
    double fill[3];

    double probability; /* of a flip */

    md_type type; /* float32, float16 or bfloat16 */
    bool rescale; /* from uint8, 0 to 255 becomes 0 to 1 */
    double mean[3], std[3];
} md_step;

typedef struct md_transform md_transform;

/* With `exif_rotate`, an image is turned upright before the first step. */
MD_API md_status md_transform_new(const md_step *steps, size_t count, bool exif_rotate,
                                  md_transform **transform, md_error *error);
MD_API void md_transform_release(md_transform *transform);

/* Decodes one image and transforms it, with random choices that depend on `key` alone. The result
 * is CHW or HWC, and the caller releases its owner. A NULL transform gives uint8. */
MD_API md_status md_transform_apply(const md_transform *transform, const void *data, size_t size,
                                    uint64_t key, bool channels_last, md_array *result,
                                    md_error *error);

/* The kind of image that these first bytes of a file announce ("JPEG", "GIF"...), or NULL. */
MD_API const char *md_image_recognise(const void *data, size_t size);

typedef struct md_rgb_image {
    int height, width;
    uint8_t *pixels; /* 3 bytes each, from malloc; the library frees them */
} md_rgb_image;

/* Decodes an image of a `kind` that the library recognises and has no decoder for. It is called on
 * any thread, on several at once, and should refuse more than MD_LIMIT_PIXELS. */
typedef md_status md_fallback_decoder_fn(const char *kind, const void *data, size_t size,
                                         bool exif_rotate, md_rgb_image *image, md_error *error);

/* Sets it for the process; NULL is none. Does not wait for calls in progress. */
MD_API void md_fallback_decoder_set(md_fallback_decoder_fn *decoder);

#ifdef __cplusplus
}
#endif

#endif
