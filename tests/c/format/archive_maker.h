/* Small tars and zips, made in memory. The Python tests read those of other programs. */
#ifndef MD_TESTS_FORMAT_ARCHIVE_MAKER_H
#define MD_TESTS_FORMAT_ARCHIVE_MAKER_H

#include "format/archive/field_list.h"
#include "format/archive/json_fields.h"
#include "format/tar/header.h"
#include "format/tar/index.h"
#include "temp_dir.h"

#include <zlib.h>

typedef enum archive_kind {
    PLAIN_TAR,
    PAX_TAR,
    INDEXED_TAR,
    STORED_ZIP,
    DEFLATED_ZIP,
    ARCHIVE_KINDS,
} archive_kind;

typedef struct maker {
    archive_kind kind;
    md_byte_writer file, directory;
    md_tar_index index;
    size_t count;
} maker;

static inline void put_le(md_byte_writer *out, uint64_t number, size_t size) {
    md_put_bytes(out, &number, size);
}

static inline uint64_t put_tar_member(maker *out, char type, const char *name, const void *data,
                                      size_t size) {
    uint8_t block[MD_TAR_BLOCK];
    md_tar_header_make(block, type, name, size);
    md_put_bytes(&out->file, block, sizeof block);
    uint64_t offset = out->file.bytes.count;
    md_put_bytes(&out->file, data, size);
    md_put_bytes(&out->file, memset(block, 0, sizeof block), md_tar_padded(size) - size);
    return offset;
}

static inline void put_zip_member(maker *out, const char *name, const void *data, size_t size) {
    uint8_t packed[4096];
    uLongf packed_size = sizeof packed;
    bool deflates = out->kind == DEFLATED_ZIP;
    CHECK(!deflates || compress(packed, &packed_size, data, size) == Z_OK);
    size_t stored_size = deflates ? packed_size - 6 : size; /* less zlib's framing */
    md_byte_writer shared = {0};
    put_le(&shared, 20, 4);
    put_le(&shared, deflates ? 8 : 0, 6);
    put_le(&shared, crc32_z(0, data, size), 4);
    put_le(&shared, stored_size, 4);
    put_le(&shared, size, 4);
    put_le(&shared, strlen(name), 4);
    md_put_bytes(&out->directory, "PK\1\2\24\3", 6);
    md_put_bytes(&out->directory, shared.bytes.items, shared.bytes.count);
    put_le(&out->directory, 0, 6);
    put_le(&out->directory, 0, 4);
    put_le(&out->directory, out->file.bytes.count, 4);
    md_put_bytes(&out->directory, name, strlen(name));
    md_put_bytes(&out->file, "PK\3\4", 4);
    md_put_bytes(&out->file, shared.bytes.items, shared.bytes.count);
    md_put_bytes(&out->file, name, strlen(name));
    md_put_bytes(&out->file, deflates ? packed + 2 : data, stored_size);
    free(shared.bytes.items);
}

static inline void maker_add(maker *out, const char *name, const void *data, size_t size) {
    out->count++;
    if (out->kind >= STORED_ZIP) {
        put_zip_member(out, name, data, size);
        return;
    }
    if (out->kind == PAX_TAR) {
        char record[128];
        int length = snprintf(record, sizeof record, "%zu path=%s\n", strlen(name) + 9, name);
        put_tar_member(out, 'x', "pax", record, (size_t)length);
    }
    uint64_t offset = put_tar_member(out, '0', out->kind == PAX_TAR ? "cut" : name, data, size);
    CHECK_OK(md_tar_index_add(&out->index, name, offset, data, size, &check_error));
}

/* The caller frees the bytes. */
static inline md_bytes maker_finish(maker *out) {
    static const uint8_t end_marker[2 * MD_TAR_BLOCK];
    uint64_t end = out->file.bytes.count;
    if (out->kind == INDEXED_TAR) {
        CHECK_OK(md_tar_index_finish(&out->index, end, &check_error));
        const md_bytes *index = &out->index.entries.bytes;
        put_tar_member(out, '0', MD_TAR_INDEX_MEMBER, index->items, index->count);
    }
    if (out->kind < STORED_ZIP) {
        md_put_bytes(&out->file, end_marker, sizeof end_marker);
    } else {
        md_put_bytes(&out->file, out->directory.bytes.items, out->directory.bytes.count);
        md_put_bytes(&out->file, "PK\5\6\0\0\0\0", 8);
        put_le(&out->file, out->count * 0x10001, 4);
        put_le(&out->file, out->directory.bytes.count, 4);
        put_le(&out->file, end, 6);
    }
    CHECK(!out->file.failed && !out->directory.failed);
    free(out->directory.bytes.items);
    free(out->index.entries.bytes.items);
    return out->file.bytes;
}

/* Samples KEY.jpg, KEY.cls and KEY.json, where the image is the key and then zeros. */
static inline md_bytes make_samples(archive_kind kind, int count, size_t image_size) {
    maker out = {.kind = kind};
    char name[64], text[64], *image = calloc(1, image_size + 16);
    CHECK(image);
    for (int i = 0; i < count; i++) {
        snprintf(image, 16, "%06d", i);
        snprintf(name, sizeof name, "%06d.jpg", i);
        maker_add(&out, name, image, image_size);
        snprintf(name, sizeof name, "%06d.cls", i);
        maker_add(&out, name, text, (size_t)snprintf(text, sizeof text, "%d", i % 2));
        snprintf(name, sizeof name, "%06d.json", i);
        maker_add(&out, name, text,
                  (size_t)snprintf(text, sizeof text, "{\"n\": %d, \"a\": {\"b\": [0.5]}}", i));
    }
    static const char fields[] =
        "{\"minimal_dataset_fields\": 1, \"key_suffix\": \"\", \"fields\": ["
        "{\"name\": \"image\", \"type\": \"bytes\", \"member\": \"*\", \"image\": true},"
        "{\"name\": \"cls\", \"type\": \"int64\", \"member\": \"cls\","
        " \"classes\": [\"cat\", \"a dog\"]}]}";
    static const char keys[] =
        "{\"minimal_dataset_fields\": 1, \"key_suffix\": \"\", \"fields\": ["
        "{\"name\": \"json\", \"type\": \"text\"}, {\"name\": \"json.n\", \"type\": \"int64\"},"
        "{\"name\": \"json.a.b\", \"type\": \"float64\", \"list\": true}]}";
    if (kind == INDEXED_TAR || kind == STORED_ZIP) /* the others' JSON is read */
        maker_add(&out, MD_JSON_MEMBER, keys, strlen(keys));
    maker_add(&out, MD_FIELDS_MEMBER, fields, strlen(fields));
    free(image);
    return maker_finish(&out);
}

#endif
