/* One object's mask, from COCO's polygons or run lengths, with the pixels that pycocotools gives.
 * One thread at a time. What is malformed is an MD_ERROR_SAMPLE. */
#ifndef MD_IMAGE_ANNOTATIONS_RASTER_H
#define MD_IMAGE_ANNOTATIONS_RASTER_H

#include "base/cursor.h"
#include "image/annotations/mask.h"

/* A zeroed one is ready to be begun, again and again; md_raster_free ends it. */
typedef struct md_raster {
    md_plane plane; /* column by column, as run lengths count */
    md_buffer *memory;
    size_t clean; /* bytes of that which are 0, but for those that the plane uses */
    MD_VECTOR(int64_t) crossings;
    int64_t position; /* of the next run */
    size_t runs;
    double outline; /* the length of its polygons so far */
} md_raster;

/* Makes the plane blank. */
md_status md_raster_begin(md_raster *raster, const int size[MD_AXES], md_error *error);

/* Adds the inside of `count` points, each an x and a y. */
md_status md_raster_polygon(md_raster *raster, const double *points, size_t count, md_error *error);

/* Runs are of 0 and of 1 in turn. Either give them one by one, or all as COCO's text. Then end. */
md_status md_raster_run(md_raster *raster, double length, md_error *error);
md_status md_raster_runs(md_raster *raster, md_cursor text, md_error *error);
md_status md_raster_end_runs(const md_raster *raster, md_error *error);

void md_raster_free(md_raster *raster);

#endif
