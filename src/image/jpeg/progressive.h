/* Reads a progressive file's scans in turn, and then has the region's blocks transformed. */
#ifndef MD_IMAGE_JPEG_PROGRESSIVE_H
#define MD_IMAGE_JPEG_PROGRESSIVE_H

#include "image/jpeg/reconstruct.h"

/* After md_reconstruct_begin. False if anything in the file is irregular, or memory runs out. It
 * uses the scratch's input and tables. */
bool md_progressive_decode(const md_frame *frame, md_scratch *scratch, md_reconstructor *recon);

#endif
