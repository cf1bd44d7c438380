/* The effects that mix a pixel with its neighbours: Gaussian blur and sharpness. Values on opposite
 * sides are added to each other first, so a flipped picture gives the flipped result. */
#include "image/effects/blend.h"

#include <math.h>
#include <stdlib.h>

/* A weight below this share of the centre's changes a sum by less than a float's rounding does. */
#define NEGLIGIBLE_WEIGHT 0x1p-25

typedef struct kernel {
    float *weights; /* from the centre outwards */
    int radius;
} kernel;

/* A blur's memory. Rows are blurred across into a ring, and from there down. */
typedef struct workspace {
    md_strip *ring;           /* 2 * radius + 1 rows of strips */
    const md_strip **rows;    /* those of the ring around the current one, top to bottom */
    float *line[MD_CHANNELS]; /* a row of the input, with reflected ends */
    kernel across, down;
    size_t strips; /* in a row */
} workspace;

/* `weights` has room for the whole `radius`, of which the kernel may need less. */
static kernel weigh(float *weights, int radius, double sigma) {
    double total = weights[0] = 1;
    for (int k = 1; k <= radius; k++) {
        double weight = exp(-0.5 * (k / sigma) * (k / sigma));
        if (weight < NEGLIGIBLE_WEIGHT) {
            radius = k - 1;
            break;
        }
        weights[k] = (float)weight;
        total += 2 * weight;
    }
    for (int k = 0; k <= radius; k++)
        weights[k] = (float)(weights[k] / total);
    return (kernel){weights, radius};
}

/* `memory` holds the ring, its rows' addresses, the workspace, the lines and the weights. */
md_status md_blur_prepare(md_effect *effect, md_buffer **memory, md_error *error) {
    int across = effect->op->axes[MD_X].reach, down = effect->op->axes[MD_Y].reach;
    size_t rows = 2 * (size_t)down + 1;
    size_t strips = (size_t)md_divide_up(effect->input.width, MD_STRIP);
    size_t line = strips * MD_STRIP + 2 * (size_t)across;
    size_t size = rows * (strips * sizeof(md_strip) + sizeof(const md_strip *)) +
                  sizeof(workspace) + (MD_CHANNELS * line + across + down + 2) * sizeof(float);
    MD_TRY(md_scratch_reserve(memory, size, error));
    md_strip *ring = (md_strip *)(*memory)->data;
    const md_strip **window = (const md_strip **)(ring + rows * strips);
    workspace *space = effect->workspace = window + rows;
    float *next = memset(space + 1, 0, MD_CHANNELS * line * sizeof *next);
    *space = (workspace){ring, window, .strips = strips};
    for (int c = 0; c < MD_CHANNELS; c++, next += line)
        space->line[c] = next + across;
    space->across = weigh(next, across, effect->op->amount);
    space->down = weigh(next + across + 1, down, effect->op->amount);
    return MD_OK;
}

MD_INLINE void blur_across(const md_picture *input, int y, const workspace *space, md_strip *row) {
    const kernel by = space->across;
    for (int x = 0; x < input->width; x += MD_STRIP) {
        md_strip strip;
        md_strip_load(&strip, input, x, y);
        for (int c = 0; c < MD_CHANNELS; c++)
            for (int i = 0; i < MD_STRIP; i++)
                space->line[c][x + i] = strip.values[c][i];
    }
    for (int c = 0; c < MD_CHANNELS; c++) {
        float *first = space->line[c], *last = first + input->width - 1;
        for (int k = 1; k <= by.radius; k++) {
            first[-k] = first[k];
            last[k] = last[-k];
        }
    }
    for (int x = 0; x < input->width; x += MD_STRIP, row++) {
        md_strip sums;
        for (int c = 0; c < MD_CHANNELS; c++)
            for (int i = 0; i < MD_STRIP; i++)
                sums.values[c][i] = space->line[c][x + i] * by.weights[0];
        for (int k = 1; k <= by.radius; k++) {
            for (int c = 0; c < MD_CHANNELS; c++) {
                const float *left = space->line[c] + x - k, *right = space->line[c] + x + k;
                for (int i = 0; i < MD_STRIP; i++)
                    sums.values[c][i] += (left[i] + right[i]) * by.weights[k];
            }
        }
        *row = sums;
    }
}

MD_INLINE void blur_down(const workspace *space, const md_picture *output, int y) {
    const kernel by = space->down;
    const md_strip *const *middle = space->rows + by.radius;
    for (size_t at = 0; at < space->strips; at++) {
        md_strip sums;
        for (int c = 0; c < MD_CHANNELS; c++)
            for (int i = 0; i < MD_STRIP; i++)
                sums.values[c][i] = middle[0][at].values[c][i] * by.weights[0];
        for (int k = 1; k <= by.radius; k++) {
            const md_strip *above = middle[-k] + at, *below = middle[k] + at;
            for (int c = 0; c < MD_CHANNELS; c++)
                for (int i = 0; i < MD_STRIP; i++)
                    sums.values[c][i] +=
                        (above->values[c][i] + below->values[c][i]) * by.weights[k];
        }
        for (int c = 0; !output->is_float && c < MD_CHANNELS; c++)
            for (int i = 0; i < MD_STRIP; i++)
                sums.values[c][i] = md_nearest_whole(sums.values[c][i]);
        md_strip_store(&sums, output, (int)at * MD_STRIP, y);
    }
}

MD_INLINE void blur(const md_effect *effect) {
    const workspace space = *(const workspace *)effect->workspace;
    int radius = space.down.radius, ring_rows = 2 * radius + 1, last = effect->input.height - 1;
    for (int y = 0, next = 0; y <= last; y++) {
        for (; next <= MD_MIN(y + radius, last); next++)
            blur_across(&effect->input, next, &space, space.ring + next % ring_rows * space.strips);
        for (int k = -radius; k <= radius; k++) {
            int reflected = last - abs(last - abs(y + k));
            space.rows[radius + k] = space.ring + reflected % ring_rows * space.strips;
        }
        blur_down(&space, &effect->output, y);
    }
}

MD_DEFINE_EFFECT(blur)

/* The sum of three rows' pixels from column `x` on. */
MD_INLINE void add_rows(const md_picture *input, int x, int y, md_strip *sums) {
    md_strip above, below;
    md_strip_load(sums, input, x, y);
    md_strip_load(&above, input, x, y - 1);
    md_strip_load(&below, input, x, y + 1);
    for (int c = 0; c < MD_CHANNELS; c++)
        for (int i = 0; i < MD_STRIP; i++)
            sums->values[c][i] += above.values[c][i] + below.values[c][i];
}

MD_INLINE void sharpen_from(const md_effect *effect, float *restrict values,
                            const float *restrict smooth) {
    float rest = (float)(1 - effect->op->amount);
    if (effect->like != MD_LIKE_V2)
        md_strip_blend(effect, values, smooth);
    else
        for (int i = 0; i < MD_STRIP; i++)
            values[i] =
                md_clamp_value(md_add_fused(values[i], smooth[i] - values[i], rest), effect->white);
}

/* The smooth image weighs a pixel 5, and each of its neighbours 1. */
MD_INLINE void sharpen_strip(const md_effect *effect, int x, int y, md_strip *strip) {
    md_strip sums[3];
    for (int k = 0; k < 3; k++)
        add_rows(&effect->input, x + k - 1, y, &sums[k]);
    md_strip_load(strip, &effect->input, x, y);
    for (int c = 0; c < MD_CHANNELS; c++) {
        float smooth[MD_STRIP], *values = strip->values[c];
        for (int i = 0; i < MD_STRIP; i++)
            smooth[i] = (sums[0].values[c][i] + sums[2].values[c][i] + sums[1].values[c][i] +
                         4 * values[i]) *
                        (1.0f / 13);
        for (int i = 0; !effect->input.is_float && i < MD_STRIP; i++)
            smooth[i] = md_nearest_whole(smooth[i]);
        sharpen_from(effect, values, smooth);
    }
}

/* On the edges, the smooth image is the image itself. */
MD_INLINE void sharpen(const md_effect *effect) {
    const md_picture *input = &effect->input;
    md_picture inner = effect->output;
    inner.width--;
    bool has_inside = input->width > 2 && input->height > 2;
    for (int y = 0; y < input->height; y++) {
        md_strip strip;
        for (int x = 0; x < input->width; x += MD_STRIP) {
            md_strip_load(&strip, input, x, y);
            const md_strip smooth = strip;
            for (int c = 0; has_inside && c < MD_CHANNELS; c++)
                sharpen_from(effect, strip.values[c], smooth.values[c]);
            md_strip_store(&strip, &effect->output, x, y);
        }
        for (int x = 1; y > 0 && y < input->height - 1 && x < inner.width; x += MD_STRIP) {
            sharpen_strip(effect, x, y, &strip);
            md_strip_store(&strip, &inner, x, y);
        }
    }
}

MD_DEFINE_EFFECT(sharpen)
