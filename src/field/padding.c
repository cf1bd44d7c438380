#include "field/padding.h"

#include "format/rows.h"
#include "image/values.h"

#include <math.h>

enum {
    FILL_BYTES = 4096
};

void md_padding_widen(const md_padding *padding, int rows, const md_array *item, md_array *form) {
    for (int axis = rows; axis < rows + MD_AXES; axis++)
        form->shape[axis] =
            MD_MAX(form->shape[axis],
                   md_divide_up(item->shape[axis], padding->multiple) * padding->multiple);
}

static md_status make_fill(double fill, md_type type, uint8_t *elements, md_error *error) {
    size_t size = md_type_size(type);
    int64_t bits = md_type_is_float(type) ? md_element_bits((float)fill, type)
                   : fabs(fill) < 0x1p62  ? (int64_t)fill
                                          : 0;
    if (!md_type_is_float(type) && (double)md_value_of_element(type, &bits).integer != fill)
        return md_fail(error, MD_ERROR_ARGUMENT, "%s cannot be padded with %g", md_type_name(type),
                       fill);
    for (size_t at = 0; at < FILL_BYTES; at += size)
        memcpy(elements + at, &bits, size);
    return MD_OK;
}

static uint8_t *put_fill(uint8_t *to, const uint8_t *fill, size_t size) {
    for (size_t at = 0; at < size; at += FILL_BYTES)
        memcpy(to + at, fill, MD_MIN(size - at, FILL_BYTES));
    return to + size;
}

md_status md_padding_copy(const md_padding *padding, int rows, const md_array *item,
                          const md_array *target, md_error *error) {
    uint8_t fill[FILL_BYTES], *to = target->data;
    MD_TRY(make_fill(padding->fill, item->type, fill, error));
    size_t pixel = md_type_size(item->type);
    for (int axis = rows + MD_AXES; axis < item->dims; axis++)
        pixel *= (size_t)item->shape[axis];
    size_t own = pixel * (size_t)item->shape[rows + 1],
           line = pixel * (size_t)target->shape[rows + 1];
    for (const uint8_t *from = item->data, *end = from + item->size; from < end;) {
        for (int64_t y = 0; y < item->shape[rows]; y++, from += own)
            to = put_fill((uint8_t *)memcpy(to, from, own) + own, fill, line - own);
        to = put_fill(to, fill, line * (size_t)(target->shape[rows] - item->shape[rows]));
    }
    return MD_OK;
}
