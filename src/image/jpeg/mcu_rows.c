#include "image/jpeg/mcu_rows.h"

#include "base/numbers.h"

enum {
    PLANE_ROWS = 4 * MD_BLOCK_SIDE,
    /* After the planes come a row for each chroma at full width, which grey leaves neutral. */
    WIDE_CHROMA = MD_CHANNELS * PLANE_ROWS,
    ALL_ROWS = WIDE_CHROMA + 2,
    MOST_FINISHED = 2 * MD_BLOCK_SIDE + 1, /* rows at a time */
};

/* Where chroma is halved, a pixel also depends on that of its neighbours. */
static md_span mcus_under(const md_frame *frame, int axis, md_span pixels) {
    pixels = md_span_widen(pixels, frame->luma_blocks[axis] - 1, frame->size[axis]);
    int start = pixels.start / (frame->luma_blocks[axis] * MD_BLOCK_SIDE);
    return (md_span){start, md_frame_mcus(frame, axis, pixels.start + pixels.size) - start};
}

/* There are spare bytes on both sides of each row. */
static uint8_t *row_at(const md_mcu_rows *planes, int row) {
    return planes->memory->data + MD_ROW_STEP + (size_t)row * planes->stride;
}

md_status md_mcu_rows_begin(md_mcu_rows *planes, const md_jpeg_kernels *kernels,
                            const md_frame *frame, const md_span region[MD_AXES],
                            const md_across_pass *across, md_scratch *scratch, md_picture *picture,
                            md_error *error) {
    int odd = region[MD_X].start % frame->luma_blocks[MD_X]; /* upsampling makes pairs */
    *planes = (md_mcu_rows){
        .kernels = kernels,
        .frame = frame,
        .mcus = {mcus_under(frame, MD_X, region[MD_X]), mcus_under(frame, MD_Y, region[MD_Y])},
        .memory = planes->memory,
        .columns = {region[MD_X].start - odd, region[MD_X].size + odd},
        .rows = region[MD_Y],
        .next_row = region[MD_Y].start,
        .across = across,
        .odd_column = odd,
    };
    int width = planes->mcus[MD_X].size * frame->luma_blocks[MD_X] * MD_BLOCK_SIDE;
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    planes->stride = (size_t)((md_divide_up(width, MD_ROW_STEP) + 1) | 1) * MD_ROW_STEP;
    MD_TRY(md_scratch_reserve(&planes->memory, MD_ROW_STEP + ALL_ROWS * planes->stride, error));
    if (frame->component_count == 1)
        memset(row_at(planes, WIDE_CHROMA), MD_MID_LEVEL, 2 * planes->stride);
    MD_TRY(md_scratch_picture(scratch, planes->columns.size,
                              across->resample ? MOST_FINISHED : planes->rows.size, false,
                              &planes->picture, error));
    *picture = planes->picture;
    md_picture_keep_columns(picture, odd, region[MD_X].size);
    if (across->resample)
        MD_TRY(
            md_scratch_picture(scratch, across->width, planes->rows.size, false, picture, error));
    planes->result = *picture;
    return MD_OK;
}

uint8_t *md_mcu_rows_samples(const md_mcu_rows *planes, int component, int row) {
    unsigned ring = 2 * MD_BLOCK_SIDE * (component ? 1 : planes->frame->luma_blocks[MD_Y]);
    return row_at(planes, component * PLANE_ROWS + (int)((unsigned)row & (ring - 1)));
}

/* Beyond the image's sides, upsampling sees the outermost chroma again. */
static void extend_chroma(const md_mcu_rows *planes, int mcu_row) {
    md_span mcus = planes->mcus[MD_X];
    int width = (planes->frame->size[MD_X] + 1) / 2 - mcus.start * MD_BLOCK_SIDE;
    width = MD_MIN(width, mcus.size * MD_BLOCK_SIDE);
    for (int c = 1; c < MD_CHANNELS; c++) {
        uint8_t *row = md_mcu_rows_samples(planes, c, mcu_row * MD_BLOCK_SIDE);
        for (int i = 0; i < MD_BLOCK_SIDE; i++, row += planes->stride) {
            row[-1] = row[0];
            row[width] = row[width - 1];
        }
    }
}

/* libjpeg's "fancy" upsampling, which rounds differently for 4:2:2 and 4:2:0. */
static md_chroma_rows chroma_for(const md_mcu_rows *planes, int component, int y, int x) {
    if (planes->frame->luma_blocks[MD_Y] == 1) {
        const uint8_t *row = md_mcu_rows_samples(planes, component, y) + x / 2;
        return (md_chroma_rows){row, row, .even_bias = 4, .odd_bias = 8};
    }
    int far = MD_CLAMP(y % 2 ? y / 2 + 1 : y / 2 - 1, 0, (planes->frame->size[MD_Y] - 1) / 2);
    return (md_chroma_rows){md_mcu_rows_samples(planes, component, y / 2) + x / 2,
                            md_mcu_rows_samples(planes, component, far) + x / 2, .even_bias = 8,
                            .odd_bias = 7};
}

static void make_row(const md_mcu_rows *planes, int y, uint8_t *to) {
    const md_frame *frame = planes->frame;
    int x =
        planes->columns.start - planes->mcus[MD_X].start * frame->luma_blocks[MD_X] * MD_BLOCK_SIDE;
    const uint8_t *ycc[MD_CHANNELS] = {md_mcu_rows_samples(planes, 0, y) + x};
    for (int c = 1; c < MD_CHANNELS; c++) {
        uint8_t *wide = row_at(planes, WIDE_CHROMA + c - 1);
        ycc[c] = wide;
        if (frame->luma_blocks[MD_X] == 2) {
            md_chroma_rows rows = chroma_for(planes, c, y, x);
            planes->kernels->upsample(&rows, planes->columns.size, wide);
        } else if (frame->component_count > 1) {
            ycc[c] = md_mcu_rows_samples(planes, c, y) + x;
        }
    }
    planes->kernels->convert(ycc, planes->columns.size, to);
}

void md_mcu_rows_finish(md_mcu_rows *planes, int mcu_row) {
    const md_frame *frame = planes->frame;
    if (frame->luma_blocks[MD_X] == 2)
        extend_chroma(planes, mcu_row);
    int end = (mcu_row + 1) * frame->luma_blocks[MD_Y] * MD_BLOCK_SIDE;
    if (frame->luma_blocks[MD_Y] == 2 && end < frame->size[MD_Y])
        end--; /* that row waits for the chroma below it */
    end = MD_MIN(end, planes->rows.start + planes->rows.size);
    md_span made = {planes->next_row - planes->rows.start, end - planes->next_row};
    const md_across_pass *across = planes->across;
    for (int y = across->resample ? 0 : made.start; planes->next_row < end; y++)
        make_row(planes, planes->next_row++, md_picture_row(&planes->picture, y));
    if (!across->resample || made.size <= 0)
        return;
    md_picture from = planes->picture, to = planes->result;
    md_picture_keep(&from, (md_span){planes->odd_column, from.width - planes->odd_column},
                    (md_span){0, made.size});
    md_picture_keep(&to, (md_span){0, to.width}, made);
    across->resample(&from, &across->taps, &to);
}
