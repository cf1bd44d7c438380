/* Filling a rectangle with one colour, or with noise. */
#include "base/numbers.h"
#include "base/random.h"
#include "base/type.h"
#include "image/effects/effects.h"

#include <math.h>

/* Standard normal values for one pixel, by Box and Muller's method. They depend on its position
 * alone, so that a later crop changes none. */
static void draw_noise(uint64_t key, int x, int y, float values[MD_PIXEL_VALUES]) {
    const int fraction_bits = 24;
    md_random random = {.key = md_key_derive(key, (uint64_t)y * MD_MAX_SIDE + x)};
    for (int c = 0; c < MD_PIXEL_VALUES; c += 2) {
        uint64_t bits = md_random_bits(&random);
        float share = (float)((bits >> (64 - fraction_bits)) + 1) * 0x1p-24f;
        float angle = (float)(bits & ((1 << fraction_bits) - 1)) * (float)(2 * M_PI * 0x1p-24);
        float radius = sqrtf(-2 * logf(share));
        values[c] = radius * cosf(angle);
        values[c + 1] = radius * sinf(angle);
    }
}

static uint32_t final_bits(const md_op *op, size_t stage_count, const md_canvas *canvas,
                           int channel, float value) {
    md_type type = op->stage->type;
    /* As in torch, negative noise wraps around in a byte. */
    value = type == MD_TYPE_UINT8 ? (float)(uint8_t)(int)value : md_element_round(value, type);
    return md_element_bits(md_element_convert(op->stage, stage_count, channel, value),
                           canvas->type);
}

/* The erased pixels that are wanted. */
static md_span overlap(const md_axis *axis) {
    int start = MD_MAX(axis->erased.start, axis->wanted.start);
    int end =
        MD_MIN(axis->erased.start + axis->erased.size, axis->wanted.start + axis->wanted.size);
    return (md_span){start, end - start};
}

void md_erase(const md_op *op, size_t stage_count, const md_canvas *canvas) {
    const md_canvas on = *canvas; /* a copy, which no store can alias */
    const md_axis *across = &op->axes[MD_X], *down = &op->axes[MD_Y];
    md_span columns = overlap(across), rows = overlap(down);
    bool is_noise = op->stage->step.no_fill;
    ptrdiff_t size = (ptrdiff_t)md_type_size(on.type);
    uint32_t bits[MD_CHANNELS] = {0};
    for (int c = 0; c < on.channels; c++)
        bits[c] = final_bits(op, stage_count, &on, c, md_element_of_fill(op->stage, c));
    for (int y = rows.start; y < rows.start + rows.size; y++) {
        for (int x = columns.start; x < columns.start + columns.size; x++) {
            ptrdiff_t index =
                (y - down->wanted.start) * on.row_step + (x - across->wanted.start) * on.pixel_step;
            float noise[MD_PIXEL_VALUES];
            if (is_noise)
                draw_noise(op->noise_key, x, y, noise);
            for (int c = 0; c < on.channels; c++)
                md_element_store(
                    (uint8_t *)on.data + index * size, (size_t)(c * on.channel_step), (size_t)size,
                    is_noise ? final_bits(op, stage_count, &on, c, noise[c]) : bits[c]);
        }
    }
}
