/* Writing zips of stored members. Numbers in comments are sections of PKWARE's APPNOTE. */
#include "format/archive/writer.h"
#include "base/crc.h"
#include "base/numbers.h"
#include "format/zip/spec.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    VERSION_PLAIN = 20,
    VERSION_ZIP64 = 45,
    FLAG_UTF8 = 1 << 11,
    FIRST_DAY = 1 << 5 | 1, /* 1980-01-01, so that equal samples make equal files */
};

typedef struct zip_writer {
    md_member_writer base;
    md_byte_writer header, directory;
    uint64_t count;
} zip_writer;

/* What 4.3.7 and 4.3.12 share: from the version needed to the name's size. */
static void put_facts(md_byte_writer *out, bool is_zip64, uint32_t crc, size_t size,
                      size_t name_size) {
    md_put_le(out, is_zip64 ? VERSION_ZIP64 : VERSION_PLAIN, 2);
    md_put_le(out, FLAG_UTF8, 2);
    md_put_le(out, MD_ZIP_STORED, 2);
    md_put_le(out, (uint64_t)FIRST_DAY << 16, 4);
    md_put_le(out, crc, 4);
    md_put_le(out, size, 4);
    md_put_le(out, size, 4);
    md_put_le(out, name_size, 2);
}

/* A value is under 4 GB, so only its offset may need 64 bits (4.5.3). */
static void put_entry(md_byte_writer *out, const char *name, uint32_t crc, size_t size,
                      uint64_t offset) {
    bool is_far = offset >= UINT32_MAX;
    md_put_bytes(out, MD_ZIP_ENTRY_SIGNATURE, 4);
    md_put_le(out, MD_ZIP_HOST_UNIX << 8 | VERSION_ZIP64, 2);
    put_facts(out, is_far, crc, size, strlen(name));
    md_put_le(out, is_far ? 2 + 2 + 8 : 0, 2);
    md_put_le(out, 0, 2 + 2 + 2); /* the comment, the disk, and internal attributes */
    md_put_le(out, (uint64_t)(S_IFREG | 0644) << 16, 4);
    md_put_le(out, MD_MIN(offset, UINT32_MAX), 4);
    md_put_bytes(out, name, strlen(name));
    if (is_far) {
        md_put_le(out, MD_ZIP_ZIP64_EXTRA, 2);
        md_put_le(out, 8, 2);
        md_put_le(out, offset, 8);
    }
}

static md_status zip_put(md_member_writer *base, const char *name, const void *data, size_t size,
                         md_error *error) {
    zip_writer *writer = (zip_writer *)base;
    md_sink *sink = base->base.sink;
    uint32_t crc = md_crc32(0, data, size);
    put_entry(&writer->directory, name, crc, size, sink->size);
    writer->count++;
    base->base.pending_bytes = writer->directory.bytes.count;
    md_put_bytes(&writer->header, MD_ZIP_LOCAL_SIGNATURE, 4);
    put_facts(&writer->header, sink->size >= UINT32_MAX, crc, size, strlen(name));
    md_put_le(&writer->header, 0, 2);
    md_put_bytes(&writer->header, name, strlen(name));
    MD_TRY(md_sink_drain(sink, &writer->header, error));
    return md_sink_write(sink, data, size, error);
}

static md_status zip_open(md_store *base, md_error *error) {
    return md_member_writer_open((md_member_writer *)base, zip_put, error);
}

/* 4.3.14 and 4.3.15 */
static void put_end64(md_byte_writer *out, uint64_t count, uint64_t size, uint64_t offset) {
    md_put_bytes(out, MD_ZIP_END64_SIGNATURE, 4);
    md_put_le(out, MD_ZIP_END64_BYTES - 4 - 8, 8);
    md_put_le(out, MD_ZIP_HOST_UNIX << 8 | VERSION_ZIP64, 2);
    md_put_le(out, VERSION_ZIP64, 2);
    md_put_le(out, 0, 4 + 4); /* disks */
    md_put_le(out, count, 8);
    md_put_le(out, count, 8);
    md_put_le(out, size, 8);
    md_put_le(out, offset, 8);
    md_put_bytes(out, MD_ZIP_LOCATOR_SIGNATURE, 4);
    md_put_le(out, 0, 4);
    md_put_le(out, offset + size, 8);
    md_put_le(out, 1, 4);
}

static md_status zip_finish(md_store *base, md_error *error) {
    zip_writer *writer = (zip_writer *)base;
    MD_TRY(md_member_writer_finish(&writer->base, error));
    md_byte_writer *out = &writer->directory;
    uint64_t count = writer->count, size = out->bytes.count, offset = base->sink->size;
    if (count >= UINT16_MAX || size >= UINT32_MAX || offset >= UINT32_MAX)
        put_end64(out, count, size, offset);
    md_put_bytes(out, MD_ZIP_END_SIGNATURE, 4); /* 4.3.16 */
    md_put_le(out, 0, 2 + 2);
    md_put_le(out, MD_MIN(count, UINT16_MAX), 2);
    md_put_le(out, MD_MIN(count, UINT16_MAX), 2);
    md_put_le(out, MD_MIN(size, UINT32_MAX), 4);
    md_put_le(out, MD_MIN(offset, UINT32_MAX), 4);
    md_put_le(out, 0, 2);
    return md_sink_drain(base->sink, out, error);
}

static void zip_close(md_store *base) {
    zip_writer *writer = (zip_writer *)base;
    free(writer->header.bytes.items);
    free(writer->directory.bytes.items);
    md_member_writer_close(&writer->base);
}

const md_writer_format md_zip_writer = {
    .size = sizeof(zip_writer),
    .extension = ".zip",
    .open = zip_open,
    .write = md_member_writer_write,
    .finish = zip_finish,
    .close = zip_close,
};
