#include "image/resample.h"

#include "image/taps.h"

#include <string.h>

static void resample_floats_across(const md_picture *input, const md_taps *taps,
                                   const md_picture *output) {
    for (int y = 0; y < output->height; y++) {
        const float *row = (const float *)md_picture_row(input, y);
        float *to = (float *)md_picture_row(output, y);
        for (int x = 0; x < output->width; x++, to += MD_PIXEL_VALUES) {
            const float *from = row + taps->starts[x] * MD_PIXEL_VALUES;
            const md_weight *weights = md_taps_weights(taps, x);
            float sums[MD_PIXEL_VALUES] = {0};
            for (int k = 0; k < taps->width; k++, from += MD_PIXEL_VALUES)
                for (int c = 0; c < MD_PIXEL_VALUES; c++)
                    sums[c] += from[c] * weights[k].real;
            memcpy(to, sums, sizeof sums);
        }
    }
}

static void resample_floats_down(const md_picture *input, const md_taps *taps,
                                 const md_picture *output) {
    int count = output->width * MD_PIXEL_VALUES;
    for (int y = 0; y < output->height; y++) {
        float *to = (float *)md_picture_row(output, y);
        memset(to, 0, count * sizeof *to);
        for (int k = 0; k < taps->width; k++) {
            const float *from = (const float *)md_taps_row(taps, input, y, k);
            float weight = md_taps_weights(taps, y)[k].real;
            for (int i = 0; i < count; i++)
                to[i] += from[i] * weight;
        }
    }
}

static md_status resample_along(const md_op *op, int along, const md_kernels *kernels,
                                md_scratch *scratch, md_picture *picture, md_error *error) {
    const md_axis *axis = &op->axes[along];
    if (axis->input == axis->output)
        return MD_OK;
    md_picture input = *picture;
    bool across = along == MD_X;
    md_taps taps;
    MD_TRY(md_taps_make(op->stage, axis, across && input.mirrored, input.is_float, scratch, &taps,
                        error));
    MD_TRY(md_scratch_picture(scratch, across ? axis->wanted.size : input.width,
                              across ? input.height : axis->wanted.size, input.is_float, picture,
                              error));
    picture->mirrored = input.mirrored && !across;
    if (input.is_float) {
        (across ? resample_floats_across : resample_floats_down)(&input, &taps, picture);
    } else {
        kernels->pack_weights(&taps);
        (across ? kernels->resample_across : kernels->resample_down)(&input, &taps, picture);
    }
    return MD_OK;
}

/* Bytes are rounded between the passes, so their order shows in the result. torch always goes
 * across first. Pillow 13 goes down first where that drops over twice as many rows as columns. */
static int first_axis(const md_op *op) {
    int columns = op->axes[MD_X].input - op->axes[MD_X].output;
    int rows = op->axes[MD_Y].input - op->axes[MD_Y].output;
    return !op->stage->is_tensor && rows > 0 && rows > 2 * columns ? MD_Y : MD_X;
}

md_status md_resample(const md_op *op, const md_kernels *kernels, md_scratch *scratch,
                      md_picture *picture, md_error *error) {
    int first = first_axis(op);
    MD_TRY(resample_along(op, first, kernels, scratch, picture, error));
    return resample_along(op, !first, kernels, scratch, picture, error);
}
