/* The crop of "SSD: Single Shot MultiBox Detector", as torchvision draws it. */
#include "image/plan/planner.h"

enum {
    MOST_OVERLAPS = 200 /* that are drawn, where torchvision would go on for ever */
};

static float overlap(md_box box, const md_span crop[MD_AXES]) {
    box = md_box_convert(box, MD_BOXES_XYXY);
    float shared = 1, own = 1, cropped = 1;
    for (int along = 0; along < MD_AXES; along++) {
        float start = (float)crop[along].start, size = (float)crop[along].size;
        shared *= fminf(box.at[1][along], start + size) - fmaxf(box.at[0][along], start);
        own *= box.at[1][along] - box.at[0][along];
        cropped *= size;
    }
    return shared / (own + cropped - shared);
}

static bool draw_crop(md_planner *at, const md_step *step, float least, md_span crop[MD_AXES]) {
    for (int along = 0; along < MD_AXES; along++) {
        float share = md_draw_float(at, step->scale[0], step->scale[1]);
        int size = (int)((float)at->size[along] * share);
        crop[along] =
            (md_span){(int)((float)(at->size[along] - size) * md_draw_float(at, 0, 1)), size};
    }
    double ratio = crop[MD_Y].size ? (double)crop[MD_X].size / crop[MD_Y].size : NAN;
    for (size_t i = 0; ratio >= step->ratio[0] && ratio <= step->ratio[1] && i < at->boxes->count;
         i++)
        if (md_box_is_centred_in(at->boxes->moved[i], crop) &&
            overlap(at->boxes->moved[i], crop) >= least)
            return true;
    return false;
}

md_status md_plan_iou_crop(md_planner *at, const md_step *step) {
    if (!at->boxes || !at->boxes->count)
        return MD_OK;
    md_route route = md_route_of(at->ops, at->size, at->boxes->is_upright);
    md_boxes_follow(at->boxes, &route);
    for (int i = 0; i < MOST_OVERLAPS; i++) {
        double least = md_draw_amount(at, step);
        if (least >= 1)
            break;
        md_span crop[MD_AXES];
        for (int try = 0; try < step->tries; try++)
            if (draw_crop(at, step, (float)least, crop))
                return md_plan_crop(at, crop[MD_X].start, crop[MD_Y].start, crop[MD_X].size,
                                    crop[MD_Y].size);
    }
    return MD_OK;
}
