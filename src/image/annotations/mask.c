#include "image/annotations/mask.h"

#include "base/type.h"
#include "image/remap.h"

#include <math.h>

enum {
    BLANK = INT32_MAX /* in place of a row that is all 0 */
};

bool md_mask_takes_type(md_type type) {
    return type == MD_TYPE_BOOL || type == MD_TYPE_UINT8 || type == MD_TYPE_UINT16 ||
           type == MD_TYPE_INT32 || type == MD_TYPE_INT64 || type == MD_TYPE_FLOAT32;
}

static size_t count_sources(const md_mask_map *map, int along) {
    const int *size = map->route.end;
    return (size_t)size[along] * (size_t)(map->is_warped ? size[!along] : 1);
}

/* Negative for a fill. A resize is torch's `interpolate`. */
static int source_of(const md_op *op, const md_axis *axis, int output) {
    if (op->kind == MD_OP_PAD)
        return md_remap_padded(op, axis, output);
    if (op->kind != MD_OP_NEAREST && op->kind != MD_OP_RESAMPLE)
        return axis->flips ? axis->input - 1 - output : output + axis->offset;
    double position = output + (op->stage->step.exact_masks ? 0.5 : 0);
    return MD_MIN((int)(float)(position * ((float)axis->input / (float)axis->output)),
                  axis->input - 1);
}

static void undo_along_axes(md_mask_map *map, const md_op *op, int32_t fill) {
    for (int k = 0; k < MD_AXES; k++) {
        const md_axis *axis = &op->axes[k ^ map->is_transposed];
        for (int i = 0; i < axis->output; i++) {
            int source = source_of(op, axis, i);
            map->line[i] = source < 0 ? fill : source;
        }
        int32_t *sources = map->sources[k];
        for (size_t i = 0, count = count_sources(map, k); i < count; i++)
            sources[i] = sources[i] < 0 ? sources[i] : map->line[sources[i]];
    }
}

/* From the last pixel back, so that no source is overwritten before it is read. */
static void spread_to_pixels(md_mask_map *map) {
    size_t width = (size_t)map->route.end[MD_X];
    for (size_t y = (size_t)map->route.end[MD_Y]; y-- > 0;) {
        int32_t row = map->sources[MD_Y][y];
        for (size_t x = 0; x < width; x++) {
            map->sources[MD_X][y * width + x] = map->sources[MD_X][x];
            map->sources[MD_Y][y * width + x] = row;
        }
    }
    map->is_warped = true;
}

/* A warp as the grid that torchvision gives to `grid_sample`, in single precision. That decides
 * the positions that fall between two pixels. */
typedef struct grid {
    float rows[MD_AXES][3], depth[MD_AXES];
    float origin[MD_AXES], half[MD_AXES];
    float shift;
} grid;

static grid grid_of(const md_op *op) {
    bool is_centred = !md_op_is_perspective(op);
    grid made = {.shift = is_centred ? 0 : 1};
    for (int along = 0; along < MD_AXES; along++) {
        const double *row = op->matrix[along];
        double middle = row[MD_X] * op->axes[MD_X].output + row[MD_Y] * op->axes[MD_Y].output;
        double offset = row[2] + (is_centred ? (middle - op->axes[along].input) / 2 : 0);
        made.half[along] = (float)op->axes[along].input / 2;
        made.origin[along] = (float)(1 - (is_centred ? op->axes[along].output : 0)) / 2;
        made.depth[along] = (float)op->depth[along];
        for (int i = 0; i < 3; i++)
            made.rows[along][i] = (float)(i < MD_AXES ? row[i] : offset) / made.half[along];
    }
    return made;
}

static void undo_warp(md_mask_map *map, const md_op *op, int32_t fill) {
    if (!map->is_warped)
        spread_to_pixels(map);
    const grid by = grid_of(op);
    int32_t *restrict xs = map->sources[map->is_transposed];
    int32_t *restrict ys = map->sources[!map->is_transposed];
    for (size_t i = 0, count = count_sources(map, MD_X); i < count; i++) {
        float x = (float)xs[i] + by.origin[MD_X], y = (float)ys[i] + by.origin[MD_Y];
        float depth = x * by.depth[MD_X] + y * by.depth[MD_Y] + 1;
        int32_t found[MD_AXES];
        for (int along = 0; along < MD_AXES; along++) {
            const float *row = by.rows[along];
            float place = (x * row[MD_X] + y * row[MD_Y] + row[2]) / depth - by.shift;
            place = (place + 1) * by.half[along] - 0.5f;
            place = place + 0x1.8p23f - 0x1.8p23f; /* to nearest, ties to even */
            found[along] = place >= 0 && place < 2 * by.half[along] ? (int32_t)place : fill;
        }
        int32_t later_fill = MD_MIN(xs[i], ys[i]); /* beside which the other axis means nothing */
        xs[i] = later_fill < 0 ? later_fill : found[MD_X];
        ys[i] = later_fill < 0 ? later_fill : found[MD_Y];
    }
}

static md_status check_fill(const md_op *op, md_type type, md_error *error) {
    int fill = op->stage ? op->stage->step.mask_fill : 0;
    int highest = type == MD_TYPE_UINT8 ? UINT8_MAX : type == MD_TYPE_UINT16 ? UINT16_MAX : 0;
    if (highest && (fill < 0 || fill > highest))
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "a mask of %s cannot hold the fill %d; give it a wider type with ToDtype",
                       md_type_name(type), fill);
    return MD_OK;
}

static md_status start(md_mask_map *map, md_error *error) {
    const int *size = map->route.end;
    size_t longest = (size_t)MD_MAX(size[MD_X], size[MD_Y]), most = longest;
    for (size_t i = 0; i < map->route.count; i++) {
        const md_op *op = &map->route.ops[i];
        MD_TRY(check_fill(op, map->type, error));
        longest = MD_MAX(longest, (size_t)MD_MAX(op->axes[MD_X].output, op->axes[MD_Y].output));
        most = op->kind == MD_OP_WARP ? (size_t)size[MD_X] * (size_t)size[MD_Y] : most;
    }
    MD_TRY(md_scratch_reserve(&map->memory, (longest + MD_AXES * most) * sizeof(int32_t), error));
    map->line = (int32_t *)map->memory->data;
    for (int along = 0; along < MD_AXES; along++) {
        map->sources[along] = map->line + longest + (size_t)along * most;
        for (int i = 0; i < size[along]; i++)
            map->sources[along][i] = i;
    }
    return MD_OK;
}

md_status md_mask_map_make(md_mask_map *map, const md_route *route, md_type type, md_error *error) {
    *map = (md_mask_map){*route, type, .memory = map->memory};
    MD_TRY(start(map, error));
    for (size_t i = route->count; i-- > 0;) {
        const md_op *op = &route->ops[i];
        if (op->kind == MD_OP_TRANSPOSE)
            map->is_transposed = !map->is_transposed;
        else if (op->kind == MD_OP_WARP)
            undo_warp(map, op, ~(int32_t)i);
        else if (op->kind < MD_OP_WARP)
            undo_along_axes(map, op, ~(int32_t)i);
    }
    return MD_OK;
}

/* Of two fills, the later op's stands, and that has the lower complement. */
static void gather(const md_mask_map *map, const md_plane *plane, size_t y, md_span columns) {
    size_t first = map->is_warped ? y * (size_t)map->route.end[MD_X] : 0, each = map->is_warped;
    const int32_t *xs = map->sources[MD_X] + first, *ys = map->sources[MD_Y] + (each ? first : y);
    ptrdiff_t across = plane->steps[map->is_transposed], down = plane->steps[!map->is_transposed];
    const uint8_t *data = plane->data;
    int32_t *restrict line = map->line;
    bool is_deep = plane->type == MD_TYPE_UINT16;
    for (int x = columns.start; x < columns.start + columns.size; x++) {
        int32_t column = xs[x], row = ys[x * each];
        if ((column | row) < 0) {
            line[x] = map->route.ops[~MD_MIN(column, row)].stage->step.mask_fill;
        } else {
            const uint8_t *number = data + column * across + row * down;
            line[x] = is_deep ? number[0] | number[1] << 8 : number[0];
        }
    }
}

static void store(const int32_t *restrict line, md_span columns, md_type type, void *restrict row) {
#define STORE(c_type)                                                                              \
    for (int x = columns.start; x < columns.start + columns.size; x++)                             \
        ((c_type *)row)[x] = (c_type)line[x];                                                      \
    break
    switch (type) {
    case MD_TYPE_BOOL:
        STORE(bool);
    case MD_TYPE_UINT8:
        STORE(uint8_t);
    case MD_TYPE_UINT16:
        STORE(uint16_t);
    case MD_TYPE_INT32:
        STORE(int32_t);
    case MD_TYPE_INT64:
        STORE(int64_t);
    default:
        STORE(float);
    }
#undef STORE
}

static bool holds(md_span span, int32_t index) {
    return index >= span.start && index < span.start + span.size;
}

/* The columns in which rows that are not fill may differ. */
static md_span find_used_columns(const md_mask_map *map, const md_plane *plane) {
    int first = 0, end = map->route.end[MD_X];
    while (first < end && !holds(plane->used[map->is_transposed], map->sources[MD_X][first]))
        first++;
    while (first < end && !holds(plane->used[map->is_transposed], map->sources[MD_X][end - 1]))
        end--;
    return (md_span){first, end - first};
}

/* Without a warp, a row is the one above it, but for the columns that an object lies in. */
void md_mask_map_apply(const md_mask_map *map, const md_plane *plane, void *target) {
    md_span whole = {0, map->route.end[MD_X]}, used = find_used_columns(map, plane);
    size_t row_size = (size_t)whole.size * md_type_size(map->type);
    uint8_t *row = target;
    int32_t above = 0;
    for (size_t y = 0; y < (size_t)map->route.end[MD_Y]; y++, row += row_size) {
        int32_t source = map->sources[MD_Y][y];
        source = source < 0 || holds(plane->used[!map->is_transposed], source) ? source : BLANK;
        md_span columns = !y || map->is_warped   ? whole
                          : source == above      ? (md_span){0}
                          : (source | above) < 0 ? whole
                                                 : used;
        if (columns.size < whole.size)
            memcpy(row, row - row_size, row_size);
        gather(map, plane, y, columns);
        store(map->line, columns, map->type, row);
        above = source;
    }
}

void md_mask_map_free(md_mask_map *map) {
    md_buffer_release(map->memory);
}
