/* Boxes through an image's ops, as torchvision's v2 moves them. One thread at a time. */
#ifndef MD_IMAGE_ANNOTATIONS_BOXES_H
#define MD_IMAGE_ANNOTATIONS_BOXES_H

#include "image/annotations/route.h"

typedef struct md_box {
    float at[2][MD_AXES]; /* as its format says */
    md_box_format format;
    bool is_dropped;
} md_box;

typedef struct md_boxes {
    size_t count;
    md_box *stored, *moved;
    bool is_normalized;   /* `stored` is */
    md_box_format format; /* that they start in */
    bool are_integers;    /* each step cuts them to whole numbers */
    bool is_upright;      /* see md_route_of */
    bool leads;           /* an IoU crop goes by them, and empties those that it leaves out */
} md_boxes;

md_box md_box_convert(md_box box, md_box_format format);

/* Whether an IoU crop to that rectangle keeps it. */
bool md_box_is_centred_in(md_box box, const md_span crop[MD_AXES]);

/* Fills `moved`, in pixels. */
void md_boxes_follow(md_boxes *boxes, const md_route *route);

#endif
