/* The weights are found in the order of the references' arithmetic: one that is rounded the other
 * way moves every tie between two levels. */
#include "image/resample.h"

#include <math.h>

#define ANTIALIASED_CUBIC (-0.5) /* the parameter of Keys' kernel */
#define PLAIN_CUBIC (-0.75)
#define LANCZOS_LOBES 3

typedef struct filter {
    int input;
    md_interpolation kind;
    bool antialias;
    bool is_single; /* torch places the taps of a float image in single precision */
    double scale, support, narrowing;
} filter;

bool md_resample_is_float(const md_typed_step *stage) {
    return stage->type != MD_TYPE_UINT8 || (stage->is_tensor && stage->step.v1);
}

static inline double rounded(const filter *by, double value) {
    return by->is_single ? (float)value : value;
}

static filter filter_for(const md_typed_step *stage, const md_axis *axis) {
    static const double supports[] = {
        [MD_INTERPOLATION_BILINEAR] = 1,
        [MD_INTERPOLATION_BICUBIC] = 2,
        [MD_INTERPOLATION_LANCZOS] = LANCZOS_LOBES,
        [MD_INTERPOLATION_BOX] = 0.5,
        [MD_INTERPOLATION_HAMMING] = 1,
    };
    filter by = {
        .input = axis->input,
        .kind = stage->step.interpolation,
        .antialias = !stage->is_tensor || !stage->step.no_antialias,
        .is_single = md_resample_is_float(stage),
    };
    by.scale = rounded(&by, (double)axis->input / axis->output);
    double stretch = by.antialias ? MD_MAX(by.scale, 1) : 1;
    by.support = supports[by.kind] * stretch;
    by.narrowing = rounded(&by, 1 / stretch);
    return by;
}

static inline double center_of(const filter *by, int output) {
    return rounded(by, (output + 0.5) * by->scale);
}

/* The input pixels under one output pixel. Both its ends rise with `output`. */
static inline md_span window_of(const filter *by, int output) {
    double center = center_of(by, output);
    int start = (int)(center - by->support + 0.5), end = (int)(center + by->support + 0.5);
    start = MD_MAX(start, 0);
    return (md_span){start, MD_MIN(end, by->input) - start};
}

static double sinc(double x) {
    return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI);
}

static double pillows_kernel(md_interpolation kind, double distance) {
    double x = fabs(distance);
    if (kind == MD_INTERPOLATION_BOX)
        return distance > -0.5 && distance <= 0.5;
    if (kind == MD_INTERPOLATION_LANCZOS)
        return distance >= -LANCZOS_LOBES && distance < LANCZOS_LOBES
                   ? sinc(distance) * sinc(distance / LANCZOS_LOBES)
                   : 0;
    /* Hamming's two constants are in single precision. */
    return x == 0 ? 1 : x < 1 ? sinc(x) * (0.54f + 0.46f * cos(x * M_PI)) : 0;
}

static inline double kernel(const filter *by, double distance) {
    double x = fabs(distance), a = by->antialias ? ANTIALIASED_CUBIC : PLAIN_CUBIC;
    if (by->kind == MD_INTERPOLATION_BILINEAR)
        return MD_MAX(1 - x, 0);
    if (by->kind != MD_INTERPOLATION_BICUBIC)
        return pillows_kernel(by->kind, distance);
    if (x < 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/* Without antialiasing, taps that fall outside the image go to its edge pixels. */
static void weigh_plain(const filter *by, int output, md_span window, double *weights) {
    double position = center_of(by, output) - 0.5;
    int nearest_below = (int)floor(position), reach = (int)by->support;
    memset(weights, 0, window.size * sizeof *weights);
    for (int input = nearest_below - reach + 1; input <= nearest_below + reach; input++)
        weights[MD_CLAMP(input - window.start, 0, window.size - 1)] += kernel(by, input - position);
}

/* With it, they are dropped, and the others are scaled to add up to 1. */
static inline void weigh(const filter *by, int output, md_span window, double *weights) {
    if (!by->antialias) {
        weigh_plain(by, output, window, weights);
        return;
    }
    double center = center_of(by, output), total = 0;
    for (int i = 0; i < window.size; i++) {
        weights[i] = kernel(by, (window.start + i - center + 0.5) * by->narrowing);
        total += weights[i];
    }
    for (int i = 0; total != 0 && i < window.size; i++)
        weights[i] /= total;
}

md_span md_resample_source(const md_typed_step *stage, const md_axis *axis) {
    if (axis->input == axis->output)
        return axis->wanted;
    filter by = filter_for(stage, axis);
    md_span first = window_of(&by, axis->wanted.start);
    md_span last = window_of(&by, axis->wanted.start + axis->wanted.size - 1);
    return (md_span){first.start, last.start + last.size - first.start};
}

/* torch gives 8-bit images as many fraction bits as let the axis's largest weight fit an int16. */
static int torch_weight_bits(const filter *by, int outputs, double *weights) {
    double largest = 0;
    for (int output = 0; output < outputs; output++) {
        md_span window = window_of(by, output);
        weigh(by, output, window, weights);
        for (int i = 0; i < window.size; i++)
            largest = MD_MAX(largest, weights[i]);
    }
    int bits = 0;
    while (bits < MD_WEIGHT_BITS && (int)(0.5 + largest * (2 << bits)) <= INT16_MAX)
        bits++;
    return bits;
}

static int widest_window(const filter *by, md_span outputs) {
    int widest = 0;
    for (int i = 0; i < outputs.size; i++) {
        int size = window_of(by, outputs.start + i).size;
        widest = MD_MAX(widest, size);
    }
    return widest;
}

/* Makes the taps from `axis->source`, which lies back to front if `reversed`, to `axis->wanted`.
 * The weights are floats if `is_float`. They last until `tables` is used again. */
static md_status make_taps(const md_typed_step *stage, const md_axis *axis, bool reversed,
                           bool is_float, md_buffer **tables, md_taps *taps, md_error *error) {
    const filter by = filter_for(stage, axis);
    int width = widest_window(&by, axis->wanted);
    width = is_float ? width : (int)md_divide_up(width, MD_TAP_GROUP) * MD_TAP_GROUP;
    size_t count = (size_t)md_divide_up(axis->wanted.size, MD_TAP_GROUP) * MD_TAP_GROUP;
    size_t taps_size = count * (width + 1) * sizeof(int32_t);
    size_t exact_size = ((size_t)(2 * by.support) + 2) * sizeof(double);
    MD_TRY(md_scratch_reserve(tables, taps_size + exact_size, error));
    memset((*tables)->data, 0, taps_size);
    md_weight *weights = (md_weight *)(*tables)->data;
    int32_t *starts = (int32_t *)(weights + count * width);
    double *exact = (double *)(starts + count);
    *taps = (md_taps){.count = (int)count, .width = width, .starts = starts, .weights = weights};

    bool is_torch = stage->is_tensor && !is_float;
    int bits = is_torch ? torch_weight_bits(&by, axis->output, exact) : MD_WEIGHT_BITS;
    double one = 1 << bits;
    int32_t widening = 1 << (MD_WEIGHT_BITS - bits);
    int last_start = MD_MAX(axis->source.size - width, 0);
    for (int i = 0; i < axis->wanted.size; i++, weights += width) {
        md_span window = window_of(&by, axis->wanted.start + i);
        weigh(&by, axis->wanted.start + i, window, exact);
        int start = window.start - axis->source.start;
        start = reversed ? axis->source.size - start - window.size : start;
        starts[i] = MD_MIN(start, last_start);
        md_weight *to = weights + (start - starts[i]);
        for (int k = 0; k < window.size; k++) {
            double weight = exact[reversed ? window.size - 1 - k : k];
            if (is_float)
                to[k].real = (float)weight;
            else
                to[k].fixed = (int32_t)(weight * one + copysign(0.5, weight)) * widening;
        }
    }
    return MD_OK;
}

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
    MD_TRY(make_taps(op->stage, axis, across && input.mirrored, input.is_float, &scratch->tables,
                     &taps, error));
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
    bool may_choose = !op->stage->is_tensor && !op->stage->step.across_first;
    return may_choose && rows > 0 && rows > 2 * columns ? MD_Y : MD_X;
}

md_status md_resample_prepare_across(const md_op *op, const md_kernels *kernels, md_buffer **tables,
                                     md_across_pass *pass, md_error *error) {
    const md_axis *axis = &op->axes[MD_X];
    if (md_resample_is_float(op->stage) || first_axis(op) != MD_X || axis->input == axis->output)
        return MD_OK;
    MD_TRY(make_taps(op->stage, axis, false, false, tables, &pass->taps, error));
    kernels->pack_weights(&pass->taps);
    pass->resample = kernels->resample_across;
    pass->width = axis->wanted.size;
    return MD_OK;
}

md_status md_resample(const md_op *op, const md_kernels *kernels, md_scratch *scratch,
                      md_picture *picture, md_error *error) {
    int first = first_axis(op);
    MD_TRY(resample_along(op, first, kernels, scratch, picture, error));
    return resample_along(op, !first, kernels, scratch, picture, error);
}
