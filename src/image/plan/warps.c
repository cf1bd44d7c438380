/* The steps that turn, shear and shift. The arithmetic is in the references' order, since a
 * position that falls between two pixels goes to one or the other by its last bit. */
#include "image/plan/planner.h"

#define DEGREE (M_PI / 180)

typedef struct affine {
    double degrees, scale;
    double center[MD_AXES], shift[MD_AXES];
    double shear[MD_AXES]; /* in degrees */
} affine;

static void find_center(const md_planner *at, const md_step *step, double center[MD_AXES]) {
    for (int along = 0; along < MD_AXES; along++)
        center[along] = step->has_center ? step->center[along] : at->size[along] * 0.5;
}

static md_status add_affine(md_planner *at, const affine *by) {
    double turn = by->degrees * DEGREE;
    double slope = tan(by->shear[MD_X] * DEGREE), lean = by->shear[MD_Y] * DEGREE;
    double a = cos(turn - lean) / cos(lean), b = -(a * slope + sin(turn));
    double c = sin(turn - lean) / cos(lean), d = cos(turn) - c * slope;
    /* The determinant is 1, so this is the inverse. */
    md_op op = {.kind = MD_OP_WARP,
                .matrix = {{d / by->scale, -b / by->scale}, {-c / by->scale, a / by->scale}}};
    for (int along = 0; along < MD_AXES; along++) {
        double *row = op.matrix[along], center = by->center[along];
        double x = row[MD_X] * (by->center[MD_X] + by->shift[MD_X]);
        double y = row[MD_Y] * (by->center[MD_Y] + by->shift[MD_Y]);
        row[2] = at->stage->step.v1 ? -x - y + center : center - x - y;
    }
    return md_plan_add_same_size(at, op);
}

static md_status plan_random_affine(md_planner *at, const md_step *step, double degrees) {
    affine by = {.degrees = degrees, .scale = md_draw_single(at, step->scale)};
    find_center(at, step, by.center);
    for (int along = 0; along < MD_AXES; along++) {
        double longest = step->translate[along] * at->size[along];
        by.shift[along] = rint(md_draw_between(at, -longest, longest));
        by.shear[along] = md_draw_single(at, step->shear + 2 * along);
    }
    return add_affine(at, &by);
}

static double apply_row(const double row[3], double x, double y) {
    return row[MD_X] * x + row[MD_Y] * y + row[2];
}

/* How many pixels the turned image covers along the axis of `row`. */
static int64_t expanded_side(const md_planner *at, const double row[3]) {
    const double torch_tolerance = 1e-4;
    double lowest = INFINITY, highest = -INFINITY;
    for (int corner = 0; corner < 4; corner++) {
        double position =
            apply_row(row, corner & 1 ? at->size[MD_X] : 0, corner & 2 ? at->size[MD_Y] : 0);
        if (at->stage->is_tensor && fabs(position - rint(position)) < torch_tolerance &&
            fabs(position) >= fabs(rint(position)) - torch_tolerance * torch_tolerance)
            position = rint(position);
        lowest = MD_MIN(lowest, position);
        highest = MD_MAX(highest, position);
    }
    return (int64_t)(ceil(highest) - floor(lowest));
}

/* Python's round(value, 15), which gives a quarter turn exact zeros. */
static double to_15_places(double value) {
    double scaled = value * 1e15, whole = rint(scaled);
    if (fabs(scaled - whole) == 0.5) /* the product's own rounding may have made that tie */
        whole = scaled + copysign(0.5, fma(value, 1e15, -scaled));
    return whole / 1e15;
}

static md_status plan_rotation(md_planner *at, const md_step *step, double degrees) {
    degrees = fmod(degrees, 360);
    degrees += degrees < 0 ? 360 : 0;
    double cosine = to_15_places(cos(-degrees * DEGREE));
    double sine = to_15_places(sin(-degrees * DEGREE));
    md_op op = {.kind = MD_OP_WARP, .matrix = {{cosine, sine}, {-sine, cosine}}};
    double center[MD_AXES];
    find_center(at, step, center);
    const int *size = at->size;
    /* All but v1's code for tensors makes a quarter turn by transposing. */
    bool transposes = cosine == 0 && !step->has_center && !(step->v1 && at->stage->is_tensor);
    int64_t result[MD_AXES];
    for (int along = 0; along < MD_AXES; along++) {
        double *row = op.matrix[along];
        row[2] = apply_row(row, -center[MD_X], -center[MD_Y]) + center[along];
        result[along] = !step->expand ? size[along]
                        : transposes  ? size[!along]
                                      : expanded_side(at, row);
    }
    for (int along = 0; along < MD_AXES; along++)
        op.matrix[along][2] = apply_row(op.matrix[along], (double)(size[MD_X] - result[MD_X]) / 2,
                                        (double)(size[MD_Y] - result[MD_Y]) / 2);
    return md_plan_add(at, op, result[MD_X], result[MD_Y]);
}

md_status md_plan_warp(md_planner *at, const md_step *step) {
    if (step->kind == MD_STEP_AFFINE) {
        md_op op = {.kind = MD_OP_WARP};
        memcpy(op.matrix, step->matrix, sizeof op.matrix);
        return md_plan_add(at, op, step->width, step->height);
    }
    if (step->kind == MD_STEP_RANDOM_PERSPECTIVE)
        return md_plan_perspective(at, step);
    double amount = md_draw_amount(at, step);
    if (step->kind == MD_STEP_ROTATE)
        return plan_rotation(at, step, amount);
    if (step->kind == MD_STEP_RANDOM_AFFINE)
        return plan_random_affine(at, step, amount);
    affine by = {.scale = 1};
    int along = step->kind == MD_STEP_SHEAR_X || step->kind == MD_STEP_TRANSLATE_X ? MD_X : MD_Y;
    if (step->kind == MD_STEP_SHEAR_X || step->kind == MD_STEP_SHEAR_Y)
        by.shear[along] = atan(amount) * (180 / M_PI);
    else
        by.shift[along] = trunc(step->is_relative ? (float)(amount * at->size[along]) : amount);
    return add_affine(at, &by);
}
