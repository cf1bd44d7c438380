#include "base/snappy.h"

#include "base/numbers.h"

enum {
    TAG_LITERAL,
    TAG_COPY_1, /* named for the bytes of offset that follow */
    TAG_COPY_2,
    TAG_COPY_4,
    TAG_MASK = 3,
    /* A literal's length, less one, is in its tag up to here; beyond, in 1 to 4 more bytes. */
    LONGEST_IN_TAG = 59,
    SHORTEST_COPY_1 = 4,
    /* Where there is room, short moves are rounded up to this, which takes one instruction. */
    STRIDE = 16,
};

/* Both return how many of the element's `length` bytes they wrote. */
static size_t put_literal(md_cursor *input, size_t length, uint8_t *output, size_t room) {
    size_t available = MD_MIN(room, input->left), count = MD_MIN(length, available);
    if (length <= STRIDE && available >= STRIDE)
        memcpy(output, input->at, STRIDE);
    else if (count)
        memcpy(output, input->at, count);
    md_cursor_take(input, count);
    return count;
}

static size_t put_copy(size_t distance, size_t length, uint8_t *output, size_t room) {
    const uint8_t *source = output - distance;
    if (distance >= STRIDE && room >= length + STRIDE) {
        for (size_t i = 0; i < length; i += STRIDE)
            memcpy(output + i, source + i, STRIDE);
        return length;
    }
    size_t count = MD_MIN(length, room);
    for (size_t i = 0; i < count; i++)
        output[i] = source[i];
    return count;
}

md_status md_snappy_expand(md_cursor input, uint8_t *output, size_t size, bool whole) {
    uint64_t stated = md_cursor_varint(&input);
    if (whole ? stated != size : stated < size)
        return MD_ERROR_FORMAT;
    size_t done = 0;
    while (done < size && input.left) {
        uint8_t tag = md_cursor_byte(&input);
        size_t length = (size_t)(tag >> 2) + 1, distance, written = 0;
        switch (tag & TAG_MASK) {
        case TAG_LITERAL:
            if (tag >> 2 > LONGEST_IN_TAG)
                length = md_cursor_le(&input, (size_t)(tag >> 2) - LONGEST_IN_TAG) + 1;
            written = put_literal(&input, length, output + done, size - done);
            distance = 0;
            break;
        case TAG_COPY_1:
            length = (size_t)(tag >> 2 & 7) + SHORTEST_COPY_1;
            distance = (size_t)(tag >> 5) << 8 | md_cursor_byte(&input);
            break;
        case TAG_COPY_2:
            distance = md_cursor_le(&input, 2);
            break;
        default:
            distance = md_cursor_le(&input, 4);
        }
        if (distance && distance <= done && !input.failed)
            written = put_copy(distance, length, output + done, size - done);
        done += written;
        if (written != length) /* damage, or the output ends inside this element */
            md_cursor_fail(&input);
    }
    return done == size && (!whole || (!input.failed && !input.left)) ? MD_OK : MD_ERROR_FORMAT;
}
