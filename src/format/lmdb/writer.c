/* A dataset as one LMDB, which the caller's md_lmdb_put_fn builds from the records made here. */
#include "format/writer.h"
#include "format/records/reserved.h"
#include "format/write/record.h"
#include "format/write/values.h"
#include "storage/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TRANSACTION_BYTES = 16 << 20,
    TRANSACTION_RECORDS = 16 << 10,
    COPY_BYTES = 1 << 20,
};

typedef struct lmdb_store {
    md_store base;
    char name[64];
    char path[2 * PATH_MAX];
    bool is_temporary;      /* it is built elsewhere, to be copied */
    md_byte_writer pending; /* keys and values, one after another */
    MD_VECTOR(size_t) ends;
    md_record_extras extras;
    md_sink *copy;
} lmdb_store;

static md_status lmdb_open(md_store *store, md_error *error) {
    lmdb_store *work = (lmdb_store *)store;
    MD_TRY(md_record_extras_of(store->fields, store->field_count, &work->extras, error));
    snprintf(work->name, sizeof work->name, "data%s.mdb", store->publication->tag);
    if (store->publication->folder) {
        snprintf(work->path, sizeof work->path, "%s/%s", store->publication->folder, work->name);
        return MD_OK;
    }
    const char *folder = getenv("TMPDIR");
    snprintf(work->path, sizeof work->path, "%s/minimal-dataset-XXXXXX",
             folder && folder[0] ? folder : "/tmp");
    MD_SCOPED_DESCRIPTOR descriptor = mkostemp(work->path, O_CLOEXEC);
    if (descriptor < 0)
        return md_fail_system(error, errno, "%s: cannot create", work->path);
    work->is_temporary = true;
    return MD_OK;
}

/* Ends a key or a value, which is what `pending` has gained since the last. */
static md_status end_item(lmdb_store *work, md_error *error) {
    MD_TRY(md_byte_writer_status(&work->pending, error));
    return md_vector_push(&work->ends, work->pending.bytes.count, error);
}

static md_status put_pending(lmdb_store *work, md_error *error) {
    size_t count = work->ends.count;
    MD_SCOPED_ARENA arena = {0};
    md_array *items = md_arena_zeroed(&arena, count, sizeof *items);
    if (!items)
        return md_fail_memory(error);
    for (size_t i = 0, start = 0; i < count; start = work->ends.items[i++]) {
        size_t size = work->ends.items[i] - start;
        items[i] = md_array_of(MD_TYPE_BYTES, work->pending.bytes.items + start, size);
    }
    work->pending.bytes.count = work->ends.count = 0;
    const md_writer_options *options = work->base.options;
    return options->lmdb_put(options->context, work->path, items, count / 2, error);
}

static md_status lmdb_write(md_store *store, md_value key, const md_value *values,
                            md_error *error) {
    lmdb_store *work = (lmdb_store *)store;
    md_byte_writer *out = &work->pending;
    if (out->bytes.count >= TRANSACTION_BYTES || work->ends.count >= 2 * TRANSACTION_RECORDS)
        MD_TRY(put_pending(work, error));
    md_put_printf(out, "%0*" PRId64, MD_RECORD_KEY_DIGITS, store->rows);
    MD_TRY(end_item(work, error));
    md_pack_map(out, 1 + store->field_count);
    MD_TRY(md_record_put_pairs(out, store->fields, store->field_count, key, values, error));
    return end_item(work, error);
}

static md_status upload(lmdb_store *work, md_error *error) {
    MD_SCOPED_DESCRIPTOR descriptor = open(work->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return md_fail_system(error, errno, "%s: cannot read", work->path);
    MD_TRY(md_store_create(&work->base, work->name, &work->copy, error));
    md_bytes *piece = &work->pending.bytes;
    MD_TRY(md_vector_reserve(piece, COPY_BYTES, error));
    do {
        piece->count = md_read_all(descriptor, piece->items, COPY_BYTES, work->copy->size);
        if (piece->count < COPY_BYTES && errno)
            return md_fail_system(error, errno, "%s: cannot read", work->path);
        MD_TRY(md_sink_write(work->copy, piece->items, piece->count, error));
    } while (piece->count == COPY_BYTES);
    return md_sink_finish(work->copy, error);
}

static md_status lmdb_finish(md_store *store, md_error *error) {
    lmdb_store *work = (lmdb_store *)store;
    for (size_t i = 0; i < work->extras.count; i++) {
        md_put_printf(&work->pending, "%s", work->extras.keys[i]);
        MD_TRY(end_item(work, error));
        md_record_put_extra(&work->pending, &work->extras, i);
        MD_TRY(end_item(work, error));
    }
    MD_TRY(put_pending(work, error));
    if (work->is_temporary)
        MD_TRY(upload(work, error));
    struct stat info;
    if (stat(work->path, &info) != 0)
        return md_fail_system(error, errno, "%s: cannot read", work->path);
    md_manifest_file file = {
        .name = work->name, .size = (uint64_t)info.st_size, .samples = store->rows};
    return md_manifest_add(store->manifest, file, error);
}

static void lmdb_close(md_store *store) {
    lmdb_store *work = (lmdb_store *)store;
    if (work->is_temporary)
        unlink(work->path);
    md_sink_close(work->copy);
    free(work->pending.bytes.items);
    free(work->ends.items);
}

const md_writer_format md_lmdb_writer = {
    .size = sizeof(lmdb_store),
    .open = lmdb_open,
    .write = lmdb_write,
    .finish = lmdb_finish,
    .close = lmdb_close,
};
