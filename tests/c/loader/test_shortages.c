/* Each allocation and each start of a thread fails in turn, in reading, loading and writing. The
 * result is the right one, or else "out of memory"; LeakSanitizer watches what is left. */
#include "../format/temp_dir.h"
#include "../image/encode.h"
#include "../reading.h"
#include "base/clock.h"
#include "base/numbers.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

enum {
    SAMPLES = ENCODING_COUNT,
    LARGE_SIDE = 320, /* so that a batch has a mapping of its own */
};

static _Atomic long countdown;  /* the request that brings it to 0 fails */
static atomic_bool stays_short; /* and so does every later one */
static encoded images[SAMPLES];

static bool is_refused(void) {
    long left = --countdown;
    if (left != 0 && !(left < 0 && stays_short))
        return false;
    errno = ENOMEM;
    return true;
}

/* The linker sends the library's calls of each `function` here. */
#define WRAP(function, refusal, parameters, arguments)                                             \
    __typeof__(function) real_##function __asm__("__real_" #function);                             \
    __typeof__(function) wrap_##function __asm__("__wrap_" #function);                             \
    __typeof__(refusal) wrap_##function parameters {                                               \
        return is_refused() ? (refusal) : real_##function arguments;                               \
    }
WRAP(malloc, NULL, (size_t size), (size))
WRAP(calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(realloc, NULL, (void *old, size_t size), (old, size))
WRAP(strdup, (char *)NULL, (const char *text), (text))
WRAP(strndup, (char *)NULL, (const char *text, size_t size), (text, size))
WRAP(aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(mmap64, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset))
WRAP(pthread_create, EAGAIN,
     (pthread_t * thread, const pthread_attr_t *how, void *(*run)(void *), void *argument),
     (thread, how, run, argument))

typedef md_status task_fn(const char *subject, uint64_t *hash);

static void starve(task_fn *task, const char *subject) {
    uint64_t right = 0;
    CHECK_OK(task(subject, &right));
    long refusals = 0;
    for (long number = 1, left = 0; left <= 0; number++) {
        for (int lasts = 0; lasts < 2; lasts++) {
            uint64_t hash = 0;
            countdown = number;
            stays_short = lasts;
            md_status status = task(subject, &hash);
            stays_short = false;
            left = atomic_exchange(&countdown, -1);
            if (status == MD_OK ? hash != right : status != MD_ERROR_MEMORY) {
                fprintf(stderr, "%s, request %ld: %s\n", subject, number,
                        status == MD_OK ? "another result" : check_error.message);
                abort();
            }
            refusals += status != MD_OK;
        }
    }
    CHECK(refusals > 0);
}

static md_status write_samples(md_writer *writer) {
    static const char *const classes[] = {"cat", "dog"};
    static const md_field fields[] = {
        {.name = "image", .type = MD_TYPE_BYTES, .is_image = true},
        {.name = "label", .type = MD_TYPE_INT64, .classes = classes, .class_count = 2},
    };
    MD_TRY(md_writer_declare(writer, fields, MD_COUNT_OF(fields), &check_error));
    for (int64_t i = 0; i < SAMPLES; i++) {
        md_array image = {MD_TYPE_BYTES,  1,   {(int64_t)images[i].size}, images[i].data,
                          images[i].size, NULL};
        md_array label = {MD_TYPE_INT64, .data = &(int64_t){i % 2}, .size = sizeof(int64_t)};
        MD_TRY(
            md_writer_write(writer, NULL, 0, (const md_array *[]){&image, &label}, &check_error));
    }
    return md_writer_finish(writer, &check_error);
}

/* Over an earlier dataset, which must stay whole. */
static md_status write_dataset(const char *format, uint64_t *hash) {
    md_writer *writer = NULL;
    md_writer_options options = {.format = format, .overwrite = true};
    md_status status = md_writer_open(format, &options, &writer, &check_error);
    if (status == MD_OK)
        status = write_samples(writer);
    md_writer_free(writer);
    bool stays = atomic_exchange(&stays_short, false);
    long left = atomic_exchange(&countdown, -1);
    CHECK_OK(hash_source(format, NULL, hash));
    countdown = left;
    stays_short = stays;
    return status;
}

static md_status read_source(const char *url, uint64_t *hash) {
    return hash_source(url, NULL, hash);
}

static md_status read_with_cache(const char *url, uint64_t *hash) {
    md_open_options options = {.cache_dir = "cache", .cache_size = 1 << 30, .storage.remote = true};
    md_status status = hash_source(url, &options, hash);
    if (status == MD_OK)
        status = hash_source(url, &options, hash);
    if (access("cache", F_OK) == 0)
        temp_dir_remove("cache");
    return status;
}

static md_status drain(md_loader *loader, const md_pass_options *options, uint64_t *hash) {
    md_pass *pass;
    MD_TRY(md_pass_start(loader, options, &pass, &check_error));
    md_status status = MD_OK;
    while (status == MD_OK && md_pass_remaining(pass) > 0) {
        md_batch *batch = md_pass_next(pass, 60 * MD_SECOND);
        CHECK(batch);
        status = md_batch_check(batch, &check_error);
        for (size_t column = 0; status == MD_OK && column < md_batch_width(batch); column++) {
            const md_array *values = md_batch_column(batch, column);
            *hash = md_key_hash(*hash, values->data, MD_MIN(values->size, 4096));
        }
        md_batch_free(batch);
    }
    CHECK(md_pass_stop(pass, 60 * MD_SECOND));
    md_pass_free(pass);
    return status;
}

/* With replacements allowed, so that a shortage which is taken for a bad sample changes the result.
 */
static md_status load_dataset(md_dataset *dataset, md_order_options order, uint64_t *hash) {
    static const md_step steps[] = {
        {MD_STEP_RANDOM_RESIZED_CROP, .height = 20, .width = 20, .scale = {0.5, 1},
         .ratio = {1, 1}},
        {MD_STEP_ROTATE, .range = {10, 20}},
        {MD_STEP_GAUSSIAN_BLUR, .height = 3, .width = 3, .range = {1, 2}},
        {MD_STEP_RESIZE, .height = LARGE_SIDE, .width = LARGE_SIDE},
        {MD_STEP_TO_DTYPE, .type = MD_TYPE_FLOAT32, .rescale = true},
    };
    md_view *view = NULL;
    md_loader *loader = NULL;
    md_transform *transform = NULL;
    md_pass_options options = {
        .batch_size = 2, .transforms = &transform, .replace_bad_samples = true, .workers = 2};
    md_status status =
        md_view_new(&(md_view_options){&dataset, .part_count = 1}, &view, &check_error);
    order.view = view;
    if (status == MD_OK)
        status = md_order_new(&order, &options.order, &check_error);
    if (status == MD_OK)
        options.batch_ends = md_order_batch_ends(options.order, &options.batch_count);
    if (status == MD_OK)
        status = md_transform_new(steps, MD_COUNT_OF(steps), false, &transform, &check_error);
    if (status == MD_OK)
        status = md_metrics_new(options.workers, &options.metrics, &check_error);
    if (status == MD_OK)
        status = md_loader_new(view, &loader, &check_error);
    if (status == MD_OK)
        status = drain(loader, &options, hash);
    md_loader_release(loader);
    md_metrics_release(options.metrics);
    md_transform_release(transform);
    md_order_release(options.order);
    md_view_release(view);
    return status;
}

static md_status load_in_order(const char *url, md_order_options order, uint64_t *hash) {
    static const md_output outputs[] = {
        {MD_OUTPUT_IMAGE, .field = "image"}, {"crop", .field = "image"}, {.field = "__index__"}};
    md_table *table;
    md_dataset *dataset = NULL;
    MD_TRY(md_table_open(&url, 1, NULL, &table, &check_error));
    md_status status =
        md_dataset_new(table, outputs, MD_COUNT_OF(outputs), SAMPLES, &dataset, &check_error);
    if (status == MD_OK)
        status = load_dataset(dataset, order, hash);
    md_dataset_release(dataset);
    md_table_release(table);
    return status;
}

static md_status load_source(const char *url, uint64_t *hash) {
    return load_in_order(url, (md_order_options){SAMPLES, .shuffle = true, .window = 1 << 20},
                         hash);
}

static md_status load_mixed(const char *url, uint64_t *hash) {
    md_mix_source twice = {SAMPLES, .offset = SAMPLES - 1, .count = 3, .window = 1 << 20};
    return load_in_order(url,
                         (md_order_options){3, .shuffle = true, .window = 1 << 20,
                                            .sources = &twice, .source_count = 1},
                         hash);
}

static md_status load_grouped(const char *url, uint64_t *hash) {
    static const int64_t groups[SAMPLES] = {1, 1, 1};
    md_order_options order = {SAMPLES,           .shuffle = true,         .world_size = 2,
                              .window = 1 << 20, .groups = groups,        .sample_count = SAMPLES,
                              .batch_size = 2,   .memory_budget = 1 << 20};
    return load_in_order(url, order, hash);
}

int main(void) {
    static const char *const formats[] = {"parquet", "tar", "zip", "msgpack", "folder"};
    static const char *const stored[] = {
        TESTS "/python/store/packed/0.1.0/lmdb",
        TESTS "/python/store/packed/0.1.0/zip",
        TESTS "/c/format/test_parquet_files/delta.parquet",
        TESTS "/c/format/test_parquet_files/snappy.parquet",
        TESTS "/c/format/test_parquet_files/nested.parquet",
        TESTS "/c/format/test_parquet_files/nested.arrow",
    };
    countdown = -1;
    temp_dir_begin();
    md_random random = {.key = 1};
    for (int i = 0; i < SAMPLES; i++)
        images[i] = encode_noise(&random, 40, 30, (encoding)i);
    for (size_t i = 0; i < MD_COUNT_OF(formats); i++) {
        starve(write_dataset, formats[i]);
        starve(read_source, formats[i]);
    }
    for (size_t i = 0; i < MD_COUNT_OF(stored); i++)
        starve(read_source, stored[i]);
    starve(read_with_cache, "tar");
    starve(load_source, "tar");
    starve(load_source, "folder");
    starve(load_mixed, "tar");
    starve(load_grouped, "tar");
    for (int i = 0; i < SAMPLES; i++)
        free(images[i].data);
    temp_dir_end();
    return 0;
}
