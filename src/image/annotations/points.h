/* Points through an image's ops, as torchvision's v2 moves them. Any thread. */
#ifndef MD_IMAGE_ANNOTATIONS_POINTS_H
#define MD_IMAGE_ANNOTATIONS_POINTS_H

#include "image/annotations/route.h"

/* Through one op. A flip takes them for corners of pixels; a keypoint is a pixel's number. */
void md_point_move(const md_op *op, float point[MD_AXES]);

/* False if an op has left it outside the image. */
bool md_keypoint_follow(const md_route *route, float point[MD_AXES]);

#endif
