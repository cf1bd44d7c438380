/* Writing through a driver. Each file waits in a temporary one until it is whole, so that a failed
 * upload can be made again. Small ones go out many at a time. */
#include "base/parallel.h"
#include "base/text.h"
#include "storage/descriptors.h"
#include "storage/driver/calls.h"
#include "storage/marked.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    QUEUE_BYTES = 96 << 20,
    QUEUE_FILES = 64,
    UPLOAD_THREADS = 16,
};

typedef struct spool {
    md_sink base;
    struct spool_queue *queue;
    int descriptor; /* -1 once it is in the queue */
} spool;

typedef struct spool_queue {
    md_uploads base;
    md_driver_request files[QUEUE_FILES];
    size_t count;
    uint64_t bytes;
} spool_queue;

static md_status fail_spooling(const char *url, md_error *error) {
    return md_fail_system(error, errno, "%s: cannot write it to $TMPDIR or /var/tmp first", url);
}

/* Not in /tmp, which is often memory. Returns -1 with errno set. */
static int open_temporary(void) {
    MD_SCOPED_ARENA texts = {0};
    const char *folder = getenv("TMPDIR");
    char *path = md_arena_printf(&texts, "%s/minimal-dataset-XXXXXX",
                                 folder && folder[0] ? folder : "/var/tmp");
    int descriptor = path ? mkostemp(path, O_CLOEXEC) : -1;
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}

static md_status send_file(void *context, size_t index, md_error *error) {
    const spool_queue *queue = context;
    return md_driver_call(queue->base.backend, &queue->files[index], 0, error);
}

static void clear(md_uploads *uploads) {
    spool_queue *queue = (spool_queue *)uploads;
    while (queue->count)
        close(queue->files[--queue->count].descriptor);
    queue->bytes = 0;
}

static md_status flush(md_uploads *uploads, md_error *error) {
    MD_TRY(uploads->announce(uploads->context, error));
    md_status status = md_parallel_run(send_file, uploads, ((spool_queue *)uploads)->count,
                                       UPLOAD_THREADS, NULL, error);
    uploads->has_strays |= status != MD_OK;
    clear(uploads);
    return status;
}

static md_status spool_write(md_sink *base, const void *data, size_t size, md_error *error) {
    return md_write_all(((spool *)base)->descriptor, data, size) ? MD_OK
                                                                 : fail_spooling(base->url, error);
}

static md_status spool_amend(md_sink *base, size_t offset, const void *data, size_t size,
                             md_error *error) {
    return pwrite(((spool *)base)->descriptor, data, size, (off_t)offset) == (ssize_t)size
               ? MD_OK
               : fail_spooling(base->url, error);
}

static md_status spool_finish(md_sink *base, md_error *error) {
    spool *sink = (spool *)base;
    spool_queue *queue = sink->queue;
    queue->files[queue->count++] = (md_driver_request){MD_DRIVER_PUT, base->url, .size = base->size,
                                                       .descriptor = sink->descriptor};
    queue->bytes += base->size;
    sink->descriptor = -1;
    return queue->count == QUEUE_FILES || queue->bytes >= QUEUE_BYTES ? flush(&queue->base, error)
                                                                      : MD_OK;
}

static void spool_close(md_sink *base) {
    md_close_if_open(&((spool *)base)->descriptor);
    free(base);
}

static md_status spool_open(md_uploads *uploads, const char *url, md_sink **result,
                            md_error *error) {
    static const md_sink_backend backend = {spool_write, spool_amend, spool_finish, spool_close};
    spool *sink = malloc(sizeof *sink);
    if (!sink)
        return md_fail_memory(error);
    *sink = (spool){{&backend, .url = url}, (spool_queue *)uploads, open_temporary()};
    if (sink->descriptor < 0) {
        md_status status = fail_spooling(url, error);
        free(sink);
        return status;
    }
    *result = &sink->base;
    return MD_OK;
}

static md_status get(md_backend *backend, const char *url, int attempts, md_arena *texts,
                     const char **text, md_error *error) {
    MD_SCOPED_BUFFER *contents = NULL;
    MD_TRY(md_driver_read_whole(backend, url, NULL, attempts, &contents, error));
    *text = md_text_or_empty(md_arena_text(texts, contents->data, contents->size));
    return md_texts_status(texts, error);
}

static md_status put(md_backend *backend, const char *url, const md_bytes *contents, bool is_new,
                     md_error *error) {
    (void)is_new;
    MD_SCOPED_DESCRIPTOR file = open_temporary();
    if (file < 0 || !md_write_all(file, contents->items, contents->count))
        return fail_spooling(url, error);
    return md_driver_call(
        backend,
        &(md_driver_request){MD_DRIVER_PUT, url, .size = contents->count, .descriptor = file}, 0,
        error);
}

static md_status remove_file(md_backend *backend, const char *url, int attempts, md_error *error) {
    return md_driver_call(backend, &(md_driver_request){MD_DRIVER_REMOVE, .url = url}, attempts,
                          error);
}

const md_uploader md_driver_uploader = {
    .size = sizeof(spool_queue),
    .get = get,
    .put = put,
    .remove = remove_file,
    .has_folders = true,
    .open = spool_open,
    .flush = flush,
    .clear = clear,
};
