/* Affine and perspective warps, as Pillow samples them, or for a tensor as torch's grid_sample
 * does. */
#include "image/effects/strip.h"
#include "image/remap.h"

#include <math.h>

enum {
    FIXED_ONE = 1 << 16, /* Pillow finds nearest pixels in 16.16 fixed point, where that fits */
    FIXED_LIMIT = 1 << 15,
    MOST_TAPS = 4,
};

static bool uses_fixed_point(const md_effect *effect) {
    const md_op *op = effect->op;
    if (effect->like != MD_LIKE_PILLOW ||
        (op->matrix[MD_X][MD_Y] == 0 && op->matrix[MD_Y][MD_X] == 0))
        return false;
    for (int corner = 0; corner < 4; corner++) {
        int x = corner & 1 ? op->axes[MD_X].output : 0, y = corner & 2 ? op->axes[MD_Y].output : 0;
        for (int along = 0; along < MD_AXES; along++) {
            const double *row = op->matrix[along];
            if (!(fabs(x * row[MD_X] + y * row[MD_Y] + row[2]) < FIXED_LIMIT))
                return false;
        }
    }
    return true;
}

/* One coordinate of the input. Pillow finds it by repeated addition, rounding errors and all. */
typedef struct coordinate {
    double position, across, down;
} coordinate;

static coordinate first_coordinate(const double row[3], bool is_fixed) {
    coordinate at = {row[2] + row[MD_X] * 0.5 + row[MD_Y] * 0.5, row[MD_X], row[MD_Y]};
    double *numbers[] = {&at.position, &at.across, &at.down};
    for (size_t i = 0; is_fixed && i < MD_COUNT_OF(numbers); i++)
        *numbers[i] = floor(*numbers[i] * FIXED_ONE + 0.5) / FIXED_ONE;
    return at;
}

/* Inlined, so that `size` is a constant. */
MD_INLINE void copy_nearest(const md_effect *effect, const md_pixel *fill, size_t size) {
    const md_picture *input = &effect->input;
    bool is_fixed = uses_fixed_point(effect);
    coordinate x = first_coordinate(effect->op->matrix[MD_X], is_fixed);
    coordinate y = first_coordinate(effect->op->matrix[MD_Y], is_fixed);
    md_span columns = effect->op->axes[MD_X].wanted, rows = effect->op->axes[MD_Y].wanted;
    double width = input->width, height = input->height;
    for (int row = -rows.start; row < rows.size;
         row++, x.position += x.down, y.position += y.down) {
        double from_x = x.position, from_y = y.position;
        for (int i = -columns.start; row >= 0 && i < columns.size;
             i++, from_x += x.across, from_y += y.across) {
            if (i < 0)
                continue;
            const uint8_t *from = fill->bytes;
            if (from_x >= 0 && from_x < width && from_y >= 0 && from_y < height)
                from = md_picture_row(input, (int)from_y) +
                       md_picture_column(input, (int)from_x) * size;
            memcpy(md_picture_row(&effect->output, row) + i * size, from, size);
        }
    }
}

/* Where a strip of the output comes from, along one axis of the input. */
typedef struct positions {
    double past[MD_STRIP]; /* how far past the middle of pixel `before`, from 0 to 1 */
    int32_t before[MD_STRIP];
    int32_t is_inside[MD_STRIP];
} positions;

MD_INLINE void find_positions(const md_op *op, int along, int x, int y, positions *found) {
    const double *row = op->matrix[along];
    double across = row[MD_X], down = row[MD_Y] * (y + 0.5), offset = row[2];
    double end = op->axes[along].input, places[MD_STRIP];
    for (int i = 0; i < MD_STRIP; i++)
        places[i] = across * (x + i + 0.5) + down + offset;
    if (md_op_is_perspective(op))
        for (int i = 0; i < MD_STRIP; i++)
            places[i] /= op->depth[MD_X] * (x + i + 0.5) + op->depth[MD_Y] * (y + 0.5) + 1;
    for (int i = 0; i < MD_STRIP; i++) {
        double position = places[i];
        found->is_inside[i] = (position >= 0) & (position < end);
        position = position > -1 ? position : -1;
        position = (position < end + 1 ? position : end + 1) - 0.5;
        double before = floor(position);
        found->before[i] = (int32_t)before;
        found->past[i] = position - before;
    }
}

/* Copies the square of pixels around each position, of `size` bytes each, to
 * near[row][column][position]. Beyond the input, they are the nearest edge's. */
MD_INLINE void gather(const md_picture *input, const positions at[MD_AXES], int taps, int32_t size,
                      void *restrict near) {
    int32_t last_x = input->width - 1, last_y = input->height - 1, stride = (int32_t)input->stride;
    int32_t first = md_picture_column(input, 0) * size, step = input->mirrored ? -size : size;
    int32_t columns[MOST_TAPS][MD_STRIP];
    int64_t rows[MOST_TAPS][MD_STRIP];
    for (int k = 0; k < taps; k++) {
        for (int i = 0; i < MD_STRIP; i++) {
            int32_t x = at[MD_X].before[i] + k + 1 - taps / 2,
                    y = at[MD_Y].before[i] + k + 1 - taps / 2;
            columns[k][i] = first + MD_CLAMP(x, 0, last_x) * step;
            rows[k][i] = (int64_t)MD_CLAMP(y, 0, last_y) * stride;
        }
    }
    for (int i = 0; i < MD_STRIP; i++)
        for (int row = 0; row < taps; row++)
            for (int k = 0; k < taps; k++)
                memcpy((uint8_t *)near + ((row * taps + k) * MD_STRIP + i) * size,
                       input->data + rows[row][i] + columns[k][i], (size_t)size);
}

typedef struct doubles {
    _Alignas(MD_ROW_ALIGNMENT) double at[MD_STRIP];
} doubles;

MD_INLINE void interpolate(const doubles *restrict values, int taps, const double *restrict past,
                           doubles *restrict result) {
    if (taps == 2) {
        for (int i = 0; i < MD_STRIP; i++)
            result->at[i] = values[0].at[i] + (values[1].at[i] - values[0].at[i]) * past[i];
        return;
    }
    for (int i = 0; i < MD_STRIP; i++) {
        double a = values[0].at[i], b = values[1].at[i], c = values[2].at[i], d = values[3].at[i];
        double t = past[i];
        result->at[i] = b + t * (c - a + t * (2 * (a - b) + c - d + t * (b - a - c + d)));
    }
}

/* A position is wholly inside or wholly fill, and the result is cut to a whole number. */
MD_INLINE void sample_like_pillow(const md_picture *input, const positions at[MD_AXES], int taps,
                                  const float *fill, md_strip *strip) {
    md_word near[MOST_TAPS * MOST_TAPS][MD_STRIP];
    gather(input, at, taps, sizeof(md_word), near);
    for (int c = 0; c < MD_CHANNELS; c++) {
        doubles values[MOST_TAPS], rows[MOST_TAPS], result;
        for (int row = 0; row < taps; row++) {
            for (int k = 0; k < taps; k++)
                for (int i = 0; i < MD_STRIP; i++)
                    values[k].at[i] = near[row * taps + k][i] >> 8 * c & UINT8_MAX;
            interpolate(values, taps, at[MD_X].past, &rows[row]);
        }
        interpolate(rows, taps, at[MD_Y].past, &result);
        float outside = fill[c];
        for (int i = 0; i < MD_STRIP; i++) {
            float value = md_clamp_value((float)(int32_t)result.at[i], UINT8_MAX);
            strip->values[c][i] = at[MD_X].is_inside[i] & at[MD_Y].is_inside[i] ? value : outside;
        }
    }
}

MD_INLINE float weight_of(const positions *at, int i, int tap, int size) {
    float past = (float)at->past[i];
    return (uint32_t)(at->before[i] + tap) >= (uint32_t)size ? 0 : tap ? past : 1 - past;
}

/* Pixels outside are zeros. With a fill, the result then fades into it by their share. */
MD_INLINE void sample_like_torch(const md_effect *effect, const positions at[MD_AXES],
                                 const float *fill, md_strip *strip) {
    const md_picture *input = &effect->input;
    float cover[MD_STRIP] = {0};
    *strip = (md_strip){0};
    float floats[4][MD_STRIP * MD_PIXEL_VALUES];
    md_word bytes[4][MD_STRIP];
    if (input->is_float)
        gather(input, at, 2, sizeof(md_pixel), floats);
    else
        gather(input, at, 2, sizeof(md_word), bytes);
    for (int tap = 0; tap < 4; tap++) {
        md_strip near;
        if (input->is_float)
            md_strip_from_floats(&near, floats[tap]);
        else
            md_strip_from_bytes(&near, bytes[tap]);
        for (int i = 0; i < MD_STRIP; i++) {
            float weight = weight_of(&at[MD_X], i, tap % 2, input->width) *
                           weight_of(&at[MD_Y], i, tap / 2, input->height);
            cover[i] += weight;
            for (int c = 0; c < MD_CHANNELS; c++)
                strip->values[c][i] += near.values[c][i] * weight;
        }
    }
    for (int c = 0; c < MD_CHANNELS; c++) {
        float *values = strip->values[c];
        for (int i = 0; !effect->op->stage->step.no_fill && i < MD_STRIP; i++)
            values[i] = (values[i] - fill[c]) * cover[i] + fill[c];
        for (int i = 0; !input->is_float && i < MD_STRIP; i++)
            values[i] = md_nearest_whole(values[i]);
    }
}

/* For a perspective, whose positions are not evenly spaced. */
MD_INLINE void sample_nearest(const md_effect *effect, const positions at[MD_AXES],
                              const float *fill, md_strip *strip) {
    const md_picture *input = &effect->input;
    for (int i = 0; i < MD_STRIP; i++) {
        bool is_inside = at[MD_X].is_inside[i] & at[MD_Y].is_inside[i];
        int x = is_inside ? at[MD_X].before[i] + (at[MD_X].past[i] >= 0.5) : 0;
        int y = is_inside ? at[MD_Y].before[i] + (at[MD_Y].past[i] >= 0.5) : 0;
        const void *row = md_picture_row(input, y);
        for (int c = 0, first = md_picture_column(input, x) * MD_PIXEL_VALUES; c < MD_CHANNELS; c++)
            strip->values[c][i] = !is_inside        ? fill[c]
                                  : input->is_float ? ((const float *)row)[first + c]
                                                    : (float)((const uint8_t *)row)[first + c];
    }
}

MD_INLINE void warp(const md_effect *effect) {
    const md_op *op = effect->op;
    const md_picture *input = &effect->input;
    md_interpolation interpolation = op->stage->step.interpolation;
    bool is_nearest = interpolation == MD_INTERPOLATION_NEAREST && !md_op_is_perspective(op);
    md_pixel fill = md_remap_fill(op->stage, input->is_float || !is_nearest);
    if (is_nearest && input->is_float)
        copy_nearest(effect, &fill, sizeof fill.floats);
    else if (is_nearest)
        copy_nearest(effect, &fill, sizeof fill.bytes);
    for (int y = 0; !is_nearest && y < effect->output.height; y++) {
        for (int x = 0; x < effect->output.width; x += MD_STRIP) {
            positions at[MD_AXES];
            for (int along = 0; along < MD_AXES; along++)
                find_positions(op, along, op->axes[MD_X].wanted.start + x,
                               op->axes[MD_Y].wanted.start + y, &at[along]);
            md_strip strip;
            if (interpolation == MD_INTERPOLATION_NEAREST)
                sample_nearest(effect, at, fill.floats, &strip);
            else if (effect->like != MD_LIKE_PILLOW)
                sample_like_torch(effect, at, fill.floats, &strip);
            else if (interpolation == MD_INTERPOLATION_BILINEAR)
                sample_like_pillow(input, at, 2, fill.floats, &strip);
            else
                sample_like_pillow(input, at, MOST_TAPS, fill.floats, &strip);
            md_strip_store(&strip, &effect->output, x, y);
        }
    }
}

MD_DEFINE_EFFECT(warp)
