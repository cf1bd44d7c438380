#include "image/jpeg/huffman.h"

bool md_code_lists_match(md_code_list a, md_code_list b) {
    return memcmp(a.counts, b.counts, MD_LONGEST_CODE) == 0 &&
           memcmp(a.symbols, b.symbols, MD_SYMBOLS) == 0;
}

/* Numbers the codes (C.2). It refuses all that libjpeg does, such as a code of only ones. */
static bool assign_codes(md_huffman *table) {
    const int largest_dc_symbol = 15;
    int code = 0, rank = 0;
    for (int length = 1; length <= MD_LONGEST_CODE; length++, code *= 2) {
        table->to_rank[length] = rank - code;
        code += table->counts[length - 1];
        rank += table->counts[length - 1];
        if (code >= 1 << length || rank > MD_SYMBOLS)
            return false;
        table->limit[length] = (uint32_t)code << (MD_LONGEST_CODE - length);
    }
    for (int i = 0; table->is_dc && i < rank; i++)
        if (table->symbols[i] > largest_dc_symbol)
            return false;
    return true;
}

static void fill(md_huffman *table, size_t first, size_t count, md_symbol symbol) {
    if (symbol.length > MD_QUICK_BITS)
        return;
    memset(table->length + first, (int)symbol.length, count);
    memset(table->advance + first, (int)symbol.advance, count);
    memset(table->mask + first, symbol.mask, count);
    for (size_t i = first; i < first + count; i++)
        table->bias[i] = (int16_t)symbol.bias;
}

/* A prefix settles a symbol if it holds the code and the bit after it, which is the value's sign.
 */
static void fill_prefixes(md_huffman *table) {
    memset(table->length, 0, sizeof table->length);
    int rank = 0;
    for (unsigned length = 1; length < MD_PREFIX_BITS; length++) {
        size_t count = MD_PREFIXES >> (length + 1);
        for (int i = 0; i < table->counts[length - 1]; i++, rank++) {
            unsigned code = (unsigned)(rank - table->to_rank[length]);
            for (unsigned sign = 0; sign < 2; sign++)
                fill(table, (2 * code + sign) * count, count,
                     md_huffman_symbol(table, rank, code, length, !sign));
        }
    }
}

bool md_huffman_build(md_huffman *table, md_code_list list, bool is_dc) {
    if (table->is_built && table->is_dc == is_dc &&
        md_code_lists_match(list, (md_code_list){table->counts, table->symbols}))
        return true;
    memcpy(table->counts, list.counts, sizeof table->counts);
    memcpy(table->symbols, list.symbols, sizeof table->symbols);
    table->is_dc = is_dc;
    table->is_built = assign_codes(table);
    if (table->is_built)
        fill_prefixes(table);
    return table->is_built;
}
