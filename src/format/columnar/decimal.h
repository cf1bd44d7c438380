/* Decimals as numbers that a tensor can hold. */
#ifndef MD_FORMAT_COLUMNAR_DECIMAL_H
#define MD_FORMAT_COLUMNAR_DECIMAL_H

#include "format/rows.h"

static inline md_type md_decimal_type(int32_t scale) {
    return scale ? MD_TYPE_FLOAT64 : MD_TYPE_INT64;
}

/* The nearest number of that type to a two's-complement integer, over 10 to the `scale`. A failure
 * is an MD_ERROR_FORMAT that lacks the file. */
md_status md_decimal_read(const uint8_t *bytes, size_t size, bool is_big_endian, int32_t scale,
                          void *number, md_error *error);

#endif
