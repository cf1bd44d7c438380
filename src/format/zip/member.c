#include "format/zip/member.h"

#include "base/codec.h"
#include "base/crc.h"
#include "base/utf8.h"

#include <inttypes.h>

enum {
    NAME_SIZE_AT = 26, /* APPNOTE 4.3.7 */
};

/* The code points of the bytes from 0x80 on. */
static const uint16_t code_page_437[128] = {
    0x00c7, 0x00fc, 0x00e9, 0x00e2, 0x00e4, 0x00e0, 0x00e5, 0x00e7, 0x00ea, 0x00eb, 0x00e8, 0x00ef,
    0x00ee, 0x00ec, 0x00c4, 0x00c5, 0x00c9, 0x00e6, 0x00c6, 0x00f4, 0x00f6, 0x00f2, 0x00fb, 0x00f9,
    0x00ff, 0x00d6, 0x00dc, 0x00a2, 0x00a3, 0x00a5, 0x20a7, 0x0192, 0x00e1, 0x00ed, 0x00f3, 0x00fa,
    0x00f1, 0x00d1, 0x00aa, 0x00ba, 0x00bf, 0x2310, 0x00ac, 0x00bd, 0x00bc, 0x00a1, 0x00ab, 0x00bb,
    0x2591, 0x2592, 0x2593, 0x2502, 0x2524, 0x2561, 0x2562, 0x2556, 0x2555, 0x2563, 0x2551, 0x2557,
    0x255d, 0x255c, 0x255b, 0x2510, 0x2514, 0x2534, 0x252c, 0x251c, 0x2500, 0x253c, 0x255e, 0x255f,
    0x255a, 0x2554, 0x2569, 0x2566, 0x2560, 0x2550, 0x256c, 0x2567, 0x2568, 0x2564, 0x2565, 0x2559,
    0x2558, 0x2552, 0x2553, 0x256b, 0x256a, 0x2518, 0x250c, 0x2588, 0x2584, 0x258c, 0x2590, 0x2580,
    0x03b1, 0x00df, 0x0393, 0x03c0, 0x03a3, 0x03c3, 0x00b5, 0x03c4, 0x03a6, 0x0398, 0x03a9, 0x03b4,
    0x221e, 0x03c6, 0x03b5, 0x2229, 0x2261, 0x00b1, 0x2265, 0x2264, 0x2320, 0x2321, 0x00f7, 0x2248,
    0x00b0, 0x2219, 0x00b7, 0x221a, 0x207f, 0x00b2, 0x25a0, 0x00a0,
};

md_status md_zip_name(const uint8_t *stored, size_t size, bool is_from_windows, md_bytes *name,
                      md_error *error) {
    name->count = 0;
    MD_TRY(md_vector_reserve(name, 3 * size + 1, error));
    bool is_ready = md_is_utf8(stored, size);
    uint8_t *at = name->items;
    for (size_t i = 0; i < size; i++) {
        if (is_ready || stored[i] < 0x80) {
            *at++ = is_from_windows && stored[i] == '\\' ? '/' : stored[i];
            continue;
        }
        unsigned point = code_page_437[stored[i] - 0x80];
        if (point < 0x800) {
            *at++ = (uint8_t)(0xc0 | point >> 6);
        } else {
            *at++ = (uint8_t)(0xe0 | point >> 12);
            *at++ = (uint8_t)(0x80 | (point >> 6 & 0x3f));
        }
        *at++ = (uint8_t)(0x80 | (point & 0x3f));
    }
    *at = '\0';
    name->count = (size_t)(at - name->items);
    return MD_OK;
}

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
    if (extent->stored_size > UINT32_MAX ||
        extent->size > md_codec_bound(MD_CODEC_DEFLATE, (uint32_t)extent->stored_size))
        return MD_OK;
    uint8_t *output = md_arena_alloc(arena, extent->size);
    if (!output)
        return md_fail_memory(error);
    md_status status = md_decompress(MD_CODEC_DEFLATE, md_cursor_over(stored, extent->stored_size),
                                     output, extent->size, error);
    *data = status == MD_OK ? output : NULL;
    return status == MD_ERROR_FORMAT ? MD_OK : status;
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
