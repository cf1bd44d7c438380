#include "image/jpeg/progressive_scan.h"

#include "image/cpu.h"

#include <pthread.h>

enum {
    PREFIX_BITS = 10,
    LONGEST_RUN = 15, /* with a size of 0, it is 16 zeros; a shorter one ends blocks */
    MOST_TAKEN = 32,
    INVALID = 0xff, /* a symbol whose size no scan allows */
};

typedef struct symbol_table {
    md_code code;
    uint8_t lengths[1 << PREFIX_BITS], symbols[1 << PREFIX_BITS]; /* a length of 0 if longer */
} symbol_table;

/* The next `count` bits are at the top of `bits`. */
typedef struct scan_reader {
    uint64_t bits;
    unsigned count;
    const uint8_t *next;
    unsigned empty_blocks; /* the EOBRUN of G.1.2.2: how many more have no new coefficient */
} scan_reader;

static bool build_table(symbol_table *table, md_code_list list, bool is_dc) {
    if (!list.counts || !md_code_assign(&table->code, list, is_dc))
        return false;
    size_t prefix = 0;
    for (int length = 1, rank = 0; length <= PREFIX_BITS; length++) {
        size_t count = (size_t)1 << (PREFIX_BITS - length);
        for (int i = 0; i < list.counts[length - 1]; i++, prefix += count) {
            memset(table->lengths + prefix, length, count);
            memset(table->symbols + prefix, list.symbols[rank++], count);
        }
    }
    memset(table->lengths + prefix, 0, sizeof table->lengths - prefix);
    return true;
}

/* Makes at least 56 bits ready. */
MD_INLINE void refill(scan_reader *reader) {
    uint64_t word;
    memcpy(&word, reader->next, sizeof word);
    reader->bits |= __builtin_bswap64(word) >> reader->count;
    reader->next += (63 - reader->count) / 8;
    reader->count |= 56;
}

MD_INLINE uint64_t take(scan_reader *reader, unsigned count) {
    uint64_t taken = reader->bits >> 1 >> (63 - count);
    reader->bits <<= count;
    reader->count -= count;
    return taken;
}

/* Leaves 40 bits ready. */
MD_INLINE unsigned take_symbol(scan_reader *reader, const symbol_table *table) {
    refill(reader);
    size_t prefix = reader->bits >> (64 - PREFIX_BITS);
    unsigned length = table->lengths[prefix];
    if (__builtin_expect(length > 0, true)) {
        take(reader, length);
        return table->symbols[prefix];
    }
    length = md_code_length(&table->code, reader->bits);
    if (length > MD_LONGEST_CODE)
        return INVALID;
    return table->code.symbols[(int)take(reader, length) + table->code.to_rank[length]];
}

/* F.2.2.1 */
MD_INLINE int take_value(scan_reader *reader, unsigned size) {
    int is_negative = !(reader->bits >> 63);
    return (int)take(reader, size) - (-is_negative & ((1 << size) - 1));
}

MD_INLINE bool is_within(const scan_reader *reader, md_cursor data) {
    return (size_t)(reader->next - data.at) * 8 - reader->count <= data.left * 8;
}

MD_INLINE bool decode_dc(scan_reader *reader, const md_progressive_scan *scan,
                         const symbol_table *table, int *sum, int16_t *block) {
    int value;
    if (scan->refines) {
        refill(reader);
        value = (int)take(reader, 1);
    } else {
        unsigned size = take_symbol(reader, table);
        if (size > MD_DC_BITS)
            return false;
        value = *sum += take_value(reader, size);
    }
    value *= 1 << scan->dropped_bits;
    if (block)
        block[0] = (int16_t)(block[0] | value);
    return value == (int16_t)value && is_within(reader, scan->data);
}

/* A scan of one component takes its blocks row by row, and any other by MCUs (A.2). */
static bool decode_dc_scan(const md_progressive_scan *scan, const symbol_table *tables) {
    scan_reader reader = {.next = scan->data.at};
    bool is_alone = scan->component_count == 1;
    const int *units = is_alone ? scan->components[0]->size : scan->mcus;
    int sums[MD_CHANNELS] = {0};
    for (int row = 0; row < units[MD_Y]; row++) {
        for (int column = 0; column < units[MD_X]; column++) {
            for (int c = 0; c < scan->component_count; c++) {
                const md_coefficients *all = scan->components[c];
                int across = is_alone ? 1 : all->mcu_blocks[MD_X];
                int down = is_alone ? 1 : all->mcu_blocks[MD_Y];
                for (int i = 0; i < across * down; i++)
                    if (!decode_dc(
                            &reader, scan, &tables[c], &sums[c],
                            md_coefficients_at(all, column * across + i % 2, row * down + i / 2)))
                        return false;
            }
        }
    }
    return true;
}

MD_INLINE bool begin_band(scan_reader *reader, const md_progressive_scan *scan,
                          const symbol_table *table, uint64_t *nonzero, int16_t *block) {
    for (int k = scan->first; k <= scan->last; k++) {
        unsigned symbol = take_symbol(reader, table), run = symbol >> 4, size = symbol & 0xf;
        if (size == 0 && run < LONGEST_RUN) {
            reader->empty_blocks = (1U << run) + (unsigned)take(reader, run);
            break;
        }
        k += (int)run;
        if (k > scan->last || size > MD_AC_BITS)
            return false;
        block[md_dezigzag[k]] = (int16_t)(take_value(reader, size) * (1 << scan->dropped_bits));
        *nonzero |= (uint64_t)(size > 0) << k;
    }
    return true;
}

/* For each byte, the places of its set bits, one to a byte from the lowest; and their number. */
static uint64_t places_in[MD_LEVELS];
static uint8_t count_in[MD_LEVELS];

static void fill_places(void) {
    for (int byte = 0; byte < MD_LEVELS; byte++)
        for (uint64_t place = 0; place < 8; place++)
            if (byte >> place & 1)
                places_in[byte] |= place << 8 * count_in[byte]++;
}

/* Lists the set bits in order, and gives their number. */
MD_INLINE unsigned list_places(uint64_t set, uint8_t places[MD_BLOCK_SIZE + 8]) {
    unsigned count = 0;
#pragma GCC unroll 8
    for (uint64_t i = 0; i < 8; i++) {
        uint8_t byte = (uint8_t)(set >> 8 * i);
        memcpy(places + count, &(uint64_t){places_in[byte] + i * UINT64_C(0x0808080808080808)}, 8);
        count += count_in[byte];
    }
    return count;
}

/* Puts the next `count` bits, of which 32 are ready, after `earlier`. */
MD_INLINE uint64_t append(scan_reader *reader, uint64_t earlier, unsigned count) {
    if (__builtin_expect(count > MOST_TAKEN, false)) {
        earlier = earlier << MOST_TAKEN | take(reader, MOST_TAKEN);
        count -= MOST_TAKEN;
        refill(reader);
    }
    return earlier << count | take(reader, count);
}

/* A run counts only coefficients that were zero. Each other one that it passes has a bit of
 * correction (G.1.2.3). With the zeros listed, a run is one addition, and its bits one shift. */
MD_INLINE bool refine_band(scan_reader *reader, const md_progressive_scan *scan,
                           const symbol_table *table, uint64_t *nonzero, int16_t *block,
                           bool is_held) {
    const uint64_t band = (UINT64_C(2) << scan->last) - (UINT64_C(1) << scan->first);
    const int step = 1 << scan->dropped_bits;
    uint64_t earlier = *nonzero & band, corrections = 0;
    if (reader->empty_blocks && !earlier)
        return true;
    uint8_t zeros[MD_BLOCK_SIZE + 8];
    unsigned zero_count = list_places(band & ~earlier, zeros), passed = 0;
    unsigned k = (unsigned)scan->first, end = (unsigned)scan->last + 1;
    while (k < end && !reader->empty_blocks) {
        unsigned symbol = take_symbol(reader, table), run = symbol >> 4, size = symbol & 0xf;
        if (size == 0 && run < LONGEST_RUN) {
            reader->empty_blocks = (1U << run) + (unsigned)take(reader, run);
            break;
        }
        passed += run + 1;
        if (passed > zero_count || size > 1)
            return false;
        unsigned place = zeros[passed - 1];
        block[md_dezigzag[place]] = (int16_t)((2 * (int)take(reader, size) - (int)size) * step);
        *nonzero |= (uint64_t)size << place;
        corrections = append(reader, corrections, place - k - run);
        k = place + 1;
    }
    refill(reader);
    corrections = append(reader, corrections, end - k - (zero_count - passed));
    unsigned count = end - (unsigned)scan->first - zero_count;
    for (corrections <<= -count & 63; is_held && corrections; corrections <<= 1) {
        int16_t *value = &block[md_dezigzag[__builtin_ctzll(earlier)]];
        int change = -(int)(corrections >> 63) & step, sign = *value >> 15;
        *value = (int16_t)(*value + ((change ^ sign) - sign));
        earlier &= earlier - 1;
    }
    return true;
}

MD_INLINE bool decode_ac_scan(const md_progressive_scan scan, const symbol_table *table,
                              bool refines) {
    const md_coefficients all = *scan.components[0];
    scan_reader reader = {.next = scan.data.at};
    int16_t dropped[MD_BLOCK_SIZE];
    uint64_t *known = all.nonzero;
    for (int y = 0; y < all.size[MD_Y]; y++) {
        for (int x = 0; x < all.size[MD_X]; x++, known++) {
            if (refines || !reader.empty_blocks) {
                int16_t *held = md_coefficients_at(&all, x, y), *block = held ? held : dropped;
                uint64_t nonzero = *known;
                if (!(refines ? refine_band(&reader, &scan, table, &nonzero, block, held)
                              : begin_band(&reader, &scan, table, &nonzero, block)) ||
                    !is_within(&reader, scan.data))
                    return false;
                *known = nonzero;
            }
            reader.empty_blocks -= reader.empty_blocks > 0;
        }
    }
    return true;
}

bool md_progressive_scan_decode(const md_progressive_scan *scan) {
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_places);
    bool is_dc = scan->first == 0;
    symbol_table tables[MD_CHANNELS];
    for (int c = 0; c < scan->component_count && !(is_dc && scan->refines); c++)
        if (!build_table(&tables[c], scan->codes[c], is_dc))
            return false;
    if (is_dc)
        return decode_dc_scan(scan, tables);
    return scan->refines ? decode_ac_scan(*scan, tables, true)
                         : decode_ac_scan(*scan, tables, false);
}
