/* Facts about each md_type. */
#ifndef MD_BASE_TYPE_H
#define MD_BASE_TYPE_H

#include "minimal_dataset.h"

/* Bytes in one element; 1 for text, bytes, .npy and MessagePack. */
size_t md_type_size(md_type type);

static inline bool md_type_is_integer(md_type type) {
    return type >= MD_TYPE_INT8 && type <= MD_TYPE_UINT64;
}

static inline bool md_type_is_float(md_type type) {
    return type >= MD_TYPE_FLOAT16 && type <= MD_TYPE_FLOAT64;
}

/* Booleans count. */
static inline bool md_type_is_number(md_type type) {
    return type >= MD_TYPE_BOOL && type <= MD_TYPE_FLOAT64;
}

#endif
