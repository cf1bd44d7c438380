/* Images and masks of unequal sizes, made alike. */
#ifndef MD_FIELD_PADDING_H
#define MD_FIELD_PADDING_H

#include "base/error.h"

/* In each, `rows` is the axis of the height, which that of the width follows. */

/* Raises the height and the width of `form` to hold those of `item`, in multiples. */
void md_padding_widen(const md_padding *padding, int rows, const md_array *item, md_array *form);

/* Copies `item` to the top left of `target`, which differs from it in those two alone. */
md_status md_padding_copy(const md_padding *padding, int rows, const md_array *item,
                          const md_array *target, md_error *error);

#endif
