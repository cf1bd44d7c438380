/* The entropy decoding of one progressive scan (G.1.2). */
#ifndef MD_IMAGE_JPEG_PROGRESSIVE_SCAN_H
#define MD_IMAGE_JPEG_PROGRESSIVE_SCAN_H

#include "image/jpeg/code.h"

enum {
    /* Encoders stop at 3. With this, no AC coefficient overflows. */
    MD_MOST_DROPPED_BITS = 4,
    /* Bytes that must be readable after a scan's last: more than any block takes. */
    MD_SCAN_OVERRUN = 512,
};

/* A component's coefficients. Those of a block outside the region are decoded and dropped: later
 * scans depend only on which of them are zero. */
typedef struct md_coefficients {
    int size[MD_AXES];       /* in blocks, without those that only complete an MCU */
    int mcu_blocks[MD_AXES]; /* in an MCU */
    uint64_t *nonzero;       /* for each of those blocks, a bit for each coefficient */
    md_span held[MD_AXES];   /* the blocks of the region's MCUs */
    int16_t *blocks;         /* those, row by row */
} md_coefficients;

/* NULL if it is not held. */
static inline int16_t *md_coefficients_at(const md_coefficients *all, int x, int y) {
    size_t column = (size_t)(x - all->held[MD_X].start), row = (size_t)(y - all->held[MD_Y].start);
    size_t columns = (size_t)all->held[MD_X].size;
    bool is_held = column < columns && row < (size_t)all->held[MD_Y].size;
    return is_held ? all->blocks + (row * columns + column) * MD_BLOCK_SIZE : NULL;
}

/* The scans before it have sent exactly the bits above those that it sends. */
typedef struct md_progressive_scan {
    int component_count; /* several only for DC */
    const md_coefficients *components[MD_CHANNELS];
    md_code_list codes[MD_CHANNELS]; /* with NULL counts where the file has defined none */
    int mcus[MD_AXES];               /* of the image */
    int first, last;                 /* of its band of coefficients: DC alone, or only AC */
    int dropped_bits;                /* the low ones that it leaves to later scans */
    bool refines;                    /* it has one more bit of each coefficient */
    md_cursor data;                  /* unstuffed */
} md_progressive_scan;

/* False if anything in it is irregular. */
bool md_progressive_scan_decode(const md_progressive_scan *scan);

#endif
