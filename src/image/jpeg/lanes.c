#include "image/jpeg/lanes.h"

#include "base/numbers.h"

#include <stdlib.h>

enum {
    /* Few, so that they are still in the nearest cache when they are written. */
    ZEROED_AT_ONCE = 16 * MD_BLOCK_SIZE,
};

bool md_lane_set_init(md_lane_set *lanes, const md_jpeg_kernels *kernels) {
    const size_t cache_line = 64;
    lanes->kernels = kernels;
    for (int i = 0; i < MD_LANES; i++) {
        lanes->lanes[i].blocks = aligned_alloc(cache_line, MD_LANE_SIZE * sizeof(int16_t));
        if (!lanes->lanes[i].blocks)
            return false;
    }
    return true;
}

void md_lane_set_free(md_lane_set *lanes) {
    for (int i = 0; i < MD_LANES; i++)
        free(lanes->lanes[i].blocks);
}

void md_lane_start(md_lane *lane, size_t bit) {
    lane->state = (md_huffman_state){.bit = bit, .origin = lane->blocks};
    lane->unread = lane->zeroed = lane->blocks;
    lane->mark_count = 0;
    md_lane_make_room(lane);
}

void md_lane_make_room(md_lane *lane) {
    const int16_t *needed = md_huffman_reach(&lane->state) + MD_LANE_SLACK * MD_BLOCK_SIZE;
    while (lane->zeroed < needed) {
        ptrdiff_t left = lane->blocks + MD_LANE_SIZE - lane->zeroed;
        ptrdiff_t count = MD_MIN(left, ZEROED_AT_ONCE);
        memset(lane->zeroed, 0, count * sizeof *lane->zeroed);
        lane->zeroed += count;
    }
}

void md_lane_rewind(md_lane *lane, const int16_t *reach) {
    while (md_huffman_reach(&lane->state) > reach)
        lane->state = lane->marks[--lane->mark_count];
}

static bool can_run(const md_lane *lane) {
    return lane->state.bit <= lane->limit && lane->mark_count < MD_LANE_MARKS &&
           !md_lane_is_full(lane);
}

/* A lane that is past its goal runs on while others need to, since that costs nothing. */
void md_lane_set_run(md_lane_set *lanes, int count) {
    const md_huffman_state idle = {.origin = lanes->waste};
    for (;;) {
        md_huffman_state states[MD_LANES];
        bool is_running[MD_LANES], is_needed = false;
        for (int i = 0; i < MD_LANES; i++) {
            const md_lane *lane = &lanes->lanes[i];
            is_running[i] = i < count && can_run(lane);
            is_needed |= is_running[i] && lane->state.bit < lane->goal;
            states[i] = is_running[i] ? lane->state : idle;
        }
        if (!is_needed)
            return;
        for (int i = 0; i < MD_LANES; i++)
            if (is_running[i])
                md_lane_make_room(&lanes->lanes[i]);
        lanes->kernels->burst(states, &lanes->tables, lanes->data);
        for (int i = 0; i < MD_LANES; i++) {
            md_lane *lane = &lanes->lanes[i];
            if (is_running[i]) {
                lane->marks[lane->mark_count++] = lane->state;
                lane->state = states[i];
            }
        }
    }
}
