#include "image/jpeg/baseline.h"

#include "image/jpeg/scan.h"

#include <stdlib.h>

struct md_baseline {
    md_jpeg_kernels kernels;
    md_band band;
    md_painter painter;
    md_lane_set lanes;
};

md_baseline *md_baseline_new(md_tier tier) {
    md_baseline *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->kernels = md_jpeg_kernels_up_to(tier);
    if (md_lane_set_init(&decoder->lanes, &decoder->kernels))
        return decoder;
    md_baseline_free(decoder);
    return NULL;
}

void md_baseline_free(md_baseline *decoder) {
    if (!decoder)
        return;
    md_buffer_release(decoder->band.memory);
    md_lane_set_free(&decoder->lanes);
    free(decoder);
}

bool md_baseline_decode(md_baseline *decoder, const md_frame *frame, const md_span region[MD_AXES],
                        int checked_rows, md_scratch *scratch, md_picture *picture) {
    md_error ignored;
    size_t mcu_count = (size_t)md_frame_mcus(frame, MD_X, frame->size[MD_X]) *
                       (size_t)md_frame_mcus(frame, MD_Y, checked_rows);
    return md_codebook_build(&decoder->lanes.book, frame) &&
           md_scratch_reserve(&scratch->input, frame->scan.left + MD_LANE_OVERRUN, &ignored) ==
               MD_OK &&
           md_band_begin(&decoder->band, &decoder->kernels, frame, region, scratch, picture,
                         &ignored) == MD_OK &&
           md_painter_begin(&decoder->painter, &decoder->band) &&
           md_scan_decode(frame, mcu_count, scratch->input->data, &decoder->lanes,
                          &decoder->painter);
}
