/* NumPy's .npy files, versions 1 to 3 (numpy.lib.format). Any thread may call. */
#ifndef MD_FORMAT_VALUE_NPY_H
#define MD_FORMAT_VALUE_NPY_H

#include "base/cursor.h"
#include "format/rows.h"

/* Whether the bytes begin as a .npy file does. */
bool md_npy_recognise(const uint8_t *data, size_t size);

/* Describes the array in a file's bytes. `array->data` points into them, maybe unaligned, or into
 * `arena` where Fortran order or big-endian numbers were converted; `array->owner` is NULL. A
 * damaged file, or one that does not hold plain numbers, is an MD_ERROR_SAMPLE. */
md_status md_npy_parse(const uint8_t *data, size_t size, md_array *array, md_arena *arena,
                       md_error *error);

/* Makes a .npy file in `arena`, of numbers that are not bfloat16. `array` may point into `file`. */
md_status md_npy_make(const md_array *array, md_arena *arena, md_value *file, md_error *error);

/* The same, with NumPy's name, such as "<f4", in place of its type. md_npy_parse checks that. */
md_status md_npy_wrap(md_cursor dtype, const md_array *array, md_arena *arena, md_value *file,
                      md_error *error);

#endif
