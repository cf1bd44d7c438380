/* Pillow's calls that no step is: they change all four bytes of the `output` picture, in place. Its
 * rows follow one another with no gap, and `input` is the other pixels. */
#include "image/effects/hsv.h"

#include <math.h>

/* Pixels that are worked on at once, so the last may lie in the margin. */
typedef uint32_t run __attribute__((vector_size(32), aligned(1), may_alias));
typedef int32_t levels __attribute__((vector_size(sizeof(run)))); /* one channel of them */
typedef float reals __attribute__((vector_size(sizeof(run))));

enum {
    RUN = sizeof(run),
    BOX_PASSES = 3,
    BOX_BITS = 24,
    LONGEST_REACH = MD_MAX_BLUR_SIGMA + 1,
};

_Static_assert(sizeof(run) <= MD_PIXELS_MARGIN, "a run may begin at the last pixel");
_Static_assert(2 * LONGEST_REACH * UINT8_MAX <= UINT16_MAX, "a box's sum takes half a word");

static size_t size_of(const md_picture *picture) {
    return (size_t)picture->stride * (size_t)picture->height;
}

/* Past 256, a factor takes any difference to black or white, so the values fit integers. */
MD_INLINE void mix(const md_effect *effect) {
    float factor = MD_CLAMP((float)effect->op->amount, -256.0f, 256.0f);
    for (size_t at = 0; at < size_of(&effect->output); at += RUN) {
        run *pixels = (run *)(effect->output.data + at), mixed = {0};
        run others = *(const run *)(effect->input.data + at);
        for (int shift = 0; shift < 32; shift += 8) {
            levels own = (levels)(*pixels >> shift & UINT8_MAX);
            levels change = (levels)(others >> shift & UINT8_MAX) - own;
            reals value = __builtin_convertvector(own, reals) +
                          factor * __builtin_convertvector(change, reals);
            levels level = __builtin_convertvector(value, levels);
            levels is_over = (UINT8_MAX - level) >> 31, is_under = level >> 31; /* as masks */
            mixed |= (run)((level | is_over) & ~is_under & UINT8_MAX) << shift;
        }
        *pixels = mixed;
    }
}

MD_DEFINE_EFFECT(mix)

MD_INLINE void convert_strip(md_word *words, bool to_hsv) {
    md_strip strip;
    md_word colours[MD_STRIP];
    md_strip_from_bytes(&strip, words);
    if (to_hsv)
        md_strip_to_hsv(&strip);
    else
        md_strip_from_hsv(&strip, 0);
    md_strip_to_bytes(&strip, colours);
    for (int i = 0; i < MD_STRIP; i++)
        words[i] = (words[i] & ~0xffffff) | colours[i];
}

MD_INLINE void convert(const md_picture *picture, bool to_hsv) {
    md_word rest[MD_STRIP] = {0};
    size_t left = size_of(picture) % sizeof rest, whole = size_of(picture) - left;
    memcpy(rest, picture->data + whole, left);
    for (size_t at = 0; at <= whole; at += sizeof rest)
        convert_strip(at < whole ? (md_word *)(picture->data + at) : rest, to_hsv);
    memcpy(picture->data + whole, rest, left);
}

MD_INLINE void to_hsv(const md_effect *effect) {
    convert(&effect->output, true);
}

MD_INLINE void from_hsv(const md_effect *effect) {
    convert(&effect->output, false);
}

MD_DEFINE_EFFECT(to_hsv)
MD_DEFINE_EFFECT(from_hsv)

/* An extended box (Gwosdek et al., 2011): the two pixels at its ends have a weight of their own. */
typedef struct box {
    int reach; /* from the centre to an end */
    uint32_t inner, outer;
} box;

/* The one that, applied BOX_PASSES times, has that deviation. Pillow finds it in floats. */
static box box_for(float sigma) {
    float variance = sigma * sigma / BOX_PASSES;
    float whole = (float)floor(((float)sqrt(12.0 * variance + 1) - 1.0) / 2);
    float rest = (2 * whole + 1) * (whole * (whole + 1) - 3 * variance);
    float radius = whole + rest / (6 * (variance - (whole + 1) * (whole + 1)));
    uint32_t one = 1 << BOX_BITS, inner = (uint32_t)((float)one / (radius * 2 + 1));
    return (box){MD_CLAMP((int)radius + 1, 1, LONGEST_REACH), inner,
                 (one - (2 * (uint32_t)radius + 1) * inner) / 2};
}

/* Makes a run, from those at `at` in each of the 2 * reach + 1 `taps`. Two channels' sums share a
 * word, which takes no shuffles. */
MD_INLINE void blur_run(box by, const uint8_t *const *taps, size_t at, uint8_t *to) {
    const uint32_t even = 0x00ff00ff, half = 1 << (BOX_BITS - 1);
    run first = *(const run *)(taps[0] + at), last = *(const run *)(taps[2 * by.reach] + at);
    run ends[2] = {(first & even) + (last & even), (first >> 8 & even) + (last >> 8 & even)};
    run sums[2] = {0}, blurred = {0};
    for (int k = 1; k < 2 * by.reach; k++) {
        run pixels = *(const run *)(taps[k] + at);
        sums[0] += pixels & even;
        sums[1] += pixels >> 8 & even;
    }
    for (int c = 0; c < MD_PIXEL_VALUES; c++) {
        run inner = (sums[c % 2] >> (c / 2 * 16)) & UINT16_MAX;
        run outer = (ends[c % 2] >> (c / 2 * 16)) & UINT16_MAX;
        blurred |= ((inner * by.inner + outer * by.outer + half) >> BOX_BITS) << (c * 8);
    }
    *(run *)to = blurred;
}

/* `line` has room for a row, LONGEST_REACH pixels on each side, and a run. */
MD_INLINE void blur_row(box by, const uint8_t *from, uint8_t *to, size_t size, uint8_t *line) {
    const uint8_t *taps[2 * LONGEST_REACH + 1];
    for (int k = 0; k <= 2 * by.reach; k++)
        taps[k] = line + k * MD_PIXEL_VALUES;
    uint8_t *row = line + by.reach * MD_PIXEL_VALUES;
    for (int pass = 0; pass < BOX_PASSES; pass++, from = to) {
        memcpy(row, from, size);
        for (int k = 0; k < by.reach; k++) {
            memcpy(line + k * MD_PIXEL_VALUES, row, MD_PIXEL_VALUES);
            memcpy(row + size + k * MD_PIXEL_VALUES, row + size - MD_PIXEL_VALUES, MD_PIXEL_VALUES);
        }
        for (size_t at = 0; at < size; at += RUN)
            blur_run(by, taps, at, to + at);
    }
}

MD_INLINE void blur_columns(box by, const md_picture *from, const md_picture *to) {
    const uint8_t *taps[2 * LONGEST_REACH + 1];
    for (int y = 0; y < from->height; y++) {
        for (int k = 0; k <= 2 * by.reach; k++)
            taps[k] = md_picture_row(from, MD_CLAMP(y + k - by.reach, 0, from->height - 1));
        for (size_t at = 0; at < (size_t)from->stride; at += RUN)
            blur_run(by, taps, at, md_picture_row(to, y) + at);
    }
}

/* Each pass goes to the other picture, from the top: a row's last run spoils the next row. */
MD_INLINE void box_blur(const md_effect *effect) {
    const md_picture *pictures[] = {&effect->input, &effect->output};
    box by = box_for((float)effect->op->amount);
    for (int y = 0; y < effect->output.height; y++)
        blur_row(by, md_picture_row(&effect->output, y), md_picture_row(&effect->input, y),
                 (size_t)effect->output.stride, effect->workspace);
    for (int pass = 0; pass < BOX_PASSES; pass++)
        blur_columns(by, pictures[pass % 2], pictures[1 - pass % 2]);
}

MD_DEFINE_EFFECT(box_blur)

static md_status check_other(const md_array *pixels, const md_array *other, md_error *error) {
    if (!other || other->data == pixels->data ||
        memcmp(other->shape, pixels->shape, 3 * sizeof *other->shape) != 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "this edit needs other pixels of the same shape");
    return md_picture_check_pixels(other, error);
}

md_status md_pixels_edit(md_edit edit, const md_array *pixels, const md_array *other, double amount,
                         md_error *error) {
    static md_effect_fn *(*const functions[])(md_cpu_flags) = {
        [MD_EDIT_BLEND] = md_mix_for,
        [MD_EDIT_BLUR] = md_box_blur_for,
        [MD_EDIT_TO_HSV] = md_to_hsv_for,
        [MD_EDIT_FROM_HSV] = md_from_hsv_for,
    };
    md_cpu_flags cpu;
    MD_TRY(md_cpu_flags_get(&cpu, error));
    MD_TRY(md_picture_check_pixels(pixels, error));
    double most = edit == MD_EDIT_BLUR ? MD_MAX_BLUR_SIGMA : MD_MAX_AMOUNT;
    if ((size_t)edit >= MD_COUNT_OF(functions) || !(fabs(amount) <= most))
        return md_fail(error, MD_ERROR_ARGUMENT, "an unknown edit, or an amount over its limit");
    md_effect effect = {&(md_op){.amount = amount}, .output = md_picture_of(pixels)};
    if (edit <= MD_EDIT_BLUR) {
        MD_TRY(check_other(pixels, other, error));
        effect.input = md_picture_of(other);
    }
    MD_SCOPED_BUFFER *line = NULL;
    if (edit == MD_EDIT_BLUR) {
        size_t size = (size_t)effect.output.stride + 2 * LONGEST_REACH * MD_PIXEL_VALUES + RUN;
        MD_TRY(md_scratch_reserve(&line, size, error));
        effect.workspace = memset(line->data, 0, size);
    }
    functions[edit](cpu)(&effect);
    return MD_OK;
}
