/* Only the first lane of a round starts where an MCU is known to. The others start at arbitrary
 * bits and decode nonsense, until by chance a block of theirs ends where a true one does, with the
 * same table to come. From there on they are right. The lane before proves it, by arriving at one
 * of their marks in the same state. No block is used without that proof, so a bad guess costs only
 * time.
 */
#include "image/jpeg/scan.h"

#include "image/jpeg/unstuff.h"

enum {
    /* What a lane is given, if its blocks are of average length. It has room for shorter ones. */
    SHARE_BLOCKS = 512,
    /* Within about this many blocks, a lane has usually fallen into step. */
    OVERLAP_BLOCKS = 16,
    RESTART_MARKERS = 8,
};

/* The MCUs between two restart markers, or all of them. */
typedef struct interval {
    size_t bit, end;       /* of what is still to be decoded */
    size_t wanted, beyond; /* how many of its MCUs are still to be decoded, and how many never */
} interval;

typedef struct scan_decoder {
    md_lane_set *lanes;
    md_reconstructor *recon;
    size_t mcu_blocks, mcu_size;

    md_cursor stuffed;
    uint8_t *data;
    size_t size;
    size_t interval_mcus, intervals_read;
    size_t mcu_count, wanted;
} scan_decoder;

static bool has_interval(const scan_decoder *at) {
    return at->intervals_read * at->interval_mcus < at->wanted;
}

static bool read_interval(scan_decoder *at, interval *next) {
    const uint8_t restart[] = {MD_ESCAPE,
                               MD_FIRST_RESTART + (at->intervals_read - 1) % RESTART_MARKERS};
    if (at->intervals_read && !md_cursor_match(&at->stuffed, restart, sizeof restart))
        return false;
    size_t first = at->intervals_read++ * at->interval_mcus;
    next->bit = at->size * 8;
    at->size += md_unstuff(&at->stuffed, at->data + at->size);
    next->end = at->size * 8;
    next->wanted = MD_MIN(at->interval_mcus, at->wanted - first);
    next->beyond = MD_MIN(at->interval_mcus, at->mcu_count - first) - next->wanted;
    memset(at->data + at->size, 0, MD_LANE_OVERRUN);
    return true;
}

/* Brings a lane that is known to be right to the end of an MCU, and hands on what it holds. */
static bool drain(scan_decoder *at, interval *part, md_lane *lane) {
    size_t begun =
        (size_t)md_divide_up(md_huffman_reach(&lane->state) - lane->unread, at->mcu_size);
    size_t count = MD_MIN(begun, part->wanted);
    int16_t *blocks = lane->unread, *end = blocks + count * at->mcu_size;
    md_lane_rewind(lane, end);
    md_huffman_state state = lane->state;
    while (md_huffman_reach(&state) < end)
        md_huffman_step(&state, &at->lanes->tables, at->data);
    lane->state = state;
    lane->unread = end;
    part->bit = state.bit;
    part->wanted -= count;
    return md_huffman_reach(&state) == end && state.bit <= part->end &&
           md_reconstruct_mcus(at->recon, blocks, count);
}

/* Steps `lane` on until it is in the state of one of the marks of `ahead`, and returns that. NULL
 * if it passes them all, or has no room or need to go on. */
static const md_huffman_state *catch_up(const scan_decoder *at, const interval *part, md_lane *lane,
                                        const md_lane *ahead) {
    size_t held = (size_t)(md_huffman_reach(&lane->state) - lane->unread);
    if (held >= part->wanted * at->mcu_size)
        return NULL;
    for (const md_huffman_state *mark = ahead->marks; mark < ahead->marks + ahead->mark_count;
         mark++) {
        while (lane->state.bit < mark->bit) {
            if (md_lane_is_full(lane) || lane->mark_count == MD_LANE_MARKS)
                return NULL;
            md_lane_make_room(lane);
            md_huffman_state state = lane->marks[lane->mark_count++] = lane->state;
            for (int i = 0; i < MD_BURST_STEPS && state.bit < mark->bit; i++)
                md_huffman_step(&state, &at->lanes->tables, at->data);
            lane->state = state;
        }
        if (lane->state.bit == mark->bit && lane->state.phase == mark->phase)
            return mark;
    }
    return NULL;
}

/* Spreads the lanes over the bits that should hold the next MCUs, and returns how many it used. */
static int spread_lanes(const scan_decoder *at, const interval *part) {
    double block_bits =
        (double)(part->end - part->bit) / (double)((part->wanted + part->beyond) * at->mcu_blocks);
    size_t blocks = part->wanted * at->mcu_blocks;
    size_t rounds = (size_t)md_divide_up(blocks, MD_LANES * SHARE_BLOCKS);
    size_t overlap = (size_t)(block_bits * OVERLAP_BLOCKS);
    size_t span = (size_t)(block_bits * (double)blocks / (double)rounds);
    int count = span > 2 * overlap ? MD_LANES : 1;
    size_t share = count > 1 ? (span - overlap) / MD_LANES : span;
    for (int i = 0; i < count; i++) {
        md_lane *lane = &at->lanes->lanes[i];
        md_lane_start(lane, part->bit + i * share);
        lane->goal = lane->state.bit + share + overlap + 1;
        lane->limit = part->end;
    }
    return count;
}

/* Hands on at least one more MCU. */
static bool decode_round(scan_decoder *at, interval *part) {
    int count = spread_lanes(at, part);
    md_lane_set_run(at->lanes, count);
    md_lane *lane = at->lanes->lanes;
    for (md_lane *ahead = lane + 1; ahead < at->lanes->lanes + count; ahead++) {
        const md_huffman_state *mark = catch_up(at, part, lane, ahead);
        if (!mark)
            continue;
        const int16_t *met = md_huffman_reach(&lane->state);
        if (!drain(at, part, lane))
            return false;
        if (!part->wanted)
            return true;
        ahead->unread = md_huffman_reach(mark) + (lane->unread - met);
        if (ahead->unread <= md_huffman_reach(&ahead->state))
            lane = ahead;
    }
    return drain(at, part, lane);
}

static bool finish_interval(scan_decoder *at, interval *part) {
    while (part->wanted)
        if (!decode_round(at, part))
            return false;
    return true;
}

/* Intervals that fit a lane need no guesses: each lane takes one. */
static bool decode_short_intervals(scan_decoder *at) {
    interval parts[MD_LANES];
    int count = 0;
    for (; count < MD_LANES && has_interval(at); count++) {
        md_lane *lane = &at->lanes->lanes[count];
        if (!read_interval(at, &parts[count]))
            return false;
        md_lane_start(lane, parts[count].bit);
        lane->goal = lane->limit = parts[count].end;
    }
    md_lane_set_run(at->lanes, count);
    for (int i = 0; i < count; i++) {
        md_lane *lane = &at->lanes->lanes[i];
        if (!drain(at, &parts[i], lane))
            return false;
        /* The lane was out of marks. Further rounds will need all the lanes. */
        if (parts[i].wanted) {
            for (; i < count; i++)
                if (!finish_interval(at, &parts[i]))
                    return false;
        }
    }
    return true;
}

static size_t count_mcus(const md_frame *frame) {
    return (size_t)md_frame_mcus(frame, MD_X, frame->size[MD_X]) *
           (size_t)md_frame_mcus(frame, MD_Y, frame->size[MD_Y]);
}

bool md_scan_is_whole(const md_frame *frame) {
    size_t due = frame->restart_interval ? (count_mcus(frame) - 1) / frame->restart_interval : 0;
    const uint8_t *at = frame->scan.at, *end = at + frame->scan.left;
    for (size_t seen = 0; (at = memchr(at, MD_ESCAPE, (size_t)(end - at))) && end - at >= 2;
         at += 2) {
        if (at[1] == 0)
            continue;
        if (seen == due)
            return at[1] == MD_END_OF_IMAGE;
        if (at[1] != MD_FIRST_RESTART + seen++ % RESTART_MARKERS)
            return false;
    }
    return false;
}

bool md_scan_decode(const md_frame *frame, size_t mcu_count, uint8_t *data, md_lane_set *lanes,
                    md_reconstructor *recon) {
    size_t all = count_mcus(frame);
    scan_decoder at = {
        .lanes = lanes,
        .recon = recon,
        .mcu_blocks = (size_t)md_frame_mcu_blocks(frame),
        .mcu_size = (size_t)md_frame_mcu_blocks(frame) * MD_BLOCK_SIZE,
        .stuffed = frame->scan,
        .data = data,
        .interval_mcus = frame->restart_interval ? (size_t)frame->restart_interval : all,
        .mcu_count = all,
        .wanted = mcu_count,
    };
    lanes->data = data;
    bool are_short =
        at.interval_mcus * at.mcu_blocks <= MD_LANE_BLOCKS && at.interval_mcus * 2 < mcu_count;
    while (has_interval(&at)) {
        interval part;
        if (are_short ? !decode_short_intervals(&at)
                      : !(read_interval(&at, &part) && finish_interval(&at, &part)))
            return false;
    }
    return true;
}
