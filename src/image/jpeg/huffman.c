#include "image/jpeg/huffman.h"

static void fill(md_lookup *lookup, size_t first, size_t count, md_symbol symbol) {
    memset(lookup->length + first, symbol.length <= MD_QUICK_BITS ? (int)symbol.length : 0, count);
    memset(lookup->advance + first, (int)symbol.advance, count);
    memset(lookup->mask + first, (int)symbol.mask, count);
    for (size_t i = first; i < first + count; i++)
        lookup->bias[i] = (int16_t)symbol.bias;
}

/* A symbol is settled by its code and, if it has a value, the bit after that, which is the sign.
 * `needed` gets how many of each prefix's bits those are. */
static void fill_single(md_huffman *table, uint8_t needed[MD_PREFIXES]) {
    table->single = (md_lookup){.table = table};
    int rank = 0;
    for (unsigned length = 1; length < MD_PREFIX_BITS; length++) {
        size_t count = MD_PREFIXES >> (length + 1);
        for (int i = 0; i < table->code.counts[length - 1]; i++, rank++) {
            unsigned code = (unsigned)(rank - table->code.to_rank[length]);
            md_symbol negative = md_huffman_symbol(table, rank, code, length, true);
            md_symbol positive = md_huffman_symbol(table, rank, code, length, false);
            fill(&table->single, 2 * code * count, count, negative);
            fill(&table->single, (2 * code + 1) * count, count, positive);
            memset(needed + 2 * code * count, (int)length + (positive.length > length), 2 * count);
        }
    }
}

/* Pairs the coefficient that is all of the first `lead_length` bits of `prefix` with each symbol
 * that the rest can settle. Codes are in order of length, so those come first. */
static void pair_up(md_huffman *table, const uint8_t needed[MD_PREFIXES], unsigned prefix,
                    unsigned lead_length) {
    const md_lookup *single = &table->single;
    md_lookup *paired = &table->paired;
    unsigned rest = MD_PREFIX_BITS - lead_length, lead_bits = prefix >> rest;
    int16_t lead = (int16_t)((int)lead_bits + single->bias[prefix]);
    for (unsigned next = 0; next < MD_PREFIXES; next += 1U << lead_length, prefix++) {
        unsigned length = single->length[next];
        if (length == 0 || needed[next] > rest || lead_length + length > MD_QUICK_BITS)
            return;
        paired->lead[prefix] = lead;
        paired->length[prefix] = (uint8_t)(lead_length + length);
        paired->advance[prefix] = single->advance[next] + !single->mask[next];
        paired->mask[prefix] = single->mask[next];
        paired->bias[prefix] = (int16_t)(single->bias[next] - (int)(lead_bits << length));
    }
}

static void fill_lookups(md_huffman *table) {
    const unsigned longest_lead = 8; /* a longer one leaves no room for another code */
    uint8_t needed[MD_PREFIXES] = {0};
    fill_single(table, needed);
    if (table->is_dc)
        return;
    table->paired = table->single;
    for (unsigned prefix = 0; prefix < MD_PREFIXES;) {
        unsigned length = table->single.length[prefix];
        bool is_short = length > 0 && length <= longest_lead;
        if (is_short && table->single.advance[prefix] == 1 && !table->single.mask[prefix])
            pair_up(table, needed, prefix, length);
        prefix += MD_PREFIXES >> (is_short ? length : longest_lead);
    }
}

bool md_huffman_build(md_huffman *table, md_code_list list, bool is_dc) {
    if (table->is_built && table->is_dc == is_dc &&
        md_code_lists_match(list, (md_code_list){table->code.counts, table->code.symbols}))
        return true;
    table->is_dc = is_dc;
    table->is_built = md_code_assign(&table->code, list, is_dc);
    if (table->is_built)
        fill_lookups(table);
    return table->is_built;
}
