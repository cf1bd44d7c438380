#include "format/parquet/packed.h"

#include "base/numbers.h"

enum {
    GROUP = 8, /* values are bit-packed by eights, so a group takes `width` bytes */
    WIDEST_DELTA = 64,
};

/* The caller knows that the bits are there. */
static inline uint64_t next_bits(md_pq_bits *bits) {
    size_t byte = bits->next / 8, left = bits->bytes.left - byte;
    unsigned shift = bits->next % 8;
    uint64_t word = 0;
    if (left >= sizeof word)
        memcpy(&word, bits->bytes.at + byte, sizeof word);
    else if (left)
        memcpy(&word, bits->bytes.at + byte, left);
    word >>= shift;
    if (shift && shift + bits->width > 64)
        word |= (uint64_t)bits->bytes.at[byte + sizeof word] << (64 - shift);
    bits->next += bits->width;
    return bits->width == 64 ? word : word & ((UINT64_C(1) << bits->width) - 1);
}

/* Takes up to `count` values, a multiple of GROUP, and returns how many are there: some writers
 * leave out the padding after the last. */
static uint64_t take_bits(md_pq_bits *bits, md_cursor *input, uint64_t count) {
    uint64_t size = MD_MIN(count / GROUP * bits->width, input->left);
    bits->bytes = md_cursor_split(input, size);
    bits->next = 0;
    return bits->width ? size * 8 / bits->width : count;
}

static bool begin_run(md_pq_rle *runs) {
    uint64_t header = md_cursor_varint(&runs->input), count = header >> 1;
    if (count > UINT32_MAX)
        return false;
    runs->is_packed = header & 1;
    if (runs->is_packed)
        count = take_bits(&runs->bits, &runs->input, count * GROUP);
    else
        runs->repeated = (uint32_t)md_cursor_le(&runs->input, (runs->bits.width + 7) / 8);
    runs->left = count;
    return !runs->input.failed;
}

bool md_pq_rle_read(md_pq_rle *runs, uint32_t *values, size_t count) {
    while (count) {
        if (!runs->left && !begin_run(runs))
            return false;
        size_t step = MD_MIN(count, runs->left);
        if (runs->is_packed) {
            md_pq_bits bits = runs->bits;
            for (size_t i = 0; i < step; i++)
                values[i] = (uint32_t)next_bits(&bits);
            runs->bits.next = bits.next;
        } else {
            uint32_t repeated = runs->repeated;
            for (size_t i = 0; i < step; i++)
                values[i] = repeated;
        }
        runs->left -= step;
        values += step;
        count -= step;
    }
    return true;
}

/* Damage fails the input. */
static void begin_miniblock(md_pq_deltas *deltas) {
    if (!deltas->widths.left) {
        deltas->least_delta = md_cursor_zigzag(&deltas->input);
        deltas->widths = md_cursor_split(&deltas->input, deltas->miniblocks);
    }
    deltas->bits.width = md_cursor_byte(&deltas->widths);
    deltas->left_in_miniblock = take_bits(&deltas->bits, &deltas->input, deltas->miniblock_values);
    if (deltas->bits.width > WIDEST_DELTA ||
        deltas->left_in_miniblock < MD_MIN(deltas->left, deltas->miniblock_values))
        md_cursor_fail(&deltas->input);
}

md_pq_deltas md_pq_deltas_take(md_cursor *input) {
    md_pq_deltas deltas = {0};
    uint64_t block_values = md_cursor_varint(input);
    deltas.miniblocks = md_cursor_varint(input);
    deltas.left = md_cursor_varint(input);
    deltas.last = md_cursor_zigzag(input);
    deltas.miniblock_values = deltas.miniblocks ? block_values / deltas.miniblocks : 0;
    if (block_values > UINT32_MAX || !deltas.miniblock_values || deltas.miniblock_values % GROUP)
        md_cursor_fail(input);
    deltas.input = *input;

    md_pq_deltas ahead = deltas;
    ahead.left -= ahead.left > 0; /* the first value is in the header */
    while (ahead.left && !ahead.input.failed) {
        begin_miniblock(&ahead);
        ahead.left -= MD_MIN(ahead.left, ahead.miniblock_values);
    }
    *input = ahead.input;
    return input->failed ? (md_pq_deltas){0} : deltas;
}

bool md_pq_deltas_read(md_pq_deltas *deltas, uint64_t *values, size_t count) {
    if (count > deltas->left)
        return false;
    for (size_t i = 0; i < count; i++, deltas->left--) {
        if (deltas->is_begun) {
            if (!deltas->left_in_miniblock)
                begin_miniblock(deltas); /* md_pq_deltas_take has found each to be sound */
            deltas->left_in_miniblock--;
            deltas->last += deltas->least_delta + next_bits(&deltas->bits);
        }
        deltas->is_begun = true;
        values[i] = deltas->last;
    }
    return true;
}
