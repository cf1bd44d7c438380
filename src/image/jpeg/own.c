#include "image/jpeg/own.h"

#include "image/jpeg/progressive.h"
#include "image/jpeg/scan.h"

#include <stdlib.h>

struct md_own_jpeg {
    md_jpeg_kernels kernels;
    md_mcu_rows planes;
    md_reconstructor recon;
    md_lane_set lanes;
};

md_own_jpeg *md_own_jpeg_new(md_cpu_flags cpu) {
    md_own_jpeg *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->kernels = md_jpeg_kernels_for(cpu);
    if (md_lane_set_init(&decoder->lanes, &decoder->kernels))
        return decoder;
    md_own_jpeg_free(decoder);
    return NULL;
}

void md_own_jpeg_free(md_own_jpeg *decoder) {
    if (!decoder)
        return;
    md_buffer_release(decoder->planes.memory);
    md_lane_set_free(&decoder->lanes);
    free(decoder);
}

bool md_own_jpeg_is_regular(md_own_jpeg *decoder, const md_frame *frame) {
    return !frame->is_progressive && md_huffman_tables_build(&decoder->lanes.tables, frame) &&
           md_scan_is_whole(frame);
}

bool md_own_jpeg_decode(md_own_jpeg *decoder, const md_frame *frame, const md_span region[MD_AXES],
                        int checked_rows, const md_across_pass *across, md_scratch *scratch,
                        md_picture *picture) {
    md_error ignored;
    if (md_mcu_rows_begin(&decoder->planes, &decoder->kernels, frame, region, across, scratch,
                          picture, &ignored) != MD_OK ||
        !md_reconstruct_begin(&decoder->recon, &decoder->planes))
        return false;
    if (frame->is_progressive)
        return md_progressive_decode(frame, scratch, &decoder->recon);
    size_t mcu_count = (size_t)md_frame_mcus(frame, MD_X, frame->size[MD_X]) *
                       (size_t)md_frame_mcus(frame, MD_Y, checked_rows);
    return md_huffman_tables_build(&decoder->lanes.tables, frame) &&
           md_scratch_reserve(&scratch->input, frame->scan.left + MD_LANE_OVERRUN, &ignored) ==
               MD_OK &&
           md_scan_decode(frame, mcu_count, scratch->input->data, &decoder->lanes, &decoder->recon);
}
