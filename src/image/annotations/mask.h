/* Masks through an image's ops, as torchvision's v2 moves them. Each op only copies pixels, so all
 * of them make one map, which serves any number of masks. One thread at a time. */
#ifndef MD_IMAGE_ANNOTATIONS_MASK_H
#define MD_IMAGE_ANNOTATIONS_MASK_H

#include "image/annotations/route.h"

/* A view of a mask's numbers. */
typedef struct md_plane {
    uint8_t *data;
    md_type type;             /* uint8 or uint16 */
    ptrdiff_t steps[MD_AXES]; /* in bytes */
    int size[MD_AXES];
    md_span used[MD_AXES]; /* all outside is 0 */
} md_plane;

/* A zeroed one is ready to be made, again and again; md_mask_map_free ends it. */
typedef struct md_mask_map {
    md_route route;
    md_type type;
    /* Each column's source and each row's; or after a warp, both of each pixel. Where it is
     * negative, it is the complement of the number of the op that fills it. */
    int32_t *sources[MD_AXES];
    bool is_warped;
    bool is_transposed; /* the first of those is along y in the mask */
    int32_t *line;      /* room for any row or column on the way */
    md_buffer *memory;
} md_mask_map;

/* Whether a result can have it. */
bool md_mask_takes_type(md_type type);

/* For results of that type. The route's ops must last as long as it is used. */
md_status md_mask_map_make(md_mask_map *map, const md_route *route, md_type type, md_error *error);

/* The plane has the size that the route starts from, and the target has room for the result. */
void md_mask_map_apply(const md_mask_map *map, const md_plane *plane, void *target);

void md_mask_map_free(md_mask_map *map);

#endif
