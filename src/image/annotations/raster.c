#include "image/annotations/raster.h"

#include <inttypes.h>
#include <math.h>

enum {
    FINER = 5, /* an outline is traced on a grid that is so many times finer than the pixels */
    LONGEST_OUTLINE = 1 << 24, /* of one object, in pixels */

    /* A run in text is groups of 5 bits, the lowest first, each as a character from '0' on. */
    GROUP_BITS = 5,
    HAS_MORE = 0x20,
    IS_NEGATIVE = 0x10,
    MOST_GROUPS = 10,
};

md_status md_raster_begin(md_raster *raster, const int size[MD_AXES], md_error *error) {
    md_plane *plane = &raster->plane;
    size_t bytes = (size_t)size[MD_X] * (size_t)size[MD_Y];
    if (plane->used[MD_X].size)
        memset(plane->data + plane->used[MD_X].start * plane->steps[MD_X], 0,
               (size_t)(plane->used[MD_X].size * plane->steps[MD_X]));
    *plane = (md_plane){0};
    if (bytes > raster->clean) {
        raster->clean = 0;
        MD_TRY(md_scratch_reserve(&raster->memory, bytes, error));
        memset(raster->memory->data, 0, raster->clean = raster->memory->size);
    }
    *plane = (md_plane){
        raster->memory->data, MD_TYPE_UINT8, {size[MD_Y], 1}, .size = {size[MD_X], size[MD_Y]}};
    raster->position = 0;
    raster->runs = 0;
    raster->outline = 0;
    return MD_OK;
}

static int64_t area_of(const md_raster *raster) {
    return (int64_t)raster->plane.size[MD_X] * raster->plane.size[MD_Y];
}

static void set_run(md_plane *plane, int64_t start, int64_t end) {
    if (start == end)
        return;
    memset(plane->data + start, 1, (size_t)(end - start));
    int height = plane->size[MD_Y], left = (int)(start / height), right = (int)((end - 1) / height);
    md_span spans[MD_AXES] = {{left, right - left + 1}, {0, height}};
    if (left == right)
        spans[MD_Y] = (md_span){(int)(start % height), (int)(end - start)};
    for (int along = 0; along < MD_AXES; along++)
        plane->used[along] = plane->used[along].size
                                 ? md_span_cover(plane->used[along], spans[along])
                                 : spans[along];
}

/* Notes where a step of the outline crosses the middle of a column. */
static md_status cross(md_raster *raster, const int from[MD_AXES], const int to[MD_AXES],
                       md_error *error) {
    const int *size = raster->plane.size;
    int x = to[MD_X] - (to[MD_X] > from[MD_X]), y = MD_MIN(from[MD_Y], to[MD_Y]);
    if (from[MD_X] == to[MD_X] || x % FINER != FINER / 2 || x / FINER >= size[MD_X])
        return MD_OK;
    int64_t row = MD_CLAMP((y + FINER / 2) / FINER, 0, size[MD_Y]);
    return md_vector_push(&raster->crossings, (int64_t)(x / FINER) * size[MD_Y] + row, error);
}

/* Along its longer axis, and from its lower end, so that it is the same in both directions. */
static md_status trace_edge(md_raster *raster, const int a[MD_AXES], const int b[MD_AXES],
                            md_error *error) {
    int along = abs(b[MD_X] - a[MD_X]) >= abs(b[MD_Y] - a[MD_Y]) ? MD_X : MD_Y;
    const int *low = a[along] <= b[along] ? a : b, *high = low == a ? b : a;
    int length = high[along] - low[along], at[2][MD_AXES];
    if ((raster->outline += (double)length / FINER) > LONGEST_OUTLINE)
        return md_fail(error, MD_ERROR_SAMPLE, "its outline is over the limit of %d pixels",
                       LONGEST_OUTLINE);
    double slope = length ? (double)(high[!along] - low[!along]) / length : 0;
    for (int i = 0; i <= length; i++) {
        at[i % 2][along] = low[along] + i;
        at[i % 2][!along] = (int)(low[!along] + slope * i + 0.5);
        if (i)
            MD_TRY(cross(raster, at[!(i % 2)], at[i % 2], error));
    }
    return MD_OK;
}

static int compare_positions(const void *left, const void *right) {
    const int64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

md_status md_raster_polygon(md_raster *raster, const double *points, size_t count,
                            md_error *error) {
    for (size_t i = 0; i < count * MD_AXES; i++)
        if (!(fabs(points[i]) <= MD_MAX_SIDE))
            return md_fail(error, MD_ERROR_SAMPLE, "its polygon has a point at %g", points[i]);
    raster->crossings.count = 0;
    for (size_t i = 0; i < count; i++) {
        int ends[2][MD_AXES];
        for (size_t k = 0; k < 2 * MD_AXES; k++)
            ends[k / MD_AXES][k % MD_AXES] =
                (int)(FINER * points[(i + k / MD_AXES == count ? 0 : i + k / MD_AXES) * MD_AXES +
                                     k % MD_AXES] +
                      0.5);
        MD_TRY(trace_edge(raster, ends[0], ends[1], error));
    }
    MD_TRY(md_vector_push(&raster->crossings, area_of(raster), error));
    int64_t *crossings = raster->crossings.items;
    qsort(crossings, raster->crossings.count, sizeof *crossings, compare_positions);
    for (size_t i = 1; i < raster->crossings.count; i += 2)
        set_run(&raster->plane, crossings[i - 1], crossings[i]);
    return MD_OK;
}

md_status md_raster_run(md_raster *raster, double length, md_error *error) {
    if (!(length >= 0 && length <= (double)(area_of(raster) - raster->position)) ||
        length != floor(length))
        return md_fail(error, MD_ERROR_SAMPLE,
                       "its run %zu, of %.15g pixels, does not fit the image", raster->runs,
                       length);
    if (raster->runs++ % 2)
        set_run(&raster->plane, raster->position, raster->position + (int64_t)length);
    raster->position += (int64_t)length;
    return MD_OK;
}

/* From the fourth on, each is given as its difference from the last but one. */
md_status md_raster_runs(md_raster *raster, md_cursor text, md_error *error) {
    int64_t lengths[2] = {0};
    while (text.left) {
        int64_t number = 0, unit = 1;
        unsigned group = HAS_MORE;
        for (int i = 0; group & HAS_MORE; i++, unit <<= GROUP_BITS) {
            group = md_cursor_byte(&text) - (unsigned)'0';
            if (group >= 2 * HAS_MORE || i == MOST_GROUPS)
                return md_fail(error, MD_ERROR_SAMPLE, "its counts are not COCO's run lengths");
            number += (int64_t)(group % HAS_MORE) * unit;
        }
        int64_t *length = &lengths[raster->runs % 2];
        *length = number - (group & IS_NEGATIVE ? unit : 0) + (raster->runs > 2 ? *length : 0);
        MD_TRY(md_raster_run(raster, (double)*length, error));
    }
    return MD_OK;
}

md_status md_raster_end_runs(const md_raster *raster, md_error *error) {
    if (raster->position == area_of(raster))
        return MD_OK;
    return md_fail(error, MD_ERROR_SAMPLE, "its runs cover %" PRId64 " of %" PRId64 " pixels",
                   raster->position, area_of(raster));
}

void md_raster_free(md_raster *raster) {
    md_buffer_release(raster->memory);
    free(raster->crossings.items);
}
