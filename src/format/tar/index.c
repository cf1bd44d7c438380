#include "format/tar/index.h"

#include "base/crc.h"
#include "base/numbers.h"
#include "format/archive/contents.h"
#include "format/archive/field_list.h"
#include "format/archive/json_fields.h"
#include "format/tar/header.h"

enum {
    TAIL_BYTES = 64 << 10, /* covers the end marker and any usual padding */
    HAS_CONTENTS = 1,
};

/* The last bytes of the member, which fills its blocks. */
typedef struct trailer {
    uint64_t header_offset, entries_size, entries_crc;
    char magic[8]; /* ends with the version */
} trailer;

static trailer trailer_for(uint64_t header_offset, const uint8_t *entries, size_t size) {
    return (trailer){
        header_offset, size, md_crc32(0, entries, size), {'M', 'D', 'T', 'A', 'R', 'I', 'X', '1'}};
}

/* What opening the tar, or listing its labels, would otherwise have to fetch. */
static bool is_worth_keeping(const char *name, size_t size) {
    return strcmp(name, MD_FIELDS_MEMBER) == 0 || strcmp(name, MD_JSON_MEMBER) == 0 ||
           (size <= MD_INLINE_BYTES && md_extension_type(md_path_extension(name)) == MD_TYPE_INT64);
}

md_status md_tar_index_add(md_tar_index *index, const char *name, uint64_t offset,
                           const void *contents, size_t size, md_error *error) {
    size_t name_size = strlen(name);
    if (name_size >= MD_MAX_PATH - 1)
        return md_fail(error, MD_ERROR_ARGUMENT, "the name \"%.100s...\" is longer than %d bytes",
                       name, MD_MAX_PATH - 2);
    md_byte_writer *out = &index->entries;
    bool has_contents = is_worth_keeping(name, size);
    md_put_name(out, index->name, index->name_size, name, name_size);
    md_put_zigzag(out, offset - index->end);
    md_put_varint(out, (uint64_t)size << 1 | (has_contents ? HAS_CONTENTS : 0));
    md_put_bytes(out, contents, has_contents ? size : 0);
    memcpy(index->name, name, name_size + 1);
    index->name_size = name_size;
    index->end = offset + size;
    return md_byte_writer_status(out, error);
}

md_status md_tar_index_finish(md_tar_index *index, uint64_t offset, md_error *error) {
    static const uint8_t zeros[MD_TAR_BLOCK];
    md_byte_writer *out = &index->entries;
    trailer end = trailer_for(offset, out->bytes.items, out->bytes.count);
    size_t size = out->bytes.count + sizeof end;
    md_put_bytes(out, zeros, md_tar_padded(size) - size);
    md_put_bytes(out, &end, sizeof end);
    return md_byte_writer_status(out, error);
}

/* MD_ERROR_FORMAT, with no message, if they are malformed. `limit` is where members end. */
static md_status parse_entries(md_cursor cursor, uint64_t limit, md_members *members,
                               md_error *error) {
    char name[MD_MAX_PATH];
    size_t name_size = 0;
    for (uint64_t end = 0; cursor.left > 0;) {
        md_cursor_name(&cursor, name, &name_size, sizeof name);
        md_extent extent = {.kind = MD_EXTENT_RANGE,
                            .range.offset = end + md_cursor_zigzag(&cursor)};
        uint64_t size_and_flag = md_cursor_varint(&cursor);
        extent.range.size = extent.size = size_and_flag >> 1;
        if (size_and_flag & HAS_CONTENTS)
            extent.data = md_cursor_take(&cursor, extent.size);
        if (cursor.failed || extent.range.offset > limit ||
            extent.size > limit - extent.range.offset)
            return MD_ERROR_FORMAT;
        MD_TRY(md_members_add(members, "", name, name_size, extent, error));
        end = extent.range.offset + extent.size;
    }
    return MD_OK;
}

/* MD_ERROR_FORMAT where there is no good index. */
static md_status read_index(md_readahead *ahead, md_members *members, md_error *error) {
    uint64_t end = ahead->limit / MD_TAR_BLOCK * MD_TAR_BLOCK, size = MD_MIN(end, TAIL_BYTES);
    uint64_t start = end - size, marker_end = end;
    const uint8_t *bytes;
    MD_TRY(md_readahead_read(ahead, start, size, &bytes, error));
    while (end > start && md_tar_block_is_zero(bytes + (end - start) - MD_TAR_BLOCK))
        end -= MD_TAR_BLOCK;
    if (end == start || end == marker_end)
        return MD_ERROR_FORMAT;
    trailer found, expected = trailer_for(0, NULL, 0);
    memcpy(&found, bytes + (end - start) - sizeof found, sizeof found);
    /* The offset tells this tar's index from that of one which was put inside it or after it. */
    if (memcmp(found.magic, expected.magic, sizeof found.magic) != 0 || found.entries_size > end ||
        found.header_offset > end ||
        end - found.header_offset !=
            MD_TAR_BLOCK + md_tar_padded(found.entries_size + sizeof found))
        return MD_ERROR_FORMAT;
    MD_TRY(md_readahead_read(ahead, found.header_offset + MD_TAR_BLOCK, found.entries_size, &bytes,
                             error));
    if (trailer_for(0, bytes, found.entries_size).entries_crc != found.entries_crc)
        return MD_ERROR_FORMAT;
    MD_TRY(md_arena_hold(&members->arena, ahead->buffer, error));
    return parse_entries(md_cursor_over(bytes, found.entries_size), found.header_offset, members,
                         error);
}

md_status md_tar_index_read(md_object *object, md_members *members, md_error *error) {
    MD_SCOPED_BY(md_readahead_free) md_readahead ahead = {.object = object, .limit = object->size};
    md_status status = read_index(&ahead, members, error);
    members->is_ours = status == MD_OK;
    if (status != MD_ERROR_FORMAT)
        return status;
    md_members_free(members);
    return MD_OK;
}
