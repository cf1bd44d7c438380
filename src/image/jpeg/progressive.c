#include "image/jpeg/progressive.h"

#include "image/jpeg/progressive_scan.h"
#include "image/jpeg/unstuff.h"

enum {
    MOST_SCANS = 64, /* encoders write about 10 */
    UNSENT = UINT8_MAX,
};

typedef struct progression {
    const md_frame *frame;
    md_code_list codes[2][MD_CODE_SLOTS]; /* as in the frame, and as redefined since */
    md_coefficients components[MD_CHANNELS];
    uint8_t missing_bits[MD_CHANNELS][MD_BLOCK_SIZE]; /* of each coefficient so far, or UNSENT */
} progression;

static bool lay_out(progression *at, const md_span mcus[MD_AXES], md_buffer **memory) {
    const md_frame *frame = at->frame;
    size_t starts[MD_CHANNELS][2], size = 0, blocks = 0;
    for (int c = 0; c < frame->component_count; c++) {
        md_coefficients *all = &at->components[c];
        for (int axis = 0; axis < MD_AXES; axis++) {
            int each = all->mcu_blocks[axis] = c ? 1 : frame->luma_blocks[axis];
            all->size[axis] = c ? md_frame_mcus(frame, axis, frame->size[axis])
                                : (int)md_divide_up(frame->size[axis], MD_BLOCK_SIDE);
            all->held[axis] = (md_span){mcus[axis].start * each, mcus[axis].size * each};
        }
        blocks += (size_t)all->size[MD_X] * all->size[MD_Y];
        starts[c][0] = size;
        size +=
            (size_t)all->held[MD_X].size * all->held[MD_Y].size * MD_BLOCK_SIZE * sizeof(int16_t);
        starts[c][1] = size;
        size += (size_t)all->size[MD_X] * all->size[MD_Y] * sizeof(uint64_t);
        size += -size % MD_ROW_ALIGNMENT;
    }
    /* Each block has a bit at least, so a short file costs little whatever size it claims. */
    if (blocks > 8 * frame->scan.left || md_scratch_reserve(memory, size, &(md_error){0}) != MD_OK)
        return false;
    uint8_t *data = memset((*memory)->data, 0, size);
    for (int c = 0; c < frame->component_count; c++) {
        at->components[c].blocks = (int16_t *)(data + starts[c][0]);
        at->components[c].nonzero = (uint64_t *)(data + starts[c][1]);
        memset(at->missing_bits[c], UNSENT, MD_BLOCK_SIZE);
    }
    return true;
}

/* B.2.4.2 */
static bool define_codes(progression *at, md_cursor segment) {
    while (segment.left) {
        int name = md_cursor_byte(&segment), is_ac = name >> 4, slot = name & 0xf;
        md_code_list list = {.counts = md_cursor_take(&segment, MD_LONGEST_CODE)};
        if (segment.failed || is_ac > 1 || slot >= MD_CODE_SLOTS ||
            md_code_list_size(list) > MD_SYMBOLS)
            return false;
        list.symbols = md_cursor_take(&segment, md_code_list_size(list));
        at->codes[is_ac][slot] = list;
    }
    return !segment.failed;
}

/* False unless the scan sends what is due: first the DC, and each bit once and in order. */
static bool count_sent(uint8_t missing[MD_BLOCK_SIZE], const md_progressive_scan *scan) {
    bool is_due = scan->first == 0 || missing[0] != UNSENT;
    for (int k = scan->first; k <= scan->last; k++) {
        is_due &= missing[k] == (scan->refines ? scan->dropped_bits + 1 : UNSENT);
        missing[k] = (uint8_t)scan->dropped_bits;
    }
    return is_due;
}

/* B.2.3 */
static bool read_scan_header(progression *at, md_cursor segment, md_progressive_scan *scan) {
    const md_frame *frame = at->frame;
    int count = scan->component_count = md_cursor_byte(&segment);
    md_cursor selectors = md_cursor_split(&segment, 2 * (uint64_t)count);
    scan->first = md_cursor_byte(&segment);
    scan->last = md_cursor_byte(&segment);
    int approximation = md_cursor_byte(&segment), dropped_before = approximation >> 4;
    scan->dropped_bits = approximation & 0xf;
    scan->refines = dropped_before > 0;
    bool is_ac = scan->first > 0;
    if (segment.failed || segment.left || count < 1 || scan->dropped_bits > MD_MOST_DROPPED_BITS ||
        (scan->refines && dropped_before != scan->dropped_bits + 1) ||
        (is_ac ? count > 1 || scan->last < scan->first || scan->last >= MD_BLOCK_SIZE : scan->last))
        return false;
    for (int i = 0, c = 0; i < count; i++, c++) {
        int id = md_cursor_byte(&selectors), slots = md_cursor_byte(&selectors);
        int slot = is_ac ? slots & 0xf : slots >> 4;
        while (c < frame->component_count && frame->components[c].id != id)
            c++;
        if (c == frame->component_count || slot >= MD_CODE_SLOTS ||
            !count_sent(at->missing_bits[c], scan))
            return false;
        scan->components[i] = &at->components[c];
        scan->codes[i] = at->codes[is_ac][slot];
    }
    for (int axis = 0; axis < MD_AXES; axis++)
        scan->mcus[axis] = md_frame_mcus(frame, axis, frame->size[axis]);
    return true;
}

/* libjpeg reads them all before it gives a pixel, and so finds damage below the region too. */
static bool read_scans(progression *at, uint8_t *unstuffed) {
    md_cursor file = at->frame->scan;
    for (int scans = 0; scans <= MOST_SCANS && md_cursor_byte(&file) == MD_ESCAPE;) {
        int marker = md_cursor_byte(&file);
        if (marker == MD_END_OF_IMAGE)
            return true;
        md_cursor segment = md_cursor_split(&file, md_cursor_be(&file, 2) - 2);
        if (marker == MD_DEFINE_CODES && !file.failed && define_codes(at, segment))
            continue;
        md_progressive_scan scan;
        if (marker != MD_START_OF_SCAN || !read_scan_header(at, segment, &scan))
            return false;
        scan.data = md_cursor_over(unstuffed, md_unstuff(&file, unstuffed));
        memset(unstuffed + scan.data.left, 0, MD_SCAN_OVERRUN);
        if (!md_progressive_scan_decode(&scan))
            return false;
        scans++;
    }
    return false;
}

static bool transform(const progression *at, const md_reconstructor *recon, int mcu_row) {
    const md_mcu_rows *planes = recon->planes;
    for (int c = 0; c < at->frame->component_count; c++) {
        const md_coefficients *all = &at->components[c];
        int down = all->mcu_blocks[MD_Y];
        for (int y = mcu_row * down; y < (mcu_row + 1) * down; y++) {
            md_block_run run = {
                .blocks = md_coefficients_at(all, all->held[MD_X].start, y),
                .samples = md_mcu_rows_samples(planes, c, y * MD_BLOCK_SIDE),
                .count = (size_t)all->held[MD_X].size,
                .block_step = MD_BLOCK_SIZE,
                .sample_step = MD_BLOCK_SIDE,
                .stride = planes->stride,
            };
            if (!planes->kernels->idct(&run, &recon->quantisers[c]))
                return false;
        }
    }
    return true;
}

bool md_progressive_decode(const md_frame *frame, md_scratch *scratch, md_reconstructor *recon) {
    /* libjpeg smooths the blocks of a file that leaves bits unsent. */
    static const uint8_t none_missing[MD_CHANNELS][MD_BLOCK_SIZE] = {0};
    const md_span *mcus = recon->planes->mcus;
    progression at = {.frame = frame};
    memcpy(at.codes, frame->codes, sizeof at.codes);
    if (md_scratch_reserve(&scratch->input, frame->scan.left + MD_SCAN_OVERRUN, &(md_error){0}) !=
            MD_OK ||
        !lay_out(&at, mcus, &scratch->tables) || !read_scans(&at, scratch->input->data) ||
        memcmp(at.missing_bits, none_missing, sizeof none_missing) != 0) {
        md_buffer_release(scratch->tables); /* libjpeg is about to take as much */
        scratch->tables = NULL;
        return false;
    }
    for (int row = mcus[MD_Y].start; row < mcus[MD_Y].start + mcus[MD_Y].size; row++) {
        if (!transform(&at, recon, row))
            return false;
        md_mcu_rows_finish(recon->planes, row);
    }
    return true;
}
