#include "image/annotations/points.h"

#include <math.h>

/* A warp's matrix leads from its output to its input, so this solves two equations. */
static void solve(const md_op *op, double x, double y, double found[MD_AXES]) {
    const double given[MD_AXES] = {x, y};
    double rows[MD_AXES][3];
    for (int along = 0; along < MD_AXES; along++) {
        rows[along][MD_X] = op->matrix[along][MD_X] - given[along] * op->depth[MD_X];
        rows[along][MD_Y] = op->matrix[along][MD_Y] - given[along] * op->depth[MD_Y];
        rows[along][2] = given[along] - op->matrix[along][2];
    }
    double determinant = rows[0][0] * rows[1][1] - rows[0][1] * rows[1][0];
    found[MD_X] = (rows[0][2] * rows[1][1] - rows[0][1] * rows[1][2]) / determinant;
    found[MD_Y] = (rows[0][0] * rows[1][2] - rows[0][2] * rows[1][0]) / determinant;
}

/* Where a rotation expands, torchvision counts from the turned image's outermost corners. */
static void warp(const md_op *op, float point[MD_AXES]) {
    double found[MD_AXES], origin[MD_AXES] = {0}, corner[MD_AXES];
    for (int i = 0; op->stage->step.expand && i < 4; i++) {
        solve(op, i & 1 ? op->axes[MD_X].input : 0, i & 2 ? op->axes[MD_Y].input : 0, corner);
        for (int along = 0; along < MD_AXES; along++)
            origin[along] = i ? fmin(origin[along], corner[along]) : corner[along];
    }
    solve(op, point[MD_X], point[MD_Y], found);
    for (int along = 0; along < MD_AXES; along++)
        point[along] = (float)(found[along] - origin[along]);
}

static float along_axis(const md_op *op, const md_axis *axis, float position) {
    if (op->kind == MD_OP_FLIP)
        return axis->flips ? (float)axis->input - position : position;
    if (op->kind == MD_OP_NEAREST || op->kind == MD_OP_RESAMPLE)
        return position * (float)((double)axis->output / axis->input);
    /* It rounds a centre crop's padding one way for points, and another for pixels. */
    bool is_centred = op->kind == MD_OP_PAD && op->stage->step.kind == MD_STEP_CENTER_CROP;
    return position - (float)(is_centred ? rint((axis->input - axis->output) / 2.0) : axis->offset);
}

void md_point_move(const md_op *op, float point[MD_AXES]) {
    if (op->kind == MD_OP_WARP) {
        warp(op, point);
        return;
    }
    const float before[MD_AXES] = {point[MD_X], point[MD_Y]};
    for (int along = 0; along < MD_AXES; along++)
        point[along] = op->kind == MD_OP_TRANSPOSE
                           ? before[!along]
                           : along_axis(op, &op->axes[along], before[along]);
}

bool md_keypoint_follow(const md_route *route, float point[MD_AXES]) {
    bool is_shown = true;
    for (size_t i = 0; i < route->count; i++) {
        const md_op *op = &route->ops[i];
        bool cuts = op->kind == MD_OP_CROP || op->kind == MD_OP_PAD || op->kind == MD_OP_WARP;
        md_point_move(op, point);
        for (int along = 0; along < MD_AXES; along++) {
            point[along] -= (float)op->axes[along].flips;
            is_shown &=
                !cuts || (point[along] > -1 && point[along] < (float)op->axes[along].output);
        }
    }
    return is_shown;
}
