/* A new file, written from its first byte to its last. One thread at a time; errors name the file.
 * After a failure, md_sink_close is the only call left. */
#ifndef MD_STORAGE_SINK_H
#define MD_STORAGE_SINK_H

#include "base/crc.h"
#include "base/numbers.h"
#include "storage/storage.h"

enum {
    MD_SINK_HEAD_BYTES = 4096
};

/* A backend's own struct begins with it. */
typedef struct md_sink {
    const struct md_sink_backend *backend;
    const char *url;                  /* fit for messages */
    uint64_t size;                    /* of all that was written, so the offset of the next byte */
    uint8_t head[MD_SINK_HEAD_BYTES]; /* the first of those */
    uint32_t crc;                     /* of them all, before any was amended */
} md_sink;

/* Each keeps the promises of its namesake below. A backend does its own buffering. */
typedef struct md_sink_backend {
    md_status (*write)(md_sink *sink, const void *data, size_t size, md_error *error);
    md_status (*amend)(md_sink *sink, size_t offset, const void *data, size_t size,
                       md_error *error);
    md_status (*finish)(md_sink *sink, md_error *error);
    void (*close)(md_sink *sink);
} md_sink_backend;

/* Small writes are cheap. */
static inline md_status md_sink_write(md_sink *sink, const void *data, size_t size,
                                      md_error *error) {
    if (size)
        MD_TRY(sink->backend->write(sink, data, size, error));
    if (size && sink->size < MD_SINK_HEAD_BYTES)
        memcpy(sink->head + sink->size, data, MD_MIN(size, MD_SINK_HEAD_BYTES - sink->size));
    sink->crc = md_crc32(sink->crc, data, size);
    sink->size += size;
    return MD_OK;
}

/* Replaces bytes that were written, all among the first MD_SINK_HEAD_BYTES: for a count that is
 * known only at the end. */
static inline md_status md_sink_amend(md_sink *sink, size_t offset, const void *data, size_t size,
                                      md_error *error) {
    memcpy(sink->head + offset, data, size);
    return sink->backend->amend(sink, offset, data, size, error);
}

/* Hands the last bytes to the storage. Only now is it known that every write worked. */
static inline md_status md_sink_finish(md_sink *sink, md_error *error) {
    return sink->backend->finish(sink, error);
}

/* Frees the sink, which may be NULL. Unless it was finished, the file is abandoned: nothing of it
 * is left. */
static inline void md_sink_close(md_sink *sink) {
    if (sink)
        sink->backend->close(sink);
}

#endif
