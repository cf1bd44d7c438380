#include "image/jpeg/huffman_tables.h"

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
    for (int k = 0; !tables->period && k < MD_BURST_REACH; k++)
        tables->dezigzag[k] = (uint16_t)(k - k % MD_BLOCK_SIZE + md_dezigzag[k % MD_BLOCK_SIZE]);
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
