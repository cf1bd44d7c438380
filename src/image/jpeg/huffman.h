/* Huffman tables, in the form that symbols are looked up in. */
#ifndef MD_IMAGE_JPEG_HUFFMAN_H
#define MD_IMAGE_JPEG_HUFFMAN_H

#include "image/jpeg/code.h"

enum {
    MD_PREFIX_BITS = 10,
    MD_PREFIXES = 1 << MD_PREFIX_BITS,
    MD_QUICK_BITS = 18, /* the most that a look-up by prefix consumes */
    MD_LONGEST_SYMBOL = MD_LONGEST_CODE + MD_DC_BITS,
};

/* What a symbol does to a state. Its next coefficient, k, becomes (k | mask) + advance, which for
 * an end of block is the next multiple of 64. */
typedef struct md_symbol {
    unsigned length; /* in bits, of the code and the value; 0 if the bits are no valid symbol */
    unsigned advance, mask;
    int bias; /* added to those bits, gives the coefficient before the new k, modulo 2^16 */
} md_symbol;

typedef struct md_huffman md_huffman;

/* For each prefix, the symbol that it starts; or a length of 0, where it does not settle that. The
 * members are those of md_symbol, in arrays of their own so that each is one load. */
typedef struct md_lookup {
    uint8_t length[MD_PREFIXES], advance[MD_PREFIXES], mask[MD_PREFIXES];
    int16_t bias[MD_PREFIXES];
    int16_t lead[MD_PREFIXES]; /* coefficient k, if the entry has it before its symbol; else 0 */
    const md_huffman *table;
} md_lookup;

/* A zeroed one is ready for md_huffman_build. It must not move after that. */
struct md_huffman {
    md_lookup single;
    /* Of an AC table. Where a prefix starts with a whole coefficient and settles the next symbol
     * too, its entry has both. That is wrong at a block's last coefficient, which `single` is for.
     */
    md_lookup paired;

    md_code code;
    bool is_dc, is_built;
};

/* False if the list is no valid code. Costs little if the table is that already. */
bool md_huffman_build(md_huffman *table, md_code_list list, bool is_dc);

/* The symbol of the code with that rank. `is_negative` if the bit after the code is 0 (F.2.2.1). */
static inline md_symbol md_huffman_symbol(const md_huffman *table, int rank, unsigned code,
                                          unsigned code_length, bool is_negative) {
    const unsigned sixteen_zeros = 0xf0, symbol = table->code.symbols[rank];
    unsigned run = symbol >> 4, size = symbol & 0xf;
    if (size > (table->is_dc ? MD_DC_BITS : MD_AC_BITS))
        return (md_symbol){0};
    bool ends_block = !table->is_dc && size == 0 && symbol != sixteen_zeros;
    return (md_symbol){
        .length = code_length + size,
        .advance = ends_block ? 1 : run + 1,
        .mask = ends_block ? MD_BLOCK_SIZE - 1 : 0,
        .bias = table->is_dc * MD_DC_TAG - (int)(code << size) - is_negative * ((1 << size) - 1),
    };
}

/* The symbol at the top of `bits`, whatever its length. */
static inline md_symbol md_huffman_search(const md_huffman *table, uint64_t bits) {
    unsigned length = md_code_length(&table->code, bits);
    if (length > MD_LONGEST_CODE)
        return (md_symbol){0};
    unsigned code = bits >> (64 - length);
    return md_huffman_symbol(table, (int)code + table->code.to_rank[length], code, length,
                             !(bits << length >> 63));
}

#endif
