/* A dataset as one LMDB, which the caller's md_lmdb_put_fn builds from the records made here. */
#include "format/writer.h"
#include "format/records/reserved.h"
#include "format/write/record.h"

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
} lmdb_store;

static md_status lmdb_open(md_store *store, md_error *error) {
    lmdb_store *work = (lmdb_store *)store;
    MD_TRY(md_record_check_fields(store->fields, store->field_count, error));
    snprintf(work->name, sizeof work->name, "data%s.mdb", store->publication->tag);
    if (store->publication->folder) {
        snprintf(work->path, sizeof work->path, "%s/%s", store->publication->folder, work->name);
        return MD_OK;
    }
    const char *folder = getenv("TMPDIR");
    snprintf(work->path, sizeof work->path, "%s/minimal-dataset-XXXXXX",
             folder && folder[0] ? folder : "/tmp");
    int descriptor = mkostemp(work->path, O_CLOEXEC);
    if (descriptor < 0)
        return md_fail_system(error, errno, "%s: cannot create", work->path);
    work->is_temporary = true;
    close(descriptor);
    return MD_OK;
}

static md_status end_item(lmdb_store *work, md_error *error) {
    MD_TRY(md_byte_writer_status(&work->pending, error));
    return md_vector_push(&work->ends, work->pending.bytes.count, error);
}

static md_status put_pending(lmdb_store *work, md_error *error) {
    size_t count = work->ends.count;
    md_array *items = calloc(count + 1, sizeof *items);
    if (!items)
        return md_fail_memory(error);
    for (size_t i = 0, start = 0; i < count; start = work->ends.items[i++])
        items[i] = (md_array){.type = MD_TYPE_BYTES,
                              .dims = 1,
                              .shape = {(int64_t)(work->ends.items[i] - start)},
                              .data = work->pending.bytes.items + start,
                              .size = work->ends.items[i] - start};
    const md_writer_options *options = work->base.options;
    md_status status = options->lmdb_put(options->context, work->path, items, count / 2, error);
    free(items);
    work->pending.bytes.count = work->ends.count = 0;
    return status;
}

static md_status lmdb_write(md_store *store, md_value key, const md_value *values,
                            md_error *error) {
    lmdb_store *work = (lmdb_store *)store;
    md_byte_writer *out = &work->pending;
    if (out->bytes.count >= TRANSACTION_BYTES || work->ends.count >= 2 * TRANSACTION_RECORDS)
        MD_TRY(put_pending(work, error));
    md_put_printf(out, "%0*" PRId64, MD_RECORD_KEY_DIGITS, store->rows);
    MD_TRY(end_item(work, error));
    md_record_put_map(out, 1 + store->field_count);
    MD_TRY(md_record_put_pairs(out, store->fields, store->field_count, key, values, error));
    return end_item(work, error);
}

static md_status copy_file(const lmdb_store *work, int descriptor, md_sink *sink, md_error *error) {
    uint8_t *piece = malloc(COPY_BYTES);
    md_status status = piece ? MD_OK : md_fail_memory(error);
    for (ssize_t size; status == MD_OK && (size = read(descriptor, piece, COPY_BYTES)) != 0;) {
        if (size > 0)
            status = md_sink_write(sink, piece, (size_t)size, error);
        else if (errno != EINTR)
            status = md_fail_system(error, errno, "%s: cannot read", work->path);
    }
    free(piece);
    return status;
}

static md_status upload(lmdb_store *work, md_error *error) {
    int descriptor = open(work->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return md_fail_system(error, errno, "%s: cannot read", work->path);
    md_sink *sink = NULL;
    md_status status = md_store_create(&work->base, work->name, &sink, error);
    if (status == MD_OK)
        status = copy_file(work, descriptor, sink, error);
    if (status == MD_OK)
        status = md_store_keep(&work->base, work->name, &sink, error);
    md_sink_close(sink);
    close(descriptor);
    return status;
}

static md_status lmdb_finish(md_store *store, md_error *error) {
    lmdb_store *work = (lmdb_store *)store;
    md_record_extras extras = md_record_extras_of(store->fields, store->field_count);
    for (size_t i = 0; i < extras.count; i++) {
        md_put_printf(&work->pending, "%s", extras.keys[i]);
        MD_TRY(end_item(work, error));
        md_record_put_extra(&work->pending, &extras, i);
        MD_TRY(end_item(work, error));
    }
    MD_TRY(put_pending(work, error));
    if (work->is_temporary)
        return upload(work, error);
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
