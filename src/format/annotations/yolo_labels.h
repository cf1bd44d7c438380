/* One file of YOLO's labels, as people save it: a line for each object, with its class and then its
 * coordinates. Any thread may call. */
#ifndef MD_FORMAT_ANNOTATIONS_YOLO_LABELS_H
#define MD_FORMAT_ANNOTATIONS_YOLO_LABELS_H

#include "base/arena.h"
#include "base/cursor.h"

enum {
    MD_YOLO_BOX_NUMBERS = 4
};

typedef struct md_yolo_object {
    int32_t category;
    uint32_t line;  /* from 1 */
    uint32_t count; /* of its numbers: a box's, or at least two more */
} md_yolo_object;

/* A zeroed one has no objects. */
typedef struct md_yolo_labels {
    MD_VECTOR(md_yolo_object) objects;
    MD_VECTOR(double) numbers; /* of one object after another */
} md_yolo_labels;

/* A malformed line is an MD_ERROR_SAMPLE that names it. Free the labels after a failure too. */
md_status md_yolo_parse(md_cursor text, md_yolo_labels *labels, md_error *error);

/* Leaves them with no objects. */
void md_yolo_labels_free(md_yolo_labels *labels);

#endif
