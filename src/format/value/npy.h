/* NumPy's .npy files, versions 1 to 3 (numpy.lib.format). Any thread may call. */
#ifndef MD_FORMAT_VALUE_NPY_H
#define MD_FORMAT_VALUE_NPY_H

#include "base/arena.h"
#include "base/cursor.h"

/* Whether the bytes begin as a .npy file does. */
bool md_npy_recognise(const uint8_t *data, size_t size);

/* Describes the array in a file's bytes. `array->data` points into them, maybe unaligned, or into
 * `arena` where Fortran order or big-endian numbers were converted; `array->owner` is NULL. A
 * damaged file, or one that does not hold plain numbers, is an MD_ERROR_SAMPLE. */
md_status md_npy_parse(const uint8_t *data, size_t size, md_array *array, md_arena *arena,
                       md_error *error);

/* Makes a .npy file in `arena`, and returns it, or NULL when memory runs out. `dtype` is NumPy's
 * name, such as "<f4", and `dims` is at most MD_MAX_DIMS; md_npy_parse checks the rest. */
uint8_t *md_npy_wrap(md_cursor dtype, const int64_t *shape, int dims, md_cursor elements,
                     md_arena *arena, size_t *size);

#endif
