#include "image/jpeg/huffman_tables.h"

#include "base/numbers.h"

/* The stream takes a block's diagonals in turn, down the odd ones and up the even (figure A.6). */
static void fill_dezigzag(md_huffman_tables *tables) {
    const int last = MD_BLOCK_SIDE - 1;
    int k = 0;
    for (int diagonal = 0; diagonal <= 2 * last; diagonal++) {
        for (int i = MD_MAX(diagonal - last, 0); i <= MD_MIN(diagonal, last); i++) {
            int row = diagonal % 2 ? i : diagonal - i;
            tables->dezigzag[k++] = (uint16_t)md_block_index(row, diagonal - row);
        }
    }
    for (; k < MD_BURST_REACH; k++)
        tables->dezigzag[k] = tables->dezigzag[k - MD_BLOCK_SIZE] + MD_BLOCK_SIZE;
}

/* The first component that is coded as this one is. Sharing tables saves cache. */
static int first_alike(const md_frame *frame, int component) {
    const md_component *all = frame->components;
    int first = 0;
    while (first < component && !(md_code_lists_match(all[first].dc, all[component].dc) &&
                                  md_code_lists_match(all[first].ac, all[component].ac)))
        first++;
    return first;
}

bool md_huffman_tables_build(md_huffman_tables *tables, const md_frame *frame) {
    if (!tables->period)
        fill_dezigzag(tables);
    int owners[MD_CHANNELS] = {0};
    for (int c = 0; c < frame->component_count; c++) {
        owners[c] = first_alike(frame, c);
        if (owners[c] == c && !(md_huffman_build(&tables->dc[c], frame->components[c].dc, true) &&
                                md_huffman_build(&tables->ac[c], frame->components[c].ac, false)))
            return false;
    }
    int blocks = owners[1] || owners[2] ? md_frame_mcu_blocks(frame) : 1;
    tables->period = (unsigned)blocks * MD_BLOCK_SIZE;
    for (int k = 0, block = 0; k < MD_BURST_REACH; k += MD_BLOCK_SIZE) {
        int owner = owners[md_frame_component_of(frame, block)];
        block = block + 1 < blocks ? block + 1 : 0;
        if (tables->lookup_of[k] == &tables->dc[owner].single)
            continue;
        tables->lookup_of[k] = &tables->dc[owner].single;
        for (int i = 1; i < MD_BLOCK_SIZE - 1; i++)
            tables->lookup_of[k + i] = &tables->ac[owner].paired;
        tables->lookup_of[k + MD_BLOCK_SIZE - 1] = &tables->ac[owner].single;
    }
    return true;
}
