/* Writing WebDataset tars that end with their own index. */
#include "format/archive/writer.h"
#include "format/tar/header.h"
#include "format/tar/index.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct tar_writer {
    md_member_writer base;
    md_tar_index index;
} tar_writer;

static const uint8_t zeros[2 * MD_TAR_BLOCK]; /* as many as the end marker has */

static md_status put_entry(md_sink *sink, char type, const char *name, const void *data,
                           size_t size, md_error *error) {
    uint8_t header[MD_TAR_BLOCK];
    md_tar_header_make(header, type, name, size);
    MD_TRY(md_sink_write(sink, header, sizeof header, error));
    MD_TRY(md_sink_write(sink, data, size, error));
    return md_sink_write(sink, zeros, md_tar_padded(size) - size, error);
}

/* A pax record begins with its own length, digits included. */
static md_status put_long_name(md_sink *sink, const char *name, md_error *error) {
    char record[MD_MAX_PATH + 32];
    int rest = (int)(strlen(name) + strlen(" path=\n")), size = rest;
    while (size != rest + snprintf(NULL, 0, "%d", size))
        size++;
    snprintf(record, sizeof record, "%d path=%s\n", size, name);
    return put_entry(sink, 'x', "PaxHeader", record, (size_t)size, error);
}

static bool fits_header(const char *name) {
    size_t size = 0;
    while (name[size] && (uint8_t)name[size] < 0x80)
        size++;
    return !name[size] && size <= MD_TAR_NAME_BYTES;
}

static md_status tar_put(md_member_writer *base, const char *name, const void *data, size_t size,
                         md_error *error) {
    md_tar_index *index = &((tar_writer *)base)->index;
    md_sink *sink = base->base.sink;
    if (!fits_header(name))
        MD_TRY(put_long_name(sink, name, error));
    MD_TRY(md_tar_index_add(index, name, sink->size + MD_TAR_BLOCK, data, size, error));
    base->base.pending_bytes = index->entries.bytes.count;
    return put_entry(sink, '0', name, data, size, error);
}

static md_status tar_open(md_store *base, md_error *error) {
    return md_member_writer_open((md_member_writer *)base, tar_put, error);
}

static md_status tar_finish(md_store *base, md_error *error) {
    tar_writer *writer = (tar_writer *)base;
    MD_TRY(md_member_writer_finish(&writer->base, error));
    MD_TRY(md_tar_index_finish(&writer->index, base->sink->size, error));
    const md_bytes *index = &writer->index.entries.bytes;
    MD_TRY(put_entry(base->sink, '0', MD_TAR_INDEX_MEMBER, index->items, index->count, error));
    return md_sink_write(base->sink, zeros, sizeof zeros, error);
}

static void tar_close(md_store *base) {
    free(((tar_writer *)base)->index.entries.bytes.items);
    md_member_writer_close((md_member_writer *)base);
}

const md_writer_format md_tar_writer = {
    .size = sizeof(tar_writer),
    .extension = ".tar",
    .open = tar_open,
    .write = md_member_writer_write,
    .finish = tar_finish,
    .close = tar_close,
};
