/* PNG (its specification's sections 5 and 11.2) around zlib's stored blocks (RFC 1950 and 1951). */
#include "format/value/pixels.h"

#include "base/crc.h"
#include "base/numbers.h"

enum {
    GREY = 0,
    TRUECOLOUR = 2,
    NO_FILTER = 0,
    ZLIB_HEADER = 0x7801,
    LONGEST_BLOCK = 0xffff,
    BLOCK_HEADER = 5,
    CHUNK_HEADER = 8,
    /* The signature, IHDR, and the starts of IDAT and of the zlib stream. */
    BEFORE_BLOCKS = 8 + 25 + CHUNK_HEADER + 2,
    /* Two checksums, and IEND. */
    AFTER_BLOCKS = 4 + 4 + 12,
};

static uint8_t *put(uint8_t *at, uint64_t number, int size) {
    while (size--)
        *at++ = (uint8_t)(number >> 8 * size);
    return at;
}

/* Frames the data from `start + CHUNK_HEADER` to `end`, and returns the chunk's end. */
static uint8_t *close_chunk(uint8_t *start, const char type[4], uint8_t *end) {
    uint8_t *checked = put(start, (uint64_t)(end - start) - CHUNK_HEADER, 4);
    memcpy(checked, type, 4);
    return put(end, md_crc32(0, checked, (size_t)(end - checked)), 4);
}

static void interleave(const uint8_t *planes, size_t channels, size_t height, size_t width,
                       uint8_t *lines) {
    for (size_t y = 0; y < height; y++, lines += channels * width) {
        *lines++ = NO_FILTER;
        for (size_t channel = 0; channel < channels; channel++) {
            const uint8_t *source = planes + ((channels - 1 - channel) * height + y) * width;
            for (size_t x = 0; x < width; x++)
                lines[x * channels + channel] = source[x];
        }
    }
}

md_status md_pixels_to_png(const md_array *planes, md_arena *arena, md_value *file,
                           md_error *error) {
    size_t channels = planes->shape[0], height = planes->shape[1], width = planes->shape[2];
    size_t left = height * (1 + channels * width);
    size_t headers = BLOCK_HEADER * (size_t)md_divide_up((int64_t)left, LONGEST_BLOCK);
    size_t size = BEFORE_BLOCKS + headers + left + AFTER_BLOCKS;
    uint8_t *png = md_arena_alloc(arena, size);
    if (!png)
        return md_fail_memory(error);
    *file = md_value_bytes(png, size);
    uint8_t *chunk = put(png, UINT64_C(0x89504e470d0a1a0a), 8);
    uint8_t *at = put(put(chunk + CHUNK_HEADER, width, 4), height, 4);
    at = put(put(put(at, 8, 1), channels == 1 ? GREY : TRUECOLOUR, 1), 0, 3);
    chunk = close_chunk(chunk, "IHDR", at);

    /* The lines are made at the far end, and then moved down between their blocks' headers. */
    at = put(chunk + CHUNK_HEADER, ZLIB_HEADER, 2);
    uint8_t *lines = at + headers;
    interleave(planes->data, channels, height, width, lines);
    uint32_t checksum = libdeflate_adler32(1, lines, left);
    while (left) {
        uint16_t length = (uint16_t)MD_MIN(left, LONGEST_BLOCK), stored = __builtin_bswap16(length);
        left -= length;
        at = put(put(put(at, left == 0, 1), stored, 2), (uint16_t)~stored, 2);
        memmove(at, lines, length);
        at += length;
        lines += length;
    }
    chunk = close_chunk(chunk, "IDAT", put(at, checksum, 4));
    close_chunk(chunk, "IEND", chunk + CHUNK_HEADER);
    return MD_OK;
}
