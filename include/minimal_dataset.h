/* minimal-dataset: files into batches of tensors.
 *
 *   md_table      opened files: rows with named, typed fields
 *   md_writer     samples into new files
 *   md_dataset    a choice of a table's fields, and what to make of each
 *   md_transform  the steps that turn an encoded image into a tensor
 *   md_view       the samples to load: datasets end to end, or some of their samples
 *   md_order      which sample stands at each position of one rank's epoch
 *   md_loader     a view, settings, and memory that is reused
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

/* The kernels in use: "c", "neon", "avx2" or "avx512". The variable MD_CPU caps them; with any
 * other value in it, making a transform or decoding an image fails. */
MD_API const char *md_cpu_name(void);

/* Input past a limit is refused before memory is allocated for it. */
typedef enum md_limit {
    MD_LIMIT_PIXELS,      /* of one image, at any step */
    MD_LIMIT_VALUE_BYTES, /* of one stored value */
    MD_LIMIT_PAGE_BYTES,  /* of anything that is read or decompressed in one piece */
    MD_LIMIT_NESTING,     /* of schemas, documents and folders */
    MD_LIMIT_EXPANSION,   /* the ratio of decompression, for results of over 64 MB */
    MD_LIMIT_COUNT,
} md_limit;

/* Setting 0 restores the default. */
MD_API uint64_t md_limit_get(md_limit limit);
MD_API void md_limit_set(md_limit limit, uint64_t value);

/* Asked several times a second by every thread that waits for a server, the library's own threads
 * too. Returning true ends that thread's call with MD_ERROR_CANCELLED. */
typedef bool md_interrupt_fn(void);

/* Sets it for the process; NULL is none. */
MD_API void md_interrupt_check_set(md_interrupt_fn *check);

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
    MD_TYPE_NPY,    /* the bytes of a .npy file; a dataset delivers the array inside */
    MD_TYPE_NESTED, /* the bytes of a MessagePack value; a dataset delivers what they hold */
    /* No field has these types. Their elements are md_array, and a null has no type. */
    MD_TYPE_LIST,
    MD_TYPE_TUPLE, /* the key and the value of a map's entry */
    MD_TYPE_DICT,  /* keys and values in turn */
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

/* ---- Remote storage ---- */

/* One with a NULL key ends a list of them. Numbers are written as in JSON. */
typedef struct md_option {
    const char *key, *value;
} md_option;

/* Takes options, which last for the call alone. */
typedef md_status md_options_fn(void *taker, const md_option *pairs, md_error *error);

/* Passes fresh credentials to `take`, and returns its status. It is called shortly before the last
 * ones expire or once a server refuses them: on any thread, on one at a time, for as long as what
 * was opened with it lives. */
typedef md_status md_renew_fn(void *context, md_options_fn *take, void *taker, md_error *error);

typedef enum md_driver_action {
    MD_DRIVER_STAT,   /* visits the url's entry, with no name */
    MD_DRIVER_LIST,   /* visits each entry in a folder, and none unless it has them all */
    MD_DRIVER_READ,   /* exactly `size` bytes, which are the file's last too if it `is_whole` */
    MD_DRIVER_PUT,    /* stores an open file of `size` bytes, so that it appears whole */
    MD_DRIVER_REMOVE, /* a file; or with a final slash, a folder if it is empty */
} md_driver_action;

typedef struct md_driver_entry {
    const char *name;
    bool is_folder;
    uint64_t size;
    uint64_t version; /* changes when the file does; 0 where that cannot be known */
    int64_t second;   /* since 1970, if `version` goes by a time that has no fraction; or 0 */
} md_driver_entry;

typedef struct md_driver_request {
    md_driver_action action;
    const char *url; /* without any password that it was given with */
    uint64_t offset;
    size_t size;
    bool is_whole;
    void *destination;
    /* Where `version` is not 0, a read that surely gave that one may set this. It spares a stat. */
    bool *is_of_version;
    uint64_t version;
    int descriptor;
    md_status (*visit)(void *visitor, const md_driver_entry *entry, md_error *error);
    void *visitor;
} md_driver_request;

/* Makes one attempt at a request to storage of any other scheme: on any thread, on many at once,
 * for as long as what was opened with it lives. An MD_ERROR_STORAGE is tried again unless it has a
 * system code, such as ENOENT. */
typedef md_status md_driver_fn(void *context, const md_driver_request *request, md_error *error);

/* For a driver that waits: whether the call on this thread is no longer wanted. */
MD_API bool md_call_is_cancelled(void);

/* For http://, https://, s3:// and hf:// sources; `attempts` is for a driver too. An unknown key is
 * an error.
 *
 *   header           "Name: value", once for each; never sent on to another origin
 *   ca_file
 *   timeout          seconds of silence, or of under 1 KB each, that end an attempt; 30
 *   attempts         of one request; 11, or fewer while no server has answered
 *   max_connections  in use at once; 128, or fewer under a low limit on open files
 *   s3.endpoint      AWS
 *   s3.region        "us-east-1"; a bucket that lies elsewhere is followed there
 *   s3.addressing    "path" or "virtual"; else virtual on AWS, and path elsewhere
 *   s3.key, s3.secret, s3.token, s3.expires (seconds since 1970)
 *                    the credentials, which `renew` gives too; with no key, access is anonymous
 *   hub.endpoint     "https://huggingface.co"
 *   hub.token        which `renew` gives too
 *
 * The only variables that the library reads are those for proxies, SSL_CERT_FILE, CURL_CA_BUNDLE
 * and SSL_CERT_DIR. */
typedef struct md_storage_options {
    const md_option *pairs;
    md_renew_fn *renew;
    void *renew_context;
    bool remote;          /* treat local paths as remote storage */
    md_driver_fn *driver; /* or NULL */
    void *driver_context;
} md_storage_options;

/* ---- Tables ---- */

typedef struct md_table md_table;

/* "parquet", "tar" and so on; NULL past the last. */
MD_API const char *md_format_name(size_t index);

/* Reports long work, one call at a time, on the thread that began it. `total` is 0 where it is
 * unknown. Returning false cancels the work. */
typedef bool md_progress_fn(void *context, const char *activity, uint64_t done, uint64_t total);

/* Tells the user of something that is no error. Called like md_progress_fn. */
typedef void md_notice_fn(void *context, const char *text);

#define MD_CACHE_HALF_OF_FREE_SPACE UINT64_MAX

/* Which images of a folder are samples. */
typedef enum md_image_choice {
    MD_IMAGES_IN_CLASSES,  /* those in its class folders; or if it has none, all */
    MD_IMAGES_TORCHVISION, /* the same, with the extensions that ImageFolder takes */
    MD_IMAGES_ALL,         /* whatever lies beside them; one outside the classes has no label */
} md_image_choice;

typedef struct md_open_options {
    const char *format;    /* "parquet", "folder" and so on; NULL detects it */
    const char *cache_dir; /* where indexes are kept; NULL keeps none */
    uint64_t cache_size;   /* how many bytes of remote data may be kept there too */
    const char *index;     /* a folder that md_dataset_save_index made; or NULL */
    uint64_t listed;       /* md_glob's version of just these sources, to spare a listing; or 0 */
    md_storage_options storage;
    md_progress_fn *progress;
    md_notice_fn *notice;
    void *context; /* for both callbacks, which are not called once the table is open */

    md_image_choice images;
    bool has_sidecars; /* the other files that are named like a folder's image are its fields */
    /* The images of one folder, which is then not listed: paths from it, each with a terminator. */
    const char *listing;
    size_t listing_size;
} md_open_options;

typedef struct md_field {
    const char *name; /* nested ones are joined with dots: "image.bytes", "json.label" */
    md_type type;
    bool is_list;       /* a list of numbers of that type */
    bool is_image;      /* the container says that these bytes are images */
    bool exif_rotate;   /* the container says that its images are to be turned upright */
    const char *reason; /* for MD_TYPE_UNSUPPORTED: what it is */
    /* Class names that the container declares: of an integer field, the name of each value from
     * 0; of a text field, every value that occurs, sorted. */
    const char *const *classes;
    size_t class_count;
    /* Of a nested field: the type of all its innermost values; MD_TYPE_DICT where they are structs;
     * MD_TYPE_UNSUPPORTED where the container does not say. */
    md_type item_type;
    bool is_redundant; /* other fields hold its values: it is a struct, or a member of a list's */
    /* Of a list that stands for an array. The first side may be -1, for whatever the rest leave. */
    const int64_t *shape;
    size_t dims;
} md_field;

typedef struct md_file_info {
    const char *url;
    uint64_t size;
    int64_t rows;
    const char *wrapper; /* the folders in an archive that its keys leave out; or NULL */
    const char *tables;  /* files among its images that may describe them, a line each; or NULL */
    uint64_t version;    /* changes when a container's bytes do; 0 where that cannot be known */
} md_file_info;

/* Opens files and folders, in the order given, as one table. Samples are read later. Of many
 * containers, each is opened when it is reached, and is an MD_ERROR_STORAGE then if it has changed.
 */
MD_API md_status md_table_open(const char *const *sources, size_t count,
                               const md_open_options *options, md_table **table, md_error *error);

/* Takes the urls, which last for the call alone. Returning false is MD_ERROR_CANCELLED. */
typedef bool md_match_fn(void *context, const char *const *urls, size_t count);

/* Finds, in sorted order, what a pattern matches on remote storage that lists: "*", "?" and "[...]"
 * within a name, and "**" for any number of folders. To match nothing is an error. `version` is as
 * md_file_version's, for all of them together; those of several patterns may be added up. */
MD_API md_status md_glob(const char *pattern, const md_open_options *options, md_match_fn *take,
                         void *context, uint64_t *version, md_error *error);

/* Opens image files as a table with the field "image" and, if `labels` is given, "label". */
MD_API md_status md_table_open_files(const char *const *paths, const int64_t *labels, size_t count,
                                     md_table **table, md_error *error);

/* Opens record batches in memory, from Arrow's C stream interface, and releases the stream. They
 * are not copied. `name` is for messages, and is part of its identity. */
struct ArrowArrayStream;
MD_API md_status md_table_open_arrow(struct ArrowArrayStream *stream, const char *name,
                                     md_table **table, md_error *error);

/* A value for each row. The field's `reason`, if it has one, is what a null is blamed on. */
typedef struct md_given_column {
    md_field field;
    const void *data; /* numbers of its type; or all its texts, bytes or lists, end to end */
    size_t size;
    const int64_t *ends; /* of each of the latter, in bytes */
    /* NULL if all are 1. A null is 0, and a list of numbers that has one is 2, as MessagePack. A
     * bad value among those with `ends` is 3, and holds the cause, with a terminator. */
    const uint8_t *states;
    md_buffer *owner; /* or NULL. It holds those three, and is retained in place of a copy */
} md_given_column;

/* Makes a table of `length` rows: those of `table` that `rows` names, or else all of them. Its
 * fields are that table's and the columns, which hide any of the same names. */
MD_API md_status md_table_join(md_table *table, const int64_t *rows, int64_t length,
                               const md_given_column *columns, size_t count, md_table **joined,
                               md_error *error);

/* Reads a whole file of up to MD_LIMIT_VALUE_BYTES. The caller releases its owner. */
MD_API md_status md_file_read(const char *url, const md_open_options *options, md_array *contents,
                              md_error *error);

/* Maps a local file that never changes, to be read. The caller releases its owner. */
MD_API md_status md_file_map(const char *path, md_array *contents, md_error *error);

/* Gives a number that differs for another file, or once this one changes; or 0 if there is none. */
MD_API md_status md_file_version(const char *url, const md_open_options *options, uint64_t *version,
                                 md_error *error);

/* Finds the files at any depth whose names have that ending, in any letter case, and gives their
 * paths from the folder, sorted. `version` is as md_file_version's, for all of them together. */
MD_API md_status md_file_list(const char *folder, const char *ending,
                              const md_open_options *options, md_match_fn *take, void *context,
                              uint64_t *version, md_error *error);

MD_API void md_table_release(md_table *table);
MD_API int64_t md_table_length(const md_table *table);
MD_API const char *md_table_format(const md_table *table);

/* A hash of the sample count and the files' relative names and sizes; a copy has the same. */
MD_API uint64_t md_table_identity(const md_table *table);

/* Fails with MD_ERROR_STORAGE if a local container is no longer the one that was opened. Reads from
 * a file see that by themselves; call this before a pass, which may have its samples in memory. */
MD_API md_status md_table_check(md_table *table, md_error *error);

/* Where many containers cannot be listed, only a few are looked at as the table is opened. This
 * checks the rest, for a caller that goes by their versions without reading them. */
MD_API md_status md_table_confirm(md_table *table, md_error *error);

/* These return NULL past the last one. What they return lives as long as the table. */
MD_API const md_field *md_table_field(const md_table *table, size_t index);
MD_API const md_file_info *md_table_file(const md_table *table, size_t index);

/* ---- Files of annotations ----
 *
 * Each gives columns such as "objects.bbox", with a row for each image: a list of its objects'. */

/* Takes a column, which lasts for the call alone, but for what its owner holds. Returning false is
 * MD_ERROR_CANCELLED. */
typedef bool md_column_fn(void *context, const md_given_column *column, int64_t length);

typedef struct md_coco_options {
    const char *const *keys; /* of the annotations; the others' columns are MD_TYPE_UNSUPPORTED */
    size_t key_count;
    bool drops_crowds;
} md_coco_options;

/* The first two columns are "images" and "categories", whose one row is the JSON of that list.
 * Other JSON than COCO's gives no column. */
MD_API md_status md_coco_read(const void *data, size_t size, const md_coco_options *options,
                              md_column_fn *take, void *context, md_error *error);

/* What a line of YOLO's holds where it has more than a class and a box. */
typedef enum md_yolo_task {
    MD_YOLO_DETECT, /* whichever the lines allow */
    MD_YOLO_SEGMENT,
    MD_YOLO_POSE,
} md_yolo_task;

/* Reads a file under `folder` for each image. One that is missing, or is named "", has no object.
 */
MD_API md_status md_yolo_read(const char *folder, const char *const *names, size_t count,
                              md_yolo_task task, const md_open_options *options, md_column_fn *take,
                              void *context, md_error *error);

/* ---- Writers ---- */

/* Stores samples as a new dataset, which appears at md_writer_finish and not before. One thread at
 * a time, and only in the process that opened it. */
typedef struct md_writer md_writer;

/* Adds records to the LMDB file `path`, which it creates at the first call, and leaves it closed.
 * `items` holds each record's key and then its value. Keys ascend, from one call to the next too.
 */
typedef md_status md_lmdb_put_fn(void *context, const char *path, const md_array *items,
                                 size_t record_count, md_error *error);

typedef struct md_writer_options {
    const char *format;  /* "tar", "zip", "lmdb", "msgpack" or "folder"; NULL is "parquet" */
    uint64_t shard_size; /* about the most bytes in one file; 0 means 512 MB */
    bool overwrite;      /* replace a dataset that a writer left there, and nothing else */
    const md_open_options *storage; /* how remote storage is reached; or NULL */
    md_lmdb_put_fn *lmdb_put;       /* needed for "lmdb", since the library links no liblmdb */
    void *context;                  /* for that */
} md_writer_options;

/* `dest` is a folder. One that is in use is an MD_ERROR_STORAGE with the system code EEXIST. */
MD_API md_status md_writer_open(const char *dest, const md_writer_options *options,
                                md_writer **writer, md_error *error);

/* Once, before the first sample. Single integers are stored as int64, and bfloat16 as float32. Only
 * an integer field has classes. */
MD_API md_status md_writer_declare(md_writer *writer, const md_field *fields, size_t count,
                                   md_error *error);

/* Takes one array for each field, or NULL for a null; an MD_TYPE_NPY field takes numbers of any
 * shape, and an MD_TYPE_NESTED one any value. With no key, a sample is named by its number. An
 * MD_ERROR_ARGUMENT refuses this sample alone; after any other failure the writer can only be
 * freed. */
MD_API md_status md_writer_write(md_writer *writer, const char *key, size_t key_size,
                                 const md_array *const *values, md_error *error);

/* Publishes the dataset, which needs at least one sample. */
MD_API md_status md_writer_finish(md_writer *writer, md_error *error);

/* Unless it was finished, what it wrote is removed, and `dest` stays as it was. */
MD_API void md_writer_free(md_writer *writer);

/* ---- Transforms ---- */

/* Each step gives the result of torchvision's transform or function of that name. An image starts
 * as a Pillow image would, and is a tensor from the first MD_STEP_PIL_TO_TENSOR or MD_STEP_TO_DTYPE
 * on. The library tells the families below apart by their order. */
typedef enum md_step_kind {
    MD_STEP_RESIZE,
    MD_STEP_CENTER_CROP,
    MD_STEP_RANDOM_CROP,
    MD_STEP_RANDOM_RESIZED_CROP,
    MD_STEP_RANDOM_HORIZONTAL_FLIP,
    MD_STEP_RANDOM_VERTICAL_FLIP,
    MD_STEP_CROP,             /* at `corner`, inside the image */
    MD_STEP_RESIZE_TO_BUCKET, /* covers the one of `sizes` that is nearest in shape, and crops */
    MD_STEP_ORIENT,           /* as if it had that EXIF `orientation`; not for a tensor */
    MD_STEP_RANDOM_RESIZE,    /* to a short side from `short_side` to below `max_size` */
    MD_STEP_RANDOM_SHORTEST_SIZE, /* to one of `sizes`, within any `max_size` */
    MD_STEP_SCALE_JITTER,         /* to fit `height` and `width`, times `scale` */
    MD_STEP_RANDOM_ZOOM_OUT,      /* by `scale`; it always pads */
    MD_STEP_RANDOM_IOU_CROP, /* its sides by `scale` and `ratio`; its least overlaps are `amounts`
                              */
    MD_STEP_PIL_TO_TENSOR,
    MD_STEP_TO_DTYPE, /* ToTensor is this, to float32, with `rescale` and `v1` */
    MD_STEP_NORMALIZE,
    MD_STEP_PAD,
    MD_STEP_RANDOM_ERASING, /* always erases: put it in an MD_STEP_RANDOM_APPLY */

    /* These take uint8 or float32. Each comment says what the step's amount is. */
    MD_STEP_ROTATE,             /* degrees, anticlockwise */
    MD_STEP_RANDOM_AFFINE,      /* degrees, clockwise */
    MD_STEP_AFFINE,             /* none: Pillow's `transform`, by `matrix` */
    MD_STEP_RANDOM_PERSPECTIVE, /* how far the corners may move, as a share of half a side */
    MD_STEP_SHEAR_X,            /* the slope, about the top left corner */
    MD_STEP_SHEAR_Y,
    MD_STEP_TRANSLATE_X, /* pixels, or with `is_relative` a share of the side; cut to an integer */
    MD_STEP_TRANSLATE_Y,
    MD_STEP_BRIGHTNESS, /* a factor; 1 changes nothing */
    MD_STEP_CONTRAST,
    MD_STEP_SATURATION,
    MD_STEP_SHARPNESS,
    MD_STEP_HUE,              /* a share of the circle, from -0.5 to 0.5 */
    MD_STEP_POSTERIZE,        /* the bits to keep */
    MD_STEP_SOLARIZE,         /* the lowest value to invert */
    MD_STEP_GAUSSIAN_BLUR,    /* sigma */
    MD_STEP_PERMUTE_CHANNELS, /* which of their 6 orders, from 0, in lexical order */
    MD_STEP_AUTOCONTRAST,     /* none, from here on */
    MD_STEP_EQUALIZE,
    MD_STEP_INVERT,
    MD_STEP_GRAYSCALE,

    /* These change only the boxes of a dataset's sample. */
    MD_STEP_SANITIZE_BOXES, /* by `min_size` and `min_area` */
    MD_STEP_CLAMP_BOXES,
    MD_STEP_CONVERT_BOXES, /* to `box_format` */

    /* A group governs the `span` steps after it. Its members are those not in an inner group, and
     * they may not convert, normalise, or change the number of channels. */
    MD_STEP_RANDOM_APPLY,  /* all its members, with `probability` */
    MD_STEP_RANDOM_CHOICE, /* one, by their `weight`; if all are 0, with equal chances */
    MD_STEP_RANDOM_ORDER,  /* all, shuffled */

    /* Begins one of several results of an image, Python's Views. Each is made by the steps before
     * the first variant, with the same random choices for all, and then by its own, up to the next.
     */
    MD_STEP_VARIANT,
} md_step_kind;

typedef enum md_interpolation {
    MD_INTERPOLATION_BILINEAR,
    MD_INTERPOLATION_NEAREST,
    MD_INTERPOLATION_BICUBIC,
    MD_INTERPOLATION_LANCZOS, /* from here on, only to resize what is not yet a tensor */
    MD_INTERPOLATION_BOX,
    MD_INTERPOLATION_HAMMING,
} md_interpolation;

typedef enum md_padding_mode {
    MD_PADDING_CONSTANT,
    MD_PADDING_EDGE,
    MD_PADDING_REFLECT,
    MD_PADDING_SYMMETRIC,
} md_padding_mode;

typedef enum md_box_format {
    MD_BOXES_XYXY,
    MD_BOXES_XYWH,
    MD_BOXES_CXCYWH,
} md_box_format;

enum {
    MD_MAX_SIDE = 1 << 20,   /* of an image, at any step */
    MD_MAX_AMOUNT = 1 << 24, /* of a step, and of its other distances, angles and factors */
    MD_MAX_GROUP_DEPTH = 32,
};

/* A step ignores the members that are not for its kind. */
typedef struct md_step {
    md_step_kind kind;
    bool v1; /* where torchvision's v1 and v2 differ, follow v1 */

    bool no_antialias;  /* has an effect on tensors alone */
    bool across_first;  /* of a resize: the passes go in the order of Pillow before version 13 */
    bool pad_if_needed; /* of a random crop */
    bool rescale;       /* from uint8, 0 to 255 becomes 0 to 1 */
    bool expand;        /* a rotation's result holds the whole image */
    bool has_center;    /* a rotation or an affine step turns about `center` */
    bool is_central;    /* of a bucket's crop, which is otherwise random */
    bool is_relative;   /* of a translation */
    bool is_unseen;     /* of a grey step: it leaves later random choices as they were */
    bool exact_masks;   /* of a resize: masks take "nearest-exact", and not "nearest" */
    bool no_fill;       /* torchvision's fill=None: zeros, or for erasing, normal noise */

    int height, width;        /* of the result of a crop or a resize, or of a blur's kernel */
    int short_side, max_size; /* a resize may give either or both instead, to keep the shape */
    md_interpolation interpolation;
    int mask_fill;
    const int *sizes;  /* short sides; or of the buckets, a height and a width in turn */
    size_t size_count; /* of those numbers */
    int corner[2];     /* left and top */
    int orientation;
    int padding[4]; /* left, top, right, bottom */
    md_padding_mode padding_mode;
    int channels; /* of a grey result: 1 or 3, or 0 for as many as before */
    md_type type; /* to convert to: float32, float16 or bfloat16 */

    int tries; /* of an IoU crop, for each overlap that it draws */
    md_box_format box_format;

    double min_size, min_area;
    double fill[3];
    double mean[3], std[3];
    double scale[2]; /* the range of a crop's or an erasure's share of the area, or of a zoom */
    double ratio[2]; /* the range of that area's shape */

    /* The amount is one of `amounts`, or where there are none, drawn evenly from `range`. */
    const double *amounts;
    size_t amount_count;
    double range[2];

    double center[2];    /* x and y, in pixels */
    double translate[2]; /* an affine step's longest shifts, as shares of the width and height */
    double shear[4];     /* the ranges of its shears along x and along y, in degrees */
    double matrix[6];    /* two rows, from (x, y, 1) in the result to a place in the image */

    double probability; /* of a flip or an MD_STEP_RANDOM_APPLY */
    double weight;      /* as a member of an MD_STEP_RANDOM_CHOICE */
    size_t span;
} md_step;

typedef struct md_transform md_transform;

/* With `exif_rotate`, an image is turned upright before the first step. */
MD_API md_status md_transform_new(const md_step *steps, size_t count, bool exif_rotate,
                                  md_transform **transform, md_error *error);
MD_API md_transform *md_transform_retain(md_transform *transform);
MD_API void md_transform_release(md_transform *transform);

/* Decodes one image and transforms it, with random choices that depend on `key` alone. The result
 * is CHW or HWC, and the caller releases its owner. A NULL transform gives uint8. One with
 * variants is refused: it needs a dataset. */
MD_API md_status md_transform_apply(const md_transform *transform, const void *data, size_t size,
                                    uint64_t key, bool channels_last, md_array *result,
                                    md_error *error);

/* The type and the CHW shape of its result, or its first variant's, for an upright image of that
 * size and the key 0. */
MD_API md_status md_transform_measure(const md_transform *transform, int height, int width,
                                      md_array *form, md_error *error);

/* Takes pixels through steps in the same way. They are HWC, with 1 or 3 channels, and uint8 or, for
 * a tensor, float32. The result is CHW. */
MD_API md_status md_steps_apply(const md_step *steps, size_t count, const md_array *image,
                                bool is_tensor, uint64_t key, md_array *result, md_error *error);

/* The kind of image that these first bytes of a file announce ("JPEG", "GIF"...), or NULL. */
MD_API const char *md_image_recognise(const void *data, size_t size);

typedef struct md_rgb_image {
    int height, width;
    uint8_t *pixels;    /* 3 bytes each, from malloc; the library frees them */
    bool clips_16_bits; /* set by the library, from the md_output */
    /* Likewise. Unless it is NULL, a pixel has 4 bytes: "RGBA"; or a uint32_t, which for "L16" is
     * grey, and for "mask" the stored number. */
    const char *mode;
    /* EXIF's, for the library to turn it by; or its negative, if the decoder always turns it. */
    int orientation;
    bool is_deep; /* the numbers of a mask have 16 bits */
} md_rgb_image;

/* Decodes an image of a `kind` that the library recognises and has no decoder for. It is called on
 * any thread, on several at once, and should refuse more than MD_LIMIT_PIXELS. */
typedef md_status md_fallback_decoder_fn(const char *kind, const void *data, size_t size,
                                         bool exif_rotate, md_rgb_image *image, md_error *error);

/* Sets it for the process; NULL is none. Does not wait for calls in progress. */
MD_API void md_fallback_decoder_set(md_fallback_decoder_fn *decoder);

/* ---- Pillow's work ----
 *
 * For a caller that records what is done to a Pillow image. Pixels lie as in Pillow's RGB: an
 * md_array of uint8, [height, width, 4], with MD_PIXELS_MARGIN more bytes after it. */

enum {
    MD_PIXELS_MARGIN = 64,
    MD_MAX_BLUR_SIGMA = 16,
    MD_NARROWEST_CONVOLUTION = 96, /* the floats in a row of its output */
};

/* Whether it is a baseline JPEG, whole and with no stray marker, which libjpeg decodes to the end
 * whatever its coded bits are. If so, `shape` gets its height, width and channels. */
MD_API bool md_jpeg_is_regular(const void *data, size_t size, int64_t shape[3]);

/* A transform with no steps. But a regular JPEG that needs no turning is only checked for damage,
 * and gives one pixel, so that its caller can decode a part of it later. */
MD_API md_status md_transform_new_deferring(bool exif_rotate, md_transform **transform,
                                            md_error *error);

typedef enum md_target_layout {
    MD_TARGET_CHW,
    MD_TARGET_HWC,
    MD_TARGET_PIXELS,
} md_target_layout;

typedef struct md_target {
    void *data;
    size_t size; /* at least that of the result */
    md_target_layout layout;
    uint8_t fourth; /* the last byte of each pixel, in MD_TARGET_PIXELS */
    bool streams;   /* this core will not read it soon, so it may bypass the caches */
} md_target;

/* Takes pixels, or an encoded image as MD_TYPE_BYTES, through steps that make no random choice. */
MD_API md_status md_steps_render(const md_step *steps, size_t count, const md_array *image,
                                 const md_target *target, md_error *error);

typedef enum md_edit {
    MD_EDIT_BLEND,  /* Image.blend(pixels, other, amount) */
    MD_EDIT_BLUR,   /* ImageFilter.GaussianBlur(amount), up to MD_MAX_BLUR_SIGMA */
    MD_EDIT_TO_HSV, /* convert */
    MD_EDIT_FROM_HSV,
} md_edit;

/* Changes pixels in place, to what Pillow would give in all four bytes. The first two need `other`,
 * of the same shape, which a blur overwrites. */
MD_API md_status md_pixels_edit(md_edit edit, const md_array *pixels, const md_array *other,
                                double amount, md_error *error);

/* What torchvision's blur spends its time on. The output has only the places where the whole kernel
 * lies on the input. Each is a sum of fused products, taken row by row. */
typedef struct md_convolution {
    const float *input, *kernel;
    float *output;
    size_t width, height; /* of the input, in floats */
    size_t step;          /* from a pixel to the next in its row */
    size_t kernel_width, kernel_height;
} md_convolution;

MD_API md_status md_convolve(const md_convolution *job, md_error *error);

/* ---- Batches ---- */

/* Samples, in columns that follow a dataset's outputs. It never changes once it is given. */
typedef struct md_batch md_batch;

typedef enum md_collation {
    MD_COLLATE_STACK,         /* one array; but text and bytes are always a list */
    MD_COLLATE_CHANNELS_LAST, /* the same, with images as NHWC */
    MD_COLLATE_LIST,          /* an array for each sample */
} md_collation;

/* Images and masks of unequal sizes get the batch's largest, with more at the bottom and right. */
typedef struct md_padding {
    int multiple; /* that the sides are rounded up to; 0 is no padding */
    double fill;
} md_padding;

/* An output has one column, or else one for each member of a list, such as an image's variants. */
typedef struct md_column_info {
    size_t output;
    bool is_member;
    md_collation collation;
} md_column_info;

typedef struct md_bad_sample {
    int64_t index;
    const char *key, *file, *cause;
} md_bad_sample;

MD_API void md_batch_free(md_batch *batch);
MD_API int64_t md_batch_length(const md_batch *batch);
MD_API size_t md_batch_width(const md_batch *batch);

MD_API const md_column_info *md_batch_describe(const md_batch *batch, size_t column);

/* A column as one array whose first dimension is the batch; NULL where it is a list. */
MD_API const md_array *md_batch_column(const md_batch *batch, size_t column);

/* One sample's value, or NULL for a null. */
MD_API const md_array *md_batch_item(const md_batch *batch, size_t column, int64_t slot);

/* For each slot of a pass's batch: the index in the view of the sample that it holds, which may be
 * a replacement, and the key of its random choices. */
MD_API const int64_t *md_batch_indices(const md_batch *batch);
MD_API const uint64_t *md_batch_keys(const md_batch *batch);

/* The bad samples that it met, in order; NULL past the last. */
MD_API const md_bad_sample *md_batch_bad_sample(const md_batch *batch, size_t index);

/* Check this before using the values. After MD_ERROR_SAMPLE, the last bad sample is the cause. */
MD_API md_status md_batch_check(const md_batch *batch, md_error *error);

/* ---- Datasets ---- */

typedef struct md_dataset md_dataset;

#define MD_OUTPUT_IMAGE "image"

/* Where annotations lie on an image that has an EXIF orientation. */
typedef enum md_annotated {
    MD_ANNOTATED_NOT,
    MD_ANNOTATED_UNKNOWN, /* such an image is a bad sample, unless a size shows it is as stored */
    MD_ANNOTATED_STORED,
    MD_ANNOTATED_UPRIGHT, /* as its transform gets it, which is upright only if that turns it */
} md_annotated;

/* How the numbers of boxes, points or polygons are to be read. */
typedef struct md_coordinates {
    md_box_format format;
    bool is_normalized; /* they are shares of the image's sides */
} md_coordinates;

/* A field, and how it is decoded. A pass chooses its collation. */
typedef struct md_output {
    /* The decoder. NULL takes the first of these that suits the field:
     *   "class"   names, or integers that the container names, as indices into `classes`
     *   "number"  as stored, but integers as int64
     *   "array"   a list of numbers
     *   "npy"     the array inside
     *   "nested"  lists, tuples and dicts, in which numbers that fill an array are one
     *   "bytes"   text or bytes, as stored
     *   "image"   decoded and transformed; a sample's images share their random choices
     *   "pixels"  decoded, in the `mode` "RGBA" or "L16"
     *   "file"    an image's bytes
     *   "size"    an image's height and width, once it is turned as its transform turns it
     *   "crop"    the top, left, height and width of the part of that which its result shows
     * Those five take the path of a file too, and lists of images, which stay lists. These follow
     * the image that is `annotated` through its transform:
     *   "shape"      the height and width of its result; its field is "__index__"
     *   "mask"       an image's stored numbers, as [H, W]; or in the `mode` "channel", [1, H, W]
     *   "instances"  polygons or run lengths for each object, as [N, H, W]
     *   "boxes"      float32 [N, 4]; the `mode` "unchecked" keeps integers and negative sides
     *   "keypoints"  float32 [N, K, 2]; or in the `mode` "visibility", [N, K, 3]
     * The last three take lists, arrays and JSON text. A transform's steps see the first boxes. */
    const char *kind;
    /* One of the table's; or "__index__", "__key__" (the index as text, where the format has no
     * names), "__valid__" (false for padding and replacements) or "__source__" (its part's). */
    const char *field;
    /* For the decoder, or NULL. Of a 16-bit grey image, "clipped" takes Pillow's pixels, which stop
     * at 255. Otherwise it has its high bytes, and is a bad sample if those are all nearly black.
     */
    const char *mode;
    const char *const *classes;
    size_t class_count;

    /* Of a nested field: the keys, joined with dots, of what to take from its dicts; or NULL. */
    const char *member;
    md_type item_type; /* in place of the field's, if that is unknown; or that to give a mask */
    bool allows_null;  /* in a column that is a list; otherwise a null is a bad sample */
    /* In place of `field`: fields of single numbers, which make one array. */
    const char *const *stacked;
    size_t stacked_count;

    /* For images. A transform takes the place of the pass's, and "pixels" only turns as it does. */
    md_transform *transform;
    uint64_t salt;        /* unless it is 0, its random choices are not those of other outputs */
    const char *fallback; /* the field that stands in for a null, as a path does for bytes */
    /* The folder that paths start from, and must lie under. NULL is the container's, which no link
     * may lead out of either; "" allows any path. */
    const char *root;
    /* NULL, or the fields with the height and the width that its annotations were made for. */
    const char *const *size_fields;
    size_t size_field_count;
    md_annotated annotated;

    /* For annotations. */
    bool is_listed;  /* it is a list, whatever its collation */
    bool per_object; /* that too; it has an item for each of the first boxes, dropped with it */
    md_coordinates stored, given;
    int point_size;    /* the numbers that are stored for a keypoint: 2 or 3; or 0 if unknown */
    int point_count;   /* K, where there is no object */
    const char *title; /* for messages, in place of the field's name */
} md_output;

/* A dataset of the table's first `length` rows. */
MD_API md_status md_dataset_new(md_table *table, const md_output *outputs, size_t count,
                                int64_t length, md_dataset **dataset, md_error *error);
MD_API void md_dataset_release(md_dataset *dataset);

/* Whether their outputs are so alike that their samples can share a batch. */
MD_API bool md_dataset_agrees(const md_dataset *dataset, const md_dataset *other);

/* A sample's key and file, as far as they can be read, as the bad sample of a batch of nulls. */
MD_API md_status md_dataset_name(md_dataset *dataset, int64_t index, md_batch **batch,
                                 md_error *error);

/* Reads one sample on the calling thread, as a batch that is not stacked. `transform` may be NULL,
 * and `key` decides its random choices. */
MD_API md_status md_dataset_get(md_dataset *dataset, int64_t index, const md_transform *transform,
                                uint64_t key, md_batch **batch, md_error *error);

/* Reads consecutive samples in the same way. A bad one is left null, and is no error. */
MD_API md_status md_dataset_scan(md_dataset *dataset, int64_t first, int64_t count,
                                 md_batch **batch, md_error *error);

/* Reads the stored values of a dataset's first output, as the `data`, `ends` and `states` of an
 * md_given_column. The caller releases their owners. A bad value is an MD_ERROR_SAMPLE. */
MD_API md_status md_dataset_column(md_dataset *dataset, md_array parts[3], md_error *error);

/* Publishes all the indexes that loading it takes, for md_open_options.index. The table needs a
 * cache. Of `options` it uses overwrite and storage, whose progress it reports. */
MD_API md_status md_dataset_save_index(md_dataset *dataset, const char *dest,
                                       const md_writer_options *options, md_error *error);

/* ---- Selections and views ---- */

/* Some of the numbers below a limit, in some order. Where they ascend and are not sparse, it takes
 * little more than a bit for each number below the limit. */
typedef struct md_selection md_selection;

/* Of `count` indices; or if they are NULL, of the places below `limit` at which `mask` is not 0. */
MD_API md_status md_selection_new(const int64_t *indices, int64_t count, const uint8_t *mask,
                                  int64_t limit, md_selection **selection, md_error *error);
MD_API void md_selection_release(md_selection *selection);
MD_API int64_t md_selection_length(const md_selection *selection);

/* A hash of its numbers. */
MD_API uint64_t md_selection_identity(const md_selection *selection);

/* Gives `count` of its numbers, from the position `first` on, which it must have. */
MD_API void md_selection_read(const md_selection *selection, int64_t first, int64_t count,
                              int64_t *indices);

typedef struct md_view md_view;

typedef struct md_part_options {
    md_selection *selection; /* of the dataset's samples; NULL takes them all */
    int64_t source;          /* its "__source__" */
    int64_t block_rows; /* unless it is 0, blocks whose rows can be read alone are cut to this */
} md_part_options;

typedef struct md_view_options {
    md_dataset *const *parts; /* which agree */
    size_t part_count;
    const int64_t *indices; /* into the parts, end to end; NULL takes every sample */
    int64_t index_count;
    md_progress_fn *progress;
    void *context;
    const md_part_options *part_options; /* one for each part; or NULL */
    /* Opens every shard for its blocks, however many there are; a shuffle then permutes all blocks
     * at once. It is for the orders that states of version 1 stand in. */
    bool opens_all;
} md_view_options;

/* How the samples lie. A block is a run of samples that are cheap to read together. */
typedef struct md_view_info {
    int64_t length;
    int64_t blocks;
    uint64_t bytes;
    uint64_t packed_bytes;  /* in blocks that must be read whole, such as compressed pages */
    uint64_t remote_bytes;  /* in others that are worth reading whole: remote, or in many shards */
    uint64_t largest_block; /* the memory that reading one takes */
    uint64_t layout;        /* a hash of all that a shuffle within a window depends on */
    /* A hash of where the packed blocks come from and what they hold. It changes when their files
     * do, unless `is_unversioned`: some server gives no way to tell. */
    uint64_t packed_key;
    bool is_unversioned;
    bool is_remote;   /* any of it */
    bool is_in_order; /* its samples are known to be in stored order */
    bool is_by_shard; /* it has so many that a shuffle permutes shards first, and then blocks */
} md_view_info;

/* This learns where the blocks lie, which may take some reading. */
MD_API md_status md_view_new(const md_view_options *options, md_view **view, md_error *error);
MD_API void md_view_release(md_view *view);
MD_API const md_view_info *md_view_describe(const md_view *view);

/* Reads `count` samples, from the `first` on in the order in which they are stored, on several
 * threads, as a batch that is not stacked. md_batch_indices says which they are. A bad one is null.
 */
MD_API md_status md_view_scan(const md_view *view, int64_t first, int64_t count,
                              md_progress_fn *progress, void *context, md_batch **batch,
                              md_error *error);

/* Reads all samples in the same way, where their one output is a number or a size. The first result
 * has those by index, and the second is true for each that is null or bad, and so is zero. The
 * caller releases their owners. */
MD_API md_status md_view_numbers(const md_view *view, md_progress_fn *progress, void *context,
                                 md_array results[2], md_error *error);

/* The shuffle window that suits the view: 0 for an exact shuffle. */
MD_API uint64_t md_view_choose_window(const md_view *view, uint64_t memory_budget);

/* Judges by a few of them whether neighbours share labels, which a shuffle within a window would
 * mix badly. For each part, `labels` has a dataset of the same rows with one output, or NULL. */
MD_API md_status md_view_is_grouped(const md_view *view, md_dataset *const *labels,
                                    md_progress_fn *progress, void *context, bool *is_grouped,
                                    md_error *error);

/* The bytes of the packed blocks that these indices move on to, each time that they do. Any that
 * are out of range are skipped. */
MD_API uint64_t md_view_leap_bytes(const md_view *view, const int64_t *indices, int64_t count);

/* ---- Orders ---- */

/* Changes whenever the same arguments would give another order, or other random choices. */
enum {
    MD_ORDER_VERSION = 1
};

typedef struct md_order md_order;

/* What to do where the samples do not divide evenly among the ranks. */
typedef enum md_remainder {
    MD_REMAINDER_PAD,    /* short ranks repeat a sample */
    MD_REMAINDER_DROP,   /* long ranks leave one out */
    MD_REMAINDER_UNEVEN, /* each sample exactly once */
} md_remainder;

/* A part of the epoch that was done with another number of ranks, or with groups, of samples in a
 * batch. */
typedef struct md_epoch_phase {
    int64_t world_size;
    int64_t taken;      /* by each rank; with groups, a short batch counts as a whole one */
    int64_t batch_size; /* with groups */
} md_epoch_phase;

#define MD_LONGEST_MIX (INT64_C(1) << 60)

/* A source of a mixture, whose samples follow those of the one before. It is walked in cycles, each
 * of which has them all once, and a shuffle of its own. */
typedef struct md_mix_source {
    int64_t length;
    /* The epoch has `count` draws of it, from so far into that cycle on. */
    uint64_t cycle;
    int64_t offset, count;
    uint64_t window; /* these two as in md_order_options */
    bool starts_full;
    bool is_kept; /* its blocks stay in memory from one cycle to the next */
} md_mix_source;

typedef struct md_order_options {
    int64_t length;
    bool shuffle;
    uint64_t seed, epoch;
    /* Each rank keeps the samples that it had so many epochs ago, in a new order. So ranks that
     * agree on that earlier epoch never overlap. */
    uint64_t reshuffles;
    int64_t rank, world_size; /* a world size of 0 means 1 */
    md_remainder remainder;
    /* If `window` is not 0, each rank takes a contiguous run of the view's blocks, and a shuffle
     * mixes about `window` bytes of them at a time. Otherwise ranks take turns, sample by sample.
     */
    uint64_t window;
    bool starts_full; /* the window, which otherwise begins small, for a quick first batch */
    md_view *view;
    const md_epoch_phase *history; /* what it left is shared out */
    size_t history_count;

    /* A mixture, in which each source has its share of every stretch of every rank's order. Then
     * `length` is the sum of their counts, and `window` that of their windows. */
    const md_mix_source *sources;
    size_t source_count;

    /* For each sample a number, from 0 to below `sample_count`. Then the
     * order decides its batches, which hold one group, the same on every rank; and `remainder` is
     * about each group. Making it takes time for every rank's samples, and memory for its own. */
    const int64_t *groups;
    size_t sample_count;
    int64_t batch_size;
    /* Unless the rows that wait for their batch fit in this, it does not follow blocks. */
    uint64_t memory_budget;
} md_order_options;

typedef struct md_draw {
    int64_t index; /* -1 if memory ran out, as it can in a mixture or a long run */
    uint64_t key;  /* for the sample's random choices */
    bool is_padding;
    int64_t block_needed_until; /* a position from which its block is not drawn again */
    int64_t cycle;              /* of its source in a mixture, from the epoch's first */
} md_draw;

MD_API md_status md_order_new(const md_order_options *options, md_order **order, md_error *error);

/* The caller's own order. Of `options` it uses length, seed, epoch and rank. Where an epoch comes
 * in several lists, `offset` counts the indices in those before. Padding is given as ~index. */
MD_API md_status md_order_from_list(const md_order_options *options, const int64_t *indices,
                                    int64_t count, int64_t offset, md_order **order,
                                    md_error *error);
MD_API void md_order_release(md_order *order);
MD_API int64_t md_order_length(const md_order *order);

/* Whether a pass reads any of its samples in whole blocks, each of them about once. */
MD_API bool md_order_follows_blocks(const md_order *order);

/* For md_pass_options, where there are groups; otherwise NULL. They last as long as the order. */
MD_API const int64_t *md_order_batch_ends(const md_order *order, int64_t *count);

/* With groups, the most batches that any rank has. */
MD_API int64_t md_order_steps(const md_order *order);

/* Takes about the same time for any position below the order's length. */
MD_API md_draw md_order_at(const md_order *order, int64_t position);

/* ---- Metrics ---- */

/* Counters of constant size, which may be read while a pass adds to them. Times are nanoseconds. */
typedef struct md_metrics md_metrics;

typedef enum md_stage {
    MD_STAGE_FETCH,     /* one read of a sample or a block, with its decompression */
    MD_STAGE_DECODE,    /* one sample */
    MD_STAGE_TRANSFORM, /* one sample */
    MD_STAGE_PYTHON,    /* these two are for the caller to record */
    MD_STAGE_WAIT,
    MD_STAGE_COUNT,
} md_stage;

typedef enum md_queue {
    MD_QUEUE_STAGING, /* samples that were read and await a worker */
    MD_QUEUE_BATCH,   /* finished batches */
    MD_QUEUE_STARVED, /* workers that could have a core, but wait for a read */
    MD_QUEUE_COUNT,
} md_queue;

/* What field decoders count. */
typedef enum md_counter {
    MD_COUNTER_OWN_JPEG, /* images whose pixels came from our JPEG decoder */
    MD_COUNTER_LIBJPEG,  /* and from libjpeg-turbo */
    MD_COUNTER_COUNT,
} md_counter;

typedef struct md_stage_stats {
    int64_t count, total;
    int64_t p50, p99; /* within 7% */
} md_stage_stats;

typedef struct md_queue_stats {
    int64_t size, capacity, peak;
    double mean;
    int64_t time_full, time_empty;
} md_queue_stats;

typedef struct md_worker_stats {
    int64_t samples, busy;
} md_worker_stats;

/* Reads from storage. */
typedef struct md_traffic {
    uint64_t requests, bytes, retries, cache_hits;
} md_traffic;

/* How many JPEG images each decoder gave the pixels of. */
typedef struct md_jpeg_counts {
    int64_t own, libjpeg;
} md_jpeg_counts;

typedef struct md_metrics_snapshot {
    int64_t elapsed;
    md_stage_stats stages[MD_STAGE_COUNT];
    md_queue_stats queues[MD_QUEUE_COUNT];
    md_traffic traffic;
    int64_t counters[MD_COUNTER_COUNT];
    int64_t fetch_threads;
    int64_t peak_bytes; /* held against the memory budget */
    int64_t blocked;    /* the time of the reads that slept, as for a disk or a network */
    /* CPU time, short by up to a millisecond for each thread. */
    int64_t fetch_cpu, work_cpu, python_cpu;
} md_metrics_snapshot;

typedef enum md_event_kind {
    MD_EVENT_READ,   /* `count` reads by the thread whose pthread_t is `who` */
    MD_EVENT_WORK,   /* `count` samples by worker `who` */
    MD_EVENT_PYTHON, /* the same, from md_metrics_record_python */
    MD_EVENT_WAIT,   /* from md_metrics_record */
    MD_EVENT_QUEUE,  /* the md_queue `who` holds `count` from now on */
    MD_EVENT_LOST,   /* there was no room for `count` events */
} md_event_kind;

typedef struct md_event {
    md_event_kind kind;
    int64_t who;
    int64_t start, duration; /* on CLOCK_MONOTONIC */
    int64_t count;
} md_event;

enum {
    MD_MOST_EVENTS = 1 << 18
};

/* With a place for each of `workers`, and at least one. */
MD_API md_status md_metrics_new(size_t workers, md_metrics **metrics, md_error *error);
MD_API void md_metrics_release(md_metrics *metrics);

/* The time over which queues are watched runs from the first of these to the second. */
MD_API void md_metrics_start(md_metrics *metrics);
MD_API void md_metrics_stop(md_metrics *metrics);

/* For work that the calling thread has just done itself. */
MD_API void md_metrics_record(md_metrics *metrics, md_stage stage, int64_t duration);
MD_API void md_metrics_record_python(md_metrics *metrics, size_t worker, int64_t samples,
                                     int64_t duration);

/* The same for work that another process began at `start`, on CLOCK_MONOTONIC. */
MD_API void md_metrics_record_process(md_metrics *metrics, size_t worker, int64_t samples,
                                      int64_t start, int64_t duration);

/* For a caller that finishes batches itself: from now on, MD_QUEUE_BATCH is the caller's queue. */
MD_API void md_metrics_set_batches(md_metrics *metrics, int64_t size, int64_t capacity);

/* From now on it keeps events, up to MD_MOST_EVENTS at a time. */
MD_API md_status md_metrics_trace(md_metrics *metrics, md_error *error);

/* Moves out up to `capacity` events, in the order in which they ended, and returns how many. */
MD_API size_t md_metrics_take_events(md_metrics *metrics, md_event *events, size_t capacity);

MD_API void md_metrics_read(const md_metrics *metrics, md_metrics_snapshot *snapshot);

/* The time for which workers waited for a read of that source's parts. */
MD_API int64_t md_metrics_source_wait(const md_metrics *metrics, size_t source);

/* False past the last worker. */
MD_API bool md_metrics_read_worker(const md_metrics *metrics, size_t index, md_worker_stats *stats);

/* ---- Loaders and passes ---- */

typedef struct md_loader md_loader;
typedef struct md_pass md_pass;

typedef struct md_pass_options {
    md_order *order;
    int64_t start; /* the first position */
    int64_t batch_size;
    bool drop_last;
    /* Instead of those two: the position at which each batch ends, ascending. */
    const int64_t *batch_ends;
    int64_t batch_count;

    md_transform *const *transforms; /* one for each part of the view; it or any may be NULL */
    const md_collation *collations;  /* one for each output; NULL stacks them all */
    const md_padding *paddings;      /* the same; NULL pads none */
    bool replace_bad_samples;
    /* It may never be used: until the first md_pass_next, it prepares only its first batches. */
    bool is_speculative;

    size_t workers;         /* with 0, md_pass_next does their work */
    size_t prefetch;        /* batches that are ready or being filled; 0 chooses */
    uint64_t memory_budget; /* for what was read and not yet decoded; 0 means 1 GB */
    md_metrics *metrics;    /* or NULL */
} md_pass_options;

MD_API md_status md_loader_new(md_view *view, md_loader **loader, md_error *error);
MD_API void md_loader_release(md_loader *loader);

/* Drops the blocks that earlier passes left for later ones. */
MD_API void md_loader_forget(md_loader *loader);

typedef struct md_copy_options {
    const char *folder; /* which exists, and is for views with this `packed_key` alone */
    uint64_t memory_budget;
    const bool *skips; /* for each part of the view, whether it is left out; or NULL */
    md_progress_fn *progress;
    void *context;
} md_copy_options;

/* Copies the view's packed blocks into a folder, which takes up to `packed_bytes`. Later passes
 * read single samples from there, unless their order follows those blocks. Processes may share the
 * folder and the work. Once it has succeeded, a call does nothing. */
MD_API md_status md_loader_copy(md_loader *loader, const md_copy_options *options, md_error *error);

/* Starts the threads. In the child of a fork a pass yields nothing, but can be stopped and freed.
 */
MD_API md_status md_pass_start(md_loader *loader, const md_pass_options *options, md_pass **pass,
                               md_error *error);

/* Batches that md_pass_next has yet to give, and how many it now works on at a time. */
MD_API int64_t md_pass_remaining(const md_pass *pass);
MD_API int64_t md_pass_prefetch(const md_pass *pass);

/* Whether its work is done, so that another pass can start without competing with it. */
MD_API bool md_pass_is_idle(md_pass *pass);

/* Gives the next batch, which the caller frees; or NULL if none is ready within `timeout`
 * nanoseconds, or none remains. Where storage has failed a read, it gives an empty batch with that
 * MD_ERROR_STORAGE, and the next call tries the failed reads again. One thread at a time. */
MD_API md_batch *md_pass_next(md_pass *pass, int64_t timeout);

/* Offers memory, such as pinned memory, for one stacked column of exactly `size` bytes. It must
 * last until that column is given, or md_pass_stop returns true. */
MD_API md_status md_pass_lend(md_pass *pass, void *data, size_t size, md_error *error);

/* Ends the work, and drops batches that were not given. False if a thread is still busy after
 * `timeout`, as with storage that does not answer; it then ends by itself when it can. */
MD_API bool md_pass_stop(md_pass *pass, int64_t timeout);

/* Stops it if need be. No other call on it may be in progress. */
MD_API void md_pass_free(md_pass *pass);

#ifdef __cplusplus
}
#endif

#endif
