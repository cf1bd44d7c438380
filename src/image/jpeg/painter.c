#include "image/jpeg/painter.h"

#include "base/numbers.h"

static bool make_quantiser(md_painter *painter, int component, const uint16_t *steps) {
    if (memcmp(painter->steps[component], steps, sizeof painter->steps[component]) == 0)
        return true;
    md_quantiser made;
    for (int i = 0; i < MD_BLOCK_SIZE; i++) {
        if (steps[i] > INT16_MAX)
            return false;
        int place = md_block_place(i / MD_BLOCK_SIDE, i % MD_BLOCK_SIDE);
        made.steps[place] = (int16_t)steps[i];
        made.limits[place] = (int16_t)(steps[i] ? INT16_MAX / steps[i] : 0);
    }
    painter->quantisers[component] = made;
    memcpy(painter->steps[component], steps, sizeof painter->steps[component]);
    return true;
}

bool md_painter_begin(md_painter *painter, md_band *band) {
    painter->band = band;
    painter->row = painter->column = 0;
    for (int c = 0; c < band->frame->component_count; c++)
        if (!make_quantiser(painter, c, band->frame->components[c].steps))
            return false;
    return true;
}

/* Turns a component's tagged differences into DC coefficients (F.2.1.3.1). It has `blocks_each`
 * blocks in each MCU, from `blocks`. This is all the work that a block outside the region gets. */
static inline bool sum_dc(int32_t *sum, int16_t *blocks, int blocks_each, size_t mcu_size,
                          size_t mcu_count) {
    uint32_t dc = (uint32_t)*sum, stray_bits = 0;
    for (size_t i = 0; i < mcu_count; i++) {
        for (int block = 0; block < blocks_each; block++) {
            int16_t *first = blocks + i * mcu_size + block * MD_BLOCK_SIZE;
            uint32_t difference = (uint32_t)(*first - MD_DC_TAG);
            dc += difference;
            stray_bits |= (difference + (1 << MD_DC_BITS)) >> (MD_DC_BITS + 1);
            stray_bits |= (dc + (1 << 15)) >> 16;
            *first = (int16_t)dc;
        }
    }
    *sum = (int32_t)dc;
    return !stray_bits;
}

static bool restore_dc(md_painter *painter, int16_t *blocks, size_t mcu_count) {
    const md_frame *frame = painter->band->frame;
    int lumas = frame->luma_blocks[MD_X] * frame->luma_blocks[MD_Y];
    size_t mcu_size = (size_t)md_frame_mcu_blocks(frame) * MD_BLOCK_SIZE;
    bool is_regular = sum_dc(&painter->dc[0], blocks, lumas, mcu_size, mcu_count);
    for (int c = 1; c < frame->component_count; c++)
        is_regular &= sum_dc(&painter->dc[c], blocks + (lumas + c - 1) * MD_BLOCK_SIZE, 1, mcu_size,
                             mcu_count);
    return is_regular;
}

/* Transforms those of the next MCUs, all in one row, that the band holds. */
static bool transform(const md_painter *painter, const int16_t *blocks, int mcu_count) {
    const md_band *band = painter->band;
    const md_frame *frame = band->frame;
    md_span held = band->mcus[MD_X];
    int start = MD_MAX(painter->column, held.start);
    int end = MD_MIN(painter->column + mcu_count, held.start + held.size);
    int mcu_blocks = md_frame_mcu_blocks(frame);
    for (int block = 0; start < end && block < mcu_blocks; block++) {
        int c = md_frame_component_of(frame, block), within = c ? 0 : block;
        int across = c ? 1 : frame->luma_blocks[MD_X], down = c ? 1 : frame->luma_blocks[MD_Y];
        int x = (start - held.start) * across + within % 2, y = painter->row * down + within / 2;
        md_block_run run = {
            .blocks = blocks + ((start - painter->column) * mcu_blocks + block) * MD_BLOCK_SIZE,
            .samples = md_band_samples(band, c, y * MD_BLOCK_SIDE) + x * MD_BLOCK_SIDE,
            .count = (size_t)(end - start),
            .block_step = (size_t)mcu_blocks * MD_BLOCK_SIZE,
            .sample_step = (size_t)across * MD_BLOCK_SIDE,
            .stride = band->stride,
        };
        if (!band->kernels->idct(&run, &painter->quantisers[c]))
            return false;
    }
    return true;
}

bool md_painter_take(md_painter *painter, int16_t *blocks, size_t mcu_count) {
    const md_frame *frame = painter->band->frame;
    const md_span rows = painter->band->mcus[MD_Y];
    int columns = md_frame_mcus(frame, MD_X, frame->size[MD_X]);
    int next = painter->row * columns + painter->column;
    if (next == 0 || (frame->restart_interval && next % frame->restart_interval == 0))
        memset(painter->dc, 0, sizeof painter->dc);
    while (mcu_count) {
        int count = (int)MD_MIN(mcu_count, (size_t)(columns - painter->column));
        bool is_held = painter->row >= rows.start && painter->row < rows.start + rows.size;
        if (!restore_dc(painter, blocks, (size_t)count) ||
            (is_held && !transform(painter, blocks, count)))
            return false;
        blocks += count * md_frame_mcu_blocks(frame) * MD_BLOCK_SIZE;
        mcu_count -= (size_t)count;
        painter->column += count;
        if (painter->column < columns)
            break;
        if (is_held)
            md_band_finish_row(painter->band, painter->row);
        painter->row++;
        painter->column = 0;
    }
    return true;
}
