#include "format/zip/member.h"

#include "base/crc.h"
#include "base/cursor.h"

#include <inttypes.h>
#include <limits.h>
#include <zlib.h>

enum {
    NAME_SIZE_AT = 26,    /* APPNOTE 4.3.7 */
    DEFLATE_RATIO = 1032, /* at its very best: two bits for 258 bytes */
};

uint32_t md_zip_member_crc(uint32_t contents_crc, const uint8_t *name, size_t name_size) {
    return contents_crc ^ md_crc32(0, name, name_size);
}

static md_value damaged(const md_extent *extent, const char *fault, md_arena *arena) {
    return md_value_bad(md_arena_printf(arena, "the zip member at byte %" PRIu64 " is damaged: %s",
                                        extent->range.offset, fault));
}

/* Leaves `data` NULL if the stream is damaged, or is not of the size that the directory gives. */
static md_status inflate_member(const md_extent *extent, const uint8_t *stored, md_arena *arena,
                                const uint8_t **data, md_error *error) {
    *data = NULL;
    if (extent->stored_size > UINT_MAX || extent->size / DEFLATE_RATIO > extent->stored_size)
        return MD_OK;
    uint8_t *output = md_arena_alloc(arena, extent->size);
    z_stream stream = {.next_in = (uint8_t *)stored,
                       .avail_in = (uInt)extent->stored_size,
                       .next_out = output,
                       .avail_out = (uInt)extent->size};
    if (!output || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return md_fail_memory(error);
    int result = inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    if (result == Z_STREAM_END && stream.avail_out == 0)
        *data = output;
    return result == Z_MEM_ERROR ? md_fail_memory(error) : MD_OK;
}

md_status md_zip_member_unpack(const md_extent *extent, const uint8_t *bytes, md_arena *arena,
                               md_value *contents, md_error *error) {
    md_cursor cursor = md_cursor_over(bytes, extent->range.size);
    bool has_signature = md_cursor_match(&cursor, MD_ZIP_LOCAL_SIGNATURE, 4);
    md_cursor_take(&cursor, NAME_SIZE_AT - 4);
    size_t name_size = md_cursor_le(&cursor, 2), extra_size = md_cursor_le(&cursor, 2);
    const uint8_t *name = md_cursor_take(&cursor, name_size);
    md_cursor_take(&cursor, extra_size);
    const uint8_t *data = md_cursor_take(&cursor, extent->stored_size);
    if (!has_signature || cursor.failed) {
        *contents = damaged(extent, "its header is not what the directory says", arena);
        return MD_OK;
    }
    if (extent->kind == MD_EXTENT_ZIP_DEFLATED)
        MD_TRY(inflate_member(extent, data, arena, &data, error));
    if (!data)
        *contents = damaged(extent, "it cannot be inflated", arena);
    else if (md_zip_member_crc(md_crc32(0, data, extent->size), name, name_size) != extent->crc)
        *contents = damaged(extent, "its CRC is wrong", arena);
    else
        *contents = md_value_bytes(data, extent->size);
    return MD_OK;
}
