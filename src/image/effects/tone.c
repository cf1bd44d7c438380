/* The effects that first measure the whole image: contrast, autocontrast and equalisation. */
#include "image/effects/blend.h"

#include <math.h>

typedef struct measures {
    float mean[MD_STRIP]; /* all the same */
    float lowest[MD_CHANNELS], highest[MD_CHANNELS];
    float equalized[MD_CHANNELS][MD_LEVELS];
} measures;

MD_INLINE void measure_mean(const md_effect *effect, measures *found) {
    const md_picture *input = &effect->input;
    double sums[MD_STRIP] = {0}, total = 0;
    for (int y = 0; y < input->height; y++) {
        for (int x = 0; x < input->width; x += MD_STRIP) {
            md_strip strip;
            float grey[MD_STRIP];
            md_strip_load(&strip, input, x, y);
            md_strip_grey(effect, &strip, grey);
            for (int i = 0; i < MD_STRIP; i++)
                sums[i] += grey[i];
        }
    }
    for (int i = 0; i < MD_STRIP; i++)
        total += sums[i];
    double mean = total / ((double)input->width * input->height);
    for (int i = 0; i < MD_STRIP; i++)
        found->mean[i] = (float)(effect->like == MD_LIKE_PILLOW ? floor(mean + 0.5) : mean);
}

MD_INLINE void measure_extremes(const md_picture *input, measures *found) {
    md_strip strip, lowest, highest;
    md_strip_load(&lowest, input, 0, 0);
    highest = lowest;
    for (int y = 0; y < input->height; y++) {
        for (int x = 0; x < input->width; x += MD_STRIP) {
            /* The last strip overlaps the one before, so as to hold no padding. */
            md_strip_load(&strip, input, MD_MAX(MD_MIN(x, input->width - MD_STRIP), 0), y);
            for (int c = 0; c < MD_CHANNELS; c++) {
                for (int i = 0; i < MD_STRIP; i++) {
                    lowest.values[c][i] = MD_MIN(strip.values[c][i], lowest.values[c][i]);
                    highest.values[c][i] = MD_MAX(strip.values[c][i], highest.values[c][i]);
                }
            }
        }
    }
    for (int c = 0; c < MD_CHANNELS; c++) {
        found->lowest[c] = INFINITY;
        found->highest[c] = -INFINITY;
        for (int i = 0; i < MD_MIN(input->width, MD_STRIP); i++) {
            found->lowest[c] = MD_MIN(lowest.values[c][i], found->lowest[c]);
            found->highest[c] = MD_MAX(highest.values[c][i], found->highest[c]);
        }
    }
}

MD_INLINE void stretch(const md_effect *effect, float *values, float lowest, float highest) {
    float white = effect->white;
    if (highest == lowest) {
        for (int i = 0; i < MD_STRIP; i++)
            values[i] = md_clamp_value(values[i], white);
    } else if (effect->like == MD_LIKE_PILLOW) {
        double gain = 255.0 / (highest - lowest), offset = -lowest * gain;
        for (int i = 0; i < MD_STRIP; i++)
            values[i] = md_clamp_value((float)(int32_t)(values[i] * gain + offset), white);
    } else if (effect->like == MD_LIKE_V1) {
        float gain = 1 / (highest - lowest) * white;
        for (int i = 0; i < MD_STRIP; i++)
            values[i] = md_clamp_value((values[i] - lowest) * gain, white);
    } else {
        float loss = (highest - lowest) * (1 / white);
        for (int i = 0; i < MD_STRIP; i++)
            values[i] = md_clamp_value((values[i] - lowest) / loss, white);
    }
}

MD_INLINE void to_levels(const md_effect *effect, const float *values, int32_t *levels) {
    float gain = effect->input.is_float ? MD_FLOAT_TO_LEVEL : 1;
    for (int i = 0; i < MD_STRIP; i++) {
        float level = values[i] * gain;
        level = level > 0 ? level : 0; /* a NaN too */
        levels[i] = (int32_t)(level < UINT8_MAX ? level : UINT8_MAX);
    }
}

/* Gives each level the share of the pixels that lie below it, leaving out the highest level's. */
static void spread_levels(const int64_t *counts, int64_t total, float unit, float *equalized) {
    int highest = MD_LEVELS - 1;
    while (highest > 0 && counts[highest] == 0)
        highest--;
    int64_t step = (total - counts[highest]) / UINT8_MAX, below = step / 2;
    for (int level = 0; level < MD_LEVELS; below += counts[level++])
        equalized[level] = (float)(step ? MD_MIN(below / step, UINT8_MAX) : level) * unit;
}

MD_INLINE void measure_levels(const md_effect *effect, measures *found) {
    const md_picture *input = &effect->input;
    int64_t counts[MD_CHANNELS][MD_LEVELS] = {0};
    for (int y = 0; y < input->height; y++) {
        for (int x = 0; x < input->width; x += MD_STRIP) {
            md_strip strip;
            int32_t levels[MD_CHANNELS][MD_STRIP];
            md_strip_load(&strip, input, x, y);
            for (int c = 0; c < MD_CHANNELS; c++)
                to_levels(effect, strip.values[c], levels[c]);
            for (int i = 0; i < MD_MIN(input->width - x, MD_STRIP); i++)
                for (int c = 0; c < MD_CHANNELS; c++)
                    counts[c][levels[c][i]]++;
        }
    }
    for (int c = 0; c < MD_CHANNELS; c++)
        spread_levels(counts[c], (int64_t)input->width * input->height,
                      input->is_float ? 1.0f / UINT8_MAX : 1, found->equalized[c]);
}

MD_INLINE void change_channel(const md_effect *effect, const measures *found, int c,
                              float *values) {
    if (effect->kind == MD_STEP_CONTRAST) {
        md_strip_blend(effect, values, found->mean);
    } else if (effect->kind == MD_STEP_AUTOCONTRAST) {
        stretch(effect, values, found->lowest[c], found->highest[c]);
    } else {
        int32_t levels[MD_STRIP];
        to_levels(effect, values, levels);
        for (int i = 0; i < MD_STRIP; i++)
            values[i] = found->equalized[c][levels[i]];
    }
}

MD_INLINE void tone(const md_effect *effect) {
    measures found = {0};
    if (effect->kind == MD_STEP_CONTRAST)
        measure_mean(effect, &found);
    else if (effect->kind == MD_STEP_AUTOCONTRAST)
        measure_extremes(&effect->input, &found);
    else
        measure_levels(effect, &found);
    for (int y = 0; y < effect->input.height; y++) {
        for (int x = 0; x < effect->input.width; x += MD_STRIP) {
            md_strip strip;
            md_strip_load(&strip, &effect->input, x, y);
            for (int c = 0; c < MD_CHANNELS; c++)
                change_channel(effect, &found, c, strip.values[c]);
            md_strip_store(&strip, &effect->output, x, y);
        }
    }
}

MD_DEFINE_EFFECT(tone)
