/* The warp that moves each corner of an image inwards by chance. */
#include "image/plan/planner.h"

enum {
    CORNERS = 4,
    UNKNOWNS = 8, /* the matrix, and then the depth */
};

/* Gauss-Jordan elimination, which leaves the solution in the last column. False if there is none.
 */
static bool solve(double rows[UNKNOWNS][UNKNOWNS + 1]) {
    for (int k = 0; k < UNKNOWNS; k++) {
        int best = k;
        for (int i = k + 1; i < UNKNOWNS; i++)
            best = fabs(rows[i][k]) > fabs(rows[best][k]) ? i : best;
        double pivot = rows[best][k];
        if (fabs(pivot) < 1e-9)
            return false;
        for (int j = k; j <= UNKNOWNS; j++) {
            double scaled = rows[best][j] / pivot;
            rows[best][j] = rows[k][j];
            rows[k][j] = scaled;
        }
        for (int i = 0; i < UNKNOWNS; i++)
            for (int j = UNKNOWNS; i != k && j >= k; j--)
                rows[i][j] -= rows[i][k] * rows[k][j];
    }
    return true;
}

md_status md_plan_perspective(md_planner *at, const md_step *step) {
    double distortion = md_draw_amount(at, step), rows[UNKNOWNS][UNKNOWNS + 1] = {0};
    for (int corner = 0; corner < CORNERS; corner++) {
        double from[MD_AXES], to[MD_AXES];
        for (int along = 0; along < MD_AXES; along++) {
            int half = at->size[along] / 2, inwards = md_draw_offset(at, (int)(distortion * half));
            bool is_far = corner >> along & 1;
            from[along] = is_far ? at->size[along] - 1 : 0;
            to[along] = from[along] + (is_far ? -inwards : inwards);
        }
        for (int along = 0; along < MD_AXES; along++) {
            double *row = rows[corner * MD_AXES + along];
            memcpy(row + 3 * along, (double[]){to[MD_X], to[MD_Y], 1}, 3 * sizeof *row);
            memcpy(row + 3 * MD_AXES,
                   (double[]){-from[along] * to[MD_X], -from[along] * to[MD_Y], from[along]},
                   3 * sizeof *row);
        }
    }
    if (!solve(rows)) /* three corners are in line, as those of a single row of pixels are */
        return MD_OK;
    md_op op = {.kind = MD_OP_WARP};
    for (int i = 0; i < UNKNOWNS; i++) /* torchvision keeps them in single precision */
        *(i < 3 * MD_AXES ? &op.matrix[i / 3][i % 3] : &op.depth[i % 3]) = (float)rows[i][UNKNOWNS];
    return md_plan_add_same_size(at, op);
}
