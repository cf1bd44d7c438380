/* What a sample's annotations know of its image. One thread at a time. */
#ifndef MD_IMAGE_ANNOTATIONS_SCENE_H
#define MD_IMAGE_ANNOTATIONS_SCENE_H

#include "base/arena.h"
#include "image/annotations/boxes.h"

/* It starts zeroed but for `annotated`, and md_scene_free ends it. */
typedef struct md_scene {
    md_annotated annotated;
    md_boxes boxes; /* the first, which decide what objects are dropped; `leads` if there are any */
    md_arena arena;
    /* From md_scene_set on. */
    md_op_list ops;
    md_route route;
    int orientation; /* the image's, whether it is turned or not */
    bool came_turned;
    bool is_placed; /* it is known how annotations lie on it */
} md_scene;

/* Copies the ops of the image's plan, whose result has that size. The orientation is negative
 * if the image's decoder has turned it. */
md_status md_scene_set(md_scene *scene, const md_op_list *ops, const int size[MD_AXES],
                       int orientation, md_error *error);

/* Once no more images will be planned, since an IoU crop moves them part of the way. */
static inline void md_scene_move_boxes(md_scene *scene) {
    md_boxes_follow(&scene->boxes, &scene->route);
}

/* Refuses a size that is not the one that the route starts from. `what` has that size, which may
 * show that annotations lie on the image as it is stored. */
md_status md_scene_check_size(md_scene *scene, const md_route *route, const char *what,
                              double width, double height, md_error *error);

/* At the end: refuses annotations that could lie on the image in two ways. */
md_status md_scene_check_place(const md_scene *scene, md_error *error);

/* Refuses a list that is not as long as the boxes', if there are any. */
md_status md_scene_check_count(const md_scene *scene, size_t count, md_error *error);

static inline bool md_scene_drops(const md_scene *scene, size_t object) {
    return scene->boxes.leads && scene->boxes.moved[object].is_dropped;
}

/* Takes the dropped objects' items out of an array or a list, or out of those in a dict. */
md_status md_scene_drop(const md_scene *scene, md_array *list, md_error *error);

void md_scene_free(md_scene *scene);

#endif
