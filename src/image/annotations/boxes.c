/* The arithmetic is torchvision's, in single precision and in the boxes' own format, since whether
 * one is dropped may rest on its last bit. */
#include "image/annotations/boxes.h"

#include "image/annotations/points.h"

#include <math.h>

md_box md_box_convert(md_box box, md_box_format format) {
    for (int along = 0; box.format != format && along < MD_AXES; along++) {
        float *first = &box.at[0][along], *second = &box.at[1][along];
        *first -= box.format == MD_BOXES_CXCYWH ? *second / 2 : 0;
        *second += box.format != MD_BOXES_XYXY ? *first : 0;
        *second -= format != MD_BOXES_XYXY ? *first : 0;
        *first = format == MD_BOXES_CXCYWH ? (*first * 2 + *second) / 2 : *first;
    }
    box.format = format;
    return box;
}

bool md_box_is_centred_in(md_box box, const md_span crop[MD_AXES]) {
    box = md_box_convert(box, MD_BOXES_XYXY);
    bool is_in = !box.is_dropped;
    for (int along = 0; along < MD_AXES; along++) {
        float centre = (box.at[0][along] + box.at[1][along]) / 2;
        is_in &= (float)crop[along].start < centre &&
                 centre < (float)(crop[along].start + crop[along].size);
    }
    return is_in;
}

static md_box rounded(md_box box, float (*round)(float)) {
    for (int i = 0; i < 2 * MD_AXES; i++)
        box.at[i / MD_AXES][i % MD_AXES] = round(box.at[i / MD_AXES][i % MD_AXES]);
    return box;
}

static md_box converted(const md_boxes *boxes, md_box box, md_box_format format) {
    if (!boxes->are_integers || box.format == format)
        return md_box_convert(box, format);
    box = rounded(md_box_convert(box, MD_BOXES_XYXY), truncf);
    return rounded(md_box_convert(box, format), floorf);
}

static md_box clamped(md_box box, const md_op *op) {
    md_box corners = md_box_convert(box, MD_BOXES_XYXY);
    for (int i = 0; i < 2 * MD_AXES; i++) {
        float *position = &corners.at[i / MD_AXES][i % MD_AXES];
        *position = fminf(fmaxf(*position, 0), (float)op->axes[i % MD_AXES].output);
    }
    return md_box_convert(corners, box.format);
}

static bool is_sound(md_box box, const md_op *op) {
    const md_step *step = &op->stage->step;
    box = md_box_convert(box, MD_BOXES_XYXY);
    float area = 1;
    bool is_inside = true;
    for (int along = 0; along < MD_AXES; along++) {
        float side = box.at[1][along] - box.at[0][along];
        area *= side;
        is_inside &= side >= (float)step->min_size && box.at[0][along] >= 0 &&
                     box.at[1][along] <= (float)op->axes[along].output;
    }
    return is_inside && area >= (float)step->min_area;
}

static md_box flipped(md_box box, const md_op *op) {
    for (int along = 0; along < MD_AXES; along++) {
        float first = box.at[0][along], second = box.at[1][along];
        float size = (float)op->axes[along].input;
        if (op->axes[along].flips && box.format == MD_BOXES_XYXY) {
            box.at[0][along] = size - second;
            box.at[1][along] = size - first;
        } else if (op->axes[along].flips) {
            box.at[0][along] = size - (box.format == MD_BOXES_XYWH ? first + second : first);
        }
    }
    return box;
}

/* To the bounds of its four corners. */
static md_box warped(md_box box, const md_op *op) {
    md_box corners = md_box_convert(box, MD_BOXES_XYXY), bounds = corners;
    for (int i = 0; i < 4; i++) {
        float point[MD_AXES] = {corners.at[i & 1][MD_X], corners.at[i >> 1][MD_Y]};
        md_point_move(op, point);
        for (int along = 0; along < MD_AXES; along++) {
            bounds.at[0][along] = i ? fminf(bounds.at[0][along], point[along]) : point[along];
            bounds.at[1][along] = i ? fmaxf(bounds.at[1][along], point[along]) : point[along];
        }
    }
    return md_box_convert(clamped(bounds, op), box.format);
}

/* For a crop or a pad. */
static md_box shifted(const md_boxes *boxes, md_box box, const md_op *op) {
    const md_axis *x = &op->axes[MD_X], *y = &op->axes[MD_Y];
    const md_span crop[MD_AXES] = {{x->offset, x->output}, {y->offset, y->output}};
    md_step_kind kind = op->stage->step.kind;
    if (kind == MD_STEP_RANDOM_CROP && x->input == x->output && y->input == y->output)
        return box;
    if (kind == MD_STEP_RANDOM_IOU_CROP && boxes->leads && !md_box_is_centred_in(box, crop))
        return (md_box){.format = box.format, .is_dropped = box.is_dropped};
    md_point_move(op, box.at[0]);
    if (box.format == MD_BOXES_XYXY)
        md_point_move(op, box.at[1]);
    return clamped(box, op);
}

static md_box moved(const md_boxes *boxes, md_box box, const md_op *op) {
    switch (op->kind) {
    case MD_OP_CROP:
    case MD_OP_PAD:
        return shifted(boxes, box, op);
    case MD_OP_FLIP:
        return flipped(box, op);
    case MD_OP_WARP:
        return warped(box, op);
    case MD_OP_BOXES:
        if (op->stage->step.kind == MD_STEP_CLAMP_BOXES)
            return clamped(box, op);
        if (op->stage->step.kind == MD_STEP_CONVERT_BOXES)
            return converted(boxes, box, op->stage->step.box_format);
        box.is_dropped |= !is_sound(converted(boxes, box, MD_BOXES_XYXY), op);
        return box;
    default:
        md_point_move(op, box.at[0]);
        md_point_move(op, box.at[1]);
        return box;
    }
}

void md_boxes_follow(md_boxes *boxes, const md_route *route) {
    for (size_t i = 0; i < boxes->count; i++) {
        md_box box = boxes->stored[i];
        for (int k = 0; boxes->is_normalized && k < 2 * MD_AXES; k++)
            box.at[k / MD_AXES][k % MD_AXES] *= (float)route->start[k % MD_AXES];
        box = converted(boxes, box, boxes->format);
        for (size_t k = 0; k < route->count; k++) {
            box = moved(boxes, box, &route->ops[k]);
            box = boxes->are_integers ? rounded(box, truncf) : box;
        }
        boxes->moved[i] = box;
    }
}
