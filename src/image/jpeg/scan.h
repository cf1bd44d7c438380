/* Shares a sequential scan out among the lanes, and has their blocks reconstructed in order. */
#ifndef MD_IMAGE_JPEG_SCAN_H
#define MD_IMAGE_JPEG_SCAN_H

#include "image/jpeg/lanes.h"
#include "image/jpeg/reconstruct.h"

/* Whether its markers are the restarts that are due, in order, and then the end of the image. */
bool md_scan_is_whole(const md_frame *frame);

/* Decodes the first `mcu_count` MCUs; false if anything in them is irregular. `data` is for the
 * unstuffed scan, and has room for MD_LANE_OVERRUN bytes more than the frame's. */
bool md_scan_decode(const md_frame *frame, size_t mcu_count, uint8_t *data, md_lane_set *lanes,
                    md_reconstructor *recon);

#endif
