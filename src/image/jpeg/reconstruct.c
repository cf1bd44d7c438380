#include "image/jpeg/reconstruct.h"

#include "base/numbers.h"

static bool make_quantiser(md_reconstructor *recon, int component, const uint16_t *steps) {
    if (memcmp(recon->steps[component], steps, sizeof recon->steps[component]) == 0)
        return true;
    md_quantiser made;
    for (int i = 0; i < MD_BLOCK_SIZE; i++) {
        if (steps[i] > INT16_MAX)
            return false;
        int index = md_block_index(i / MD_BLOCK_SIDE, i % MD_BLOCK_SIDE);
        made.steps[index] = (int16_t)steps[i];
        made.limits[index] = (int16_t)(steps[i] ? INT16_MAX / steps[i] : 0);
    }
    recon->quantisers[component] = made;
    memcpy(recon->steps[component], steps, sizeof recon->steps[component]);
    return true;
}

bool md_reconstruct_begin(md_reconstructor *recon, md_mcu_rows *planes) {
    recon->planes = planes;
    recon->row = recon->column = 0;
    for (int c = 0; c < planes->frame->component_count; c++)
        if (!make_quantiser(recon, c, planes->frame->components[c].steps))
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

static bool restore_dc(md_reconstructor *recon, int16_t *blocks, size_t mcu_count) {
    const md_frame *frame = recon->planes->frame;
    int lumas = frame->luma_blocks[MD_X] * frame->luma_blocks[MD_Y];
    size_t mcu_size = (size_t)md_frame_mcu_blocks(frame) * MD_BLOCK_SIZE;
    bool is_regular = sum_dc(&recon->dc[0], blocks, lumas, mcu_size, mcu_count);
    for (int c = 1; c < frame->component_count; c++)
        is_regular &=
            sum_dc(&recon->dc[c], blocks + (lumas + c - 1) * MD_BLOCK_SIZE, 1, mcu_size, mcu_count);
    return is_regular;
}

/* Transforms those of the next MCUs, all in one row, that the planes hold. */
static bool transform(const md_reconstructor *recon, const int16_t *blocks, int mcu_count) {
    const md_mcu_rows *planes = recon->planes;
    const md_frame *frame = planes->frame;
    md_span held = planes->mcus[MD_X];
    int start = MD_MAX(recon->column, held.start);
    int end = MD_MIN(recon->column + mcu_count, held.start + held.size);
    int mcu_blocks = md_frame_mcu_blocks(frame);
    for (int block = 0; start < end && block < mcu_blocks; block++) {
        int c = md_frame_component_of(frame, block), within = c ? 0 : block;
        int across = c ? 1 : frame->luma_blocks[MD_X], down = c ? 1 : frame->luma_blocks[MD_Y];
        int x = (start - held.start) * across + within % 2, y = recon->row * down + within / 2;
        md_block_run run = {
            .blocks = blocks + ((start - recon->column) * mcu_blocks + block) * MD_BLOCK_SIZE,
            .samples = md_mcu_rows_samples(planes, c, y * MD_BLOCK_SIDE) + x * MD_BLOCK_SIDE,
            .count = (size_t)(end - start),
            .block_step = (size_t)mcu_blocks * MD_BLOCK_SIZE,
            .sample_step = (size_t)across * MD_BLOCK_SIDE,
            .stride = planes->stride,
        };
        if (!planes->kernels->idct(&run, &recon->quantisers[c]))
            return false;
    }
    return true;
}

bool md_reconstruct_mcus(md_reconstructor *recon, int16_t *blocks, size_t mcu_count) {
    const md_frame *frame = recon->planes->frame;
    const md_span rows = recon->planes->mcus[MD_Y];
    int columns = md_frame_mcus(frame, MD_X, frame->size[MD_X]);
    int next = recon->row * columns + recon->column;
    if (next == 0 || (frame->restart_interval && next % frame->restart_interval == 0))
        memset(recon->dc, 0, sizeof recon->dc);
    while (mcu_count) {
        int count = (int)MD_MIN(mcu_count, (size_t)(columns - recon->column));
        bool is_held = recon->row >= rows.start && recon->row < rows.start + rows.size;
        if (!restore_dc(recon, blocks, (size_t)count) ||
            (is_held && !transform(recon, blocks, count)))
            return false;
        blocks += count * md_frame_mcu_blocks(frame) * MD_BLOCK_SIZE;
        mcu_count -= (size_t)count;
        recon->column += count;
        if (recon->column < columns)
            break;
        if (is_held)
            md_mcu_rows_finish(recon->planes, recon->row);
        recon->row++;
        recon->column = 0;
    }
    return true;
}
