/* Runs Huffman decoders side by side, each in a lane of its own, and keeps their bounds. */
#ifndef MD_IMAGE_JPEG_LANES_H
#define MD_IMAGE_JPEG_LANES_H

#include "image/jpeg/kernels.h"

enum {
    MD_LANE_BLOCKS = 1024,
    MD_LANE_MARKS = 512,
    /* A lane that has just room for a burst can still finish its MCU, and a run past that. */
    MD_LANE_SLACK = MD_BURST_BLOCKS + MD_MCU_BLOCKS + 1,
    MD_LANE_SIZE = (MD_LANE_BLOCKS + MD_LANE_SLACK) * MD_BLOCK_SIZE,
    /* Bytes that must be readable after the last bit at which a burst may start: for the same. */
    MD_LANE_OVERRUN = (MD_BURST_STEPS + MD_MCU_BLOCKS * MD_BLOCK_SIZE) * MD_LONGEST_SYMBOL / 8 + 16,
};

typedef struct md_lane {
    md_huffman_state state;
    size_t goal, limit; /* it should get to the first of these bits, and stops after the second */
    int16_t *unread;    /* the first block not yet handed on */
    int16_t *zeroed;    /* the end of the blocks that are ready to be written */
    int mark_count;
    md_huffman_state marks[MD_LANE_MARKS]; /* the state at the start of each burst */
    int16_t *blocks;                       /* MD_LANE_SIZE coefficients */
} md_lane;

typedef struct md_lane_set {
    const md_jpeg_kernels *kernels;
    const uint8_t *data;
    md_huffman_tables tables;
    md_lane lanes[MD_LANES];
    int16_t waste[MD_BURST_REACH]; /* what stopped lanes write to */
} md_lane_set;

/* `lanes` starts zeroed. False when memory runs out; md_lane_set_free ends it either way. */
bool md_lane_set_init(md_lane_set *lanes, const md_jpeg_kernels *kernels);
void md_lane_set_free(md_lane_set *lanes);

/* Empties the lane, and has it take `bit` for the start of an MCU. */
void md_lane_start(md_lane *lane, size_t bit);

static inline bool md_lane_is_full(const md_lane *lane) {
    return md_huffman_reach(&lane->state) >= lane->blocks + MD_LANE_BLOCKS * MD_BLOCK_SIZE;
}

/* Zeroes enough blocks for a burst and the rest of its MCU. The lane must not be full. */
void md_lane_make_room(md_lane *lane);

/* Takes the lane back to its last mark that is not past `reach`. */
void md_lane_rewind(md_lane *lane, const int16_t *reach);

/* Runs the first `count` lanes until each is at its goal, or full. */
void md_lane_set_run(md_lane_set *lanes, int count);

#endif
