/* A Huffman code, in the canonical form that settles a symbol of any length. */
#ifndef MD_IMAGE_JPEG_CODE_H
#define MD_IMAGE_JPEG_CODE_H

#include "image/jpeg/frame.h"

typedef struct md_code {
    /* For each length: the first 16 bits that start a longer code, and from a code to its rank. */
    uint16_t limits[MD_LONGEST_CODE];
    int32_t to_rank[MD_LONGEST_CODE + 1];
    uint8_t counts[MD_LONGEST_CODE], symbols[MD_SYMBOLS];
} md_code;

/* How many symbols a list has, by its counts. */
static inline size_t md_code_list_size(md_code_list list) {
    size_t size = 0;
    for (int i = 0; i < MD_LONGEST_CODE; i++)
        size += list.counts[i];
    return size;
}

static inline bool md_code_lists_match(md_code_list a, md_code_list b) {
    return memcmp(a.counts, b.counts, MD_LONGEST_CODE) == 0 &&
           memcmp(a.symbols, b.symbols, md_code_list_size(a)) == 0;
}

/* Numbers the codes (C.2). It refuses all that libjpeg does, such as a code of only ones. */
static inline bool md_code_assign(md_code *made, md_code_list list, bool is_dc) {
    const int largest_dc_symbol = 15;
    int code = 0, rank = 0;
    for (int length = 1; length <= MD_LONGEST_CODE; length++, code *= 2) {
        made->to_rank[length] = rank - code;
        code += made->counts[length - 1] = list.counts[length - 1];
        rank += list.counts[length - 1];
        if (code >= 1 << length)
            return false;
        made->limits[length - 1] = (uint16_t)(code << (MD_LONGEST_CODE - length));
    }
    memcpy(made->symbols, list.symbols, (size_t)rank);
    for (int i = 0; is_dc && i < rank; i++)
        if (made->symbols[i] > largest_dc_symbol)
            return false;
    return true;
}

/* Of the code at the top of `bits`; over MD_LONGEST_CODE if they are none. */
static inline unsigned md_code_length(const md_code *code, uint64_t bits) {
    typedef uint16_t lanes __attribute__((vector_size(MD_LONGEST_CODE)));
    lanes limits[2], first_bits = (lanes){0} + (uint16_t)(bits >> (64 - MD_LONGEST_CODE));
    memcpy(limits, code->limits, sizeof limits);
    uint64_t passed[2];
    lanes sum = -(lanes)((first_bits >= limits[0]) + (first_bits >= limits[1]));
    memcpy(passed, &sum, sizeof sum);
    return 1 + (unsigned)((passed[0] + passed[1]) * UINT64_C(0x0001000100010001) >> 48);
}

#endif
