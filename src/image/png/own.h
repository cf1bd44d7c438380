/* Our own decoder for the commonest PNGs: 8 bits a value, and not interlaced. Where libpng gives
 * pixels, it gives the same or declines. */
#ifndef MD_IMAGE_PNG_OWN_H
#define MD_IMAGE_PNG_OWN_H

#include "image/decode/decoder.h"

enum {
    MD_PNG_SIGNATURE_SIZE = 8,
    MD_PNG_TYPE_SIZE = 4,
    MD_PNG_ANCILLARY_BIT = 0x20, /* in the first letter of a chunk's type */
};

/* Takes a chunk (PNG, section 5.3) from `file`, and gives its type and data. */
static inline md_cursor md_png_take_chunk(md_cursor *file, uint32_t *checksum) {
    md_cursor chunk = md_cursor_split(file, md_cursor_be(file, 4) + MD_PNG_TYPE_SIZE);
    *checksum = (uint32_t)md_cursor_be(file, 4);
    return chunk;
}

/* As md_image_decoder's read_pixels, after the PNG decoder's read_header. False if the file is of
 * another kind or irregular, or memory runs out: libpng then has the last word. */
bool md_own_png_decode(md_decoding *decoding, const md_span region[MD_AXES], md_picture *picture);

#endif
