#include "image/jpeg/codebook.h"

#include "base/numbers.h"

/* The stream takes a block's diagonals in turn, down the odd ones and up the even (figure A.6). */
static void fill_places(md_codebook *book) {
    const int last = MD_BLOCK_SIDE - 1;
    int k = 0;
    for (int diagonal = 0; diagonal <= 2 * last; diagonal++) {
        for (int i = MD_MAX(diagonal - last, 0); i <= MD_MIN(diagonal, last); i++) {
            int row = diagonal % 2 ? i : diagonal - i;
            book->place_of[k++] = (uint16_t)md_block_place(row, diagonal - row);
        }
    }
    for (; k < MD_CODEBOOK_SIZE; k++)
        book->place_of[k] = book->place_of[k - MD_BLOCK_SIZE] + MD_BLOCK_SIZE;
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

bool md_codebook_build(md_codebook *book, const md_frame *frame) {
    if (!book->period)
        fill_places(book);
    int owners[MD_CHANNELS] = {0};
    for (int c = 0; c < frame->component_count; c++) {
        owners[c] = first_alike(frame, c);
        if (owners[c] == c && !(md_huffman_build(&book->dc[c], frame->components[c].dc, true) &&
                                md_huffman_build(&book->ac[c], frame->components[c].ac, false)))
            return false;
    }
    int blocks = owners[1] || owners[2] ? md_frame_mcu_blocks(frame) : 1;
    book->period = (unsigned)blocks * MD_BLOCK_SIZE;
    for (int k = 0, block = 0; k < MD_CODEBOOK_SIZE; k += MD_BLOCK_SIZE) {
        int owner = owners[md_frame_component_of(frame, block)];
        block = block + 1 < blocks ? block + 1 : 0;
        if (book->lookup_of[k] == &book->dc[owner].single)
            continue;
        book->lookup_of[k] = &book->dc[owner].single;
        for (int i = 1; i < MD_BLOCK_SIZE - 1; i++)
            book->lookup_of[k + i] = &book->ac[owner].paired;
        book->lookup_of[k + MD_BLOCK_SIZE - 1] = &book->ac[owner].single;
    }
    return true;
}
