/* EXIF is a TIFF structure: see TIFF 6.0, section 2. */
#include "image/decode/decoder.h"

enum {
    TIFF_MAGIC_SIZE = 4,
    TAG_ORIENTATION = 0x0112,
    TYPE_SHORT = 3,
    TYPE_LONG = 4,
    ENTRY_SIZE = 12,
    UPRIGHT = 1,
    LAST_ORIENTATION = 8,
};

static uint64_t read_number(md_cursor *cursor, size_t size, bool big_endian) {
    return big_endian ? md_cursor_be(cursor, size) : md_cursor_le(cursor, size);
}

int md_exif_orientation(md_cursor exif) {
    /* JPEG has this prefix, and some writers keep it in other containers. */
    while (md_cursor_match(&exif, "Exif\0", sizeof "Exif\0"))
        continue;
    md_cursor header = exif;
    bool big_endian = md_cursor_match(&header, "MM\0*", TIFF_MAGIC_SIZE);
    if (!big_endian && !md_cursor_match(&header, "II*\0", TIFF_MAGIC_SIZE))
        return UPRIGHT;
    md_cursor_take(&exif, read_number(&header, 4, big_endian));
    for (uint64_t left = read_number(&exif, 2, big_endian); left && !exif.failed; left--) {
        md_cursor entry = md_cursor_split(&exif, ENTRY_SIZE);
        uint64_t tag = read_number(&entry, 2, big_endian);
        uint64_t type = read_number(&entry, 2, big_endian);
        uint64_t count = read_number(&entry, 4, big_endian);
        if (tag != TAG_ORIENTATION || count != 1 || (type != TYPE_SHORT && type != TYPE_LONG))
            continue;
        uint64_t value = read_number(&entry, type == TYPE_SHORT ? 2 : 4, big_endian);
        return value >= UPRIGHT && value <= LAST_ORIENTATION ? (int)value : UPRIGHT;
    }
    return UPRIGHT;
}
