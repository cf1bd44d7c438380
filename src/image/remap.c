#include "image/remap.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

enum {
    FILL = -1, /* in place of an index */
    TRANSPOSED_AT_ONCE = 16,
};

/* Gives the input pixel behind each wanted output pixel in turn. */
typedef struct index_walk {
    const md_op *op;
    const md_axis *axis;
    int output;
    double step,
        position; /* Pillow finds positions by repeated addition, rounding errors and all */
} index_walk;

static index_walk walk_start(const md_op *op, const md_axis *axis) {
    double step = (double)axis->input / axis->output;
    index_walk at = {op, axis, axis->wanted.start, step, step / 2};
    for (int i = 0; op->kind == MD_OP_NEAREST && i < at.output; i++)
        at.position += step;
    return at;
}

static md_padding_mode padding_mode(const md_op *op) {
    const md_step *step = &op->stage->step;
    return step->kind == MD_STEP_CENTER_CROP ? MD_PADDING_CONSTANT : step->padding_mode;
}

int md_remap_padded(const md_op *op, const md_axis *axis, int output) {
    int index = output + axis->offset, size = axis->input;
    md_padding_mode mode = padding_mode(op);
    if (index >= 0 && index < size)
        return index;
    if (mode == MD_PADDING_CONSTANT)
        return FILL;
    if (mode == MD_PADDING_EDGE || size == 1)
        return MD_CLAMP(index, 0, size - 1);
    bool repeats_edge = mode == MD_PADDING_SYMMETRIC;
    int period = repeats_edge ? 2 * size : 2 * size - 2;
    int phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - repeats_edge;
}

static int walk_next(index_walk *at) {
    const md_axis *axis = at->axis;
    int output = at->output++;
    if (at->op->kind == MD_OP_PAD)
        return md_remap_padded(at->op, axis, output);
    int index = at->op->stage->is_tensor
                    ? (int)((float)output * ((float)axis->input / (float)axis->output))
                    : (int)at->position;
    at->position += at->step;
    return MD_MIN(index, axis->input - 1);
}

md_span md_remap_source(const md_op *op, const md_axis *axis) {
    int lowest = axis->input - 1, highest = 0;
    index_walk at = walk_start(op, axis);
    for (int i = 0; i < axis->wanted.size; i++) {
        int index = walk_next(&at);
        if (index != FILL) {
            lowest = MD_MIN(lowest, index);
            highest = MD_MAX(highest, index);
        }
    }
    return lowest <= highest ? (md_span){lowest, highest - lowest + 1} : (md_span){0, 1};
}

static bool reaches_padding(const md_axis *axis) {
    int start = axis->wanted.start + axis->offset;
    return start < 0 || start + axis->wanted.size > axis->input;
}

bool md_remap_fills(const md_op *op) {
    return op->kind == MD_OP_PAD && padding_mode(op) == MD_PADDING_CONSTANT &&
           (reaches_padding(&op->axes[MD_X]) || reaches_padding(&op->axes[MD_Y]));
}

md_pixel md_remap_fill(const md_typed_step *stage, bool is_float) {
    md_pixel fill = {.floats = {0}};
    for (int c = 0; c < MD_CHANNELS; c++) {
        if (is_float)
            fill.floats[c] = md_element_of_fill(stage, c);
        else if (stage->type == MD_TYPE_UINT8)
            fill.bytes[c] = (uint8_t)md_element_of_fill(stage, c);
    }
    return fill;
}

/* `from` is NULL for a row of fill. Inlined, so that `size` is a constant. */
static inline void copy_row(const uint8_t *from, const int *columns, int count,
                            const md_pixel *fill, size_t size, uint8_t *to) {
    for (int x = 0; x < count; x++)
        memcpy(to + x * size, from && columns[x] != FILL ? from + columns[x] * size : fill->bytes,
               size);
}

md_status md_remap(const md_op *op, md_scratch *scratch, md_picture *picture, md_error *error) {
    const md_axis *across = &op->axes[MD_X], *down = &op->axes[MD_Y];
    if (op->kind == MD_OP_PAD && !reaches_padding(across) && !reaches_padding(down))
        return MD_OK;
    md_picture input = *picture;
    MD_TRY(md_scratch_picture(scratch, across->wanted.size, down->wanted.size, input.is_float,
                              picture, error));
    MD_TRY(md_scratch_reserve(&scratch->tables, picture->width * sizeof(int), error));
    int *columns = (int *)scratch->tables->data;
    index_walk at = walk_start(op, across);
    for (int x = 0; x < picture->width; x++) {
        int index = walk_next(&at);
        columns[x] = index == FILL ? FILL : md_picture_column(&input, index - across->source.start);
    }
    md_pixel fill = md_remap_fill(op->stage, input.is_float);
    at = walk_start(op, down);
    for (int y = 0; y < picture->height; y++) {
        int index = walk_next(&at);
        const uint8_t *from =
            index == FILL ? NULL : md_picture_row(&input, index - down->source.start);
        uint8_t *to = md_picture_row(picture, y);
        if (input.is_float)
            copy_row(from, columns, picture->width, &fill, sizeof fill.floats, to);
        else
            copy_row(from, columns, picture->width, &fill, sizeof fill.bytes, to);
    }
    return MD_OK;
}

/* No tensor is transposed, so the picture has bytes. */
md_status md_transpose(md_scratch *scratch, md_picture *picture, md_error *error) {
    md_picture input = *picture, output;
    MD_TRY(md_scratch_picture(scratch, input.height, input.width, false, &output, error));
    /* Taking several rows at a time uses whole cache lines on both sides. */
    for (int tile = 0; tile < input.height; tile += TRANSPOSED_AT_ONCE)
        for (int x = 0; x < input.width; x++)
            for (int y = tile; y < MD_MIN(tile + TRANSPOSED_AT_ONCE, input.height); y++)
                memcpy(md_picture_row(&output, md_picture_column(&input, x)) + y * MD_PIXEL_VALUES,
                       md_picture_row(&input, y) + x * MD_PIXEL_VALUES, MD_PIXEL_VALUES);
    *picture = output;
    return MD_OK;
}
