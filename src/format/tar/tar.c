/* Tar files: WebDataset shards, and archives of class folders. */
#include "base/codec.h"
#include "base/numbers.h"
#include "format/index/cache.h"
#include "format/tar/gzip.h"
#include "format/tar/header.h"
#include "format/tar/index.h"
#include "format/tar/scan.h"
#include "storage/descriptors.h"

/* The program that compressed a file which begins so, or NULL. */
static const char *compressor_of(const uint8_t *head, size_t size) {
    static const struct {
        const char *signature, *name;
    } known[] = {{"\x1f\x8b\x08", "gzip"},
                 {"BZh", "bzip2"},
                 {"\xfd"
                  "7zXZ",
                  "xz"},
                 {"\x28\xb5\x2f\xfd", "zstd"}};
    md_cursor cursor = md_cursor_over(head, size);
    for (size_t i = 0; i < MD_COUNT_OF(known); i++) {
        if (md_cursor_match(&cursor, known[i].signature, strlen(known[i].signature)))
            return known[i].name;
    }
    return NULL;
}

static bool tar_recognise(const char *url, const uint8_t *head, size_t size) {
    md_tar_header header;
    uint8_t block[MD_TAR_BLOCK];
    if (size >= MD_TAR_BLOCK && md_tar_header_parse(head, &header))
        return true;
    const char *compressor = compressor_of(head, size);
    if (compressor &&
        md_decompress_start(MD_CODEC_GZIP, md_cursor_over(head, size), block, sizeof block))
        return md_tar_header_parse(block, &header);
    return compressor && strstr(md_path_base(url), ".tar.");
}

static md_status scan_file(const md_scan *source, md_byte_writer *blob, md_error *error) {
    MD_SCOPED_BY(md_members_free) md_members members = {0};
    MD_TRY(md_tar_index_read(source->object, &members, error));
    if (!members.is_ours)
        MD_TRY(md_tar_scan(source, &members, error));
    return md_archive_index(source, &members, blob, error);
}

static md_status open_gzipped(const md_open_context *context, const char *url, md_shard **shard,
                              md_error *error) {
    char path[MD_MAX_PATH];
    MD_SCOPED_DESCRIPTOR temporary_file = -1;
    uint64_t version;
    md_open_context inner = *context;
    inner.indexes = NULL; /* those of a copy are of no use elsewhere */
    MD_TRY(md_gzip_unpack(&inner, url, path, &temporary_file, &version, error));
    if (temporary_file >= 0)
        inner.cache_dir = NULL;
    if (temporary_file >= 0 && context->indexes)
        context->indexes->is_lossy = true;
    md_status status = md_indexed_open(&inner, &md_tar_format, url, path, scan_file, shard, error);
    if (status == MD_OK) {
        ((md_indexed_shard *)*shard)->temporary_file = temporary_file;
        temporary_file = -1;
        (*shard)->info.version = version;
    }
    if (status == MD_ERROR_FORMAT)
        md_error_locate(error, "%s: once unpacked", url);
    return status;
}

/* Any failure to tell is NULL. */
static const char *find_compressor(md_storage *storage, const char *url) {
    md_error ignored;
    md_object *object;
    if (md_object_open(storage, url, &object, &ignored) != MD_OK)
        return NULL;
    uint8_t head[MD_TAR_BLOCK];
    size_t size = MD_MIN(object->size, sizeof head);
    md_status status = md_object_read(object, 0, size, head, &ignored);
    md_object_close(object);
    md_tar_header header;
    if (status != MD_OK || (size == sizeof head && md_tar_header_parse(head, &header)))
        return NULL;
    return compressor_of(head, size);
}

/* A plain tar is tried first unless the name says otherwise: with its index in the cache, that
 * takes no read at all. */
static md_status tar_open(const md_open_context *context, const char *url, md_shard **shard,
                          md_error *error) {
    const char *extension = md_path_extension(url), *compressor = NULL;
    if (strcmp(extension, "gz") == 0 || strcmp(extension, "tgz") == 0)
        compressor = find_compressor(context->storage, url);
    if (!compressor) {
        md_status status =
            md_indexed_open(context, &md_tar_format, url, url, scan_file, shard, error);
        compressor = status == MD_ERROR_FORMAT ? find_compressor(context->storage, url) : NULL;
        if (!compressor)
            return status;
    }
    if (strcmp(compressor, "gzip") == 0)
        return open_gzipped(context, url, shard, error);
    return md_fail(error, MD_ERROR_FORMAT,
                   "%s: compressed with %s, which has no random access; run %s -d on it first", url,
                   compressor, compressor);
}

const md_format md_tar_format = {
    .name = "tar",
    .recognise = tar_recognise,
    .open = tar_open,
    .layout = md_archive_layout,
    .read = md_archive_read,
    .close = md_indexed_close,
};
