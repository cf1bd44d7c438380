#include "image/jpeg/baseline.h"

#include "image/jpeg/scan.h"

#include <stdlib.h>

struct md_baseline {
    md_jpeg_kernels kernels;
    md_mcu_rows planes;
    md_reconstructor recon;
    md_lane_set lanes;
};

md_baseline *md_baseline_new(md_cpu_flags cpu) {
    md_baseline *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->kernels = md_jpeg_kernels_for(cpu);
    if (md_lane_set_init(&decoder->lanes, &decoder->kernels))
        return decoder;
    md_baseline_free(decoder);
    return NULL;
}

void md_baseline_free(md_baseline *decoder) {
    if (!decoder)
        return;
    md_buffer_release(decoder->planes.memory);
    md_lane_set_free(&decoder->lanes);
    free(decoder);
}

bool md_baseline_is_regular(md_baseline *decoder, const md_frame *frame) {
    return md_huffman_tables_build(&decoder->lanes.tables, frame) && md_scan_is_whole(frame);
}

bool md_baseline_decode(md_baseline *decoder, const md_frame *frame, const md_span region[MD_AXES],
                        int checked_rows, md_scratch *scratch, md_picture *picture) {
    md_error ignored;
    size_t mcu_count = (size_t)md_frame_mcus(frame, MD_X, frame->size[MD_X]) *
                       (size_t)md_frame_mcus(frame, MD_Y, checked_rows);
    return md_huffman_tables_build(&decoder->lanes.tables, frame) &&
           md_scratch_reserve(&scratch->input, frame->scan.left + MD_LANE_OVERRUN, &ignored) ==
               MD_OK &&
           md_mcu_rows_begin(&decoder->planes, &decoder->kernels, frame, region, scratch, picture,
                             &ignored) == MD_OK &&
           md_reconstruct_begin(&decoder->recon, &decoder->planes) &&
           md_scan_decode(frame, mcu_count, scratch->input->data, &decoder->lanes, &decoder->recon);
}
