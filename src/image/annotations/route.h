/* The part of a plan that annotations go through. */
#ifndef MD_IMAGE_ANNOTATIONS_ROUTE_H
#define MD_IMAGE_ANNOTATIONS_ROUTE_H

#include "image/op.h"

typedef struct md_route {
    const md_op *ops;
    size_t count;
    int start[MD_AXES], end[MD_AXES]; /* the image's size */
} md_route;

/* `end` is the size that the ops give. What `is_upright` is not turned with the image. */
static inline md_route md_route_of(const md_op_list *ops, const int end[MD_AXES], bool is_upright) {
    md_route route = {ops->items, .count = ops->count};
    for (; is_upright && route.count && !route.ops->stage; route.count--)
        route.ops++;
    for (int along = 0; along < MD_AXES; along++) {
        route.start[along] = route.count ? route.ops->axes[along].input : end[along];
        route.end[along] = end[along];
    }
    return route;
}

#endif
