#include "storage/readahead.h"

#include "base/numbers.h"
#include "storage/ranges.h"

enum {
    GROWTH = 4,
    PIECE_BYTES = 4 << 20, /* a stream is filled by one request for each, at the same time */
};

typedef struct pace {
    uint64_t smallest, largest;
    uint64_t cheap_gap; /* takes about as long to read as a request takes to begin */
    uint64_t streamed;
} pace;

static const pace *pace_of(const md_object *object) {
    static const pace local = {8 << 10, 512 << 10, .cheap_gap = 32 << 10, .streamed = 1 << 20};
    static const pace remote = {128 << 10, 8 << 20, .cheap_gap = 2 << 20, .streamed = 32 << 20};
    return md_storage_is_remote(object->storage, object->url) ? &remote : &local;
}

md_status md_readahead_fill(md_readahead *ahead, uint64_t offset, uint64_t size, md_error *error) {
    ahead->size = 0;
    if (ahead->buffer && ahead->buffer->size >= size) {
        MD_TRY(md_object_read(ahead->object, offset, size, ahead->buffer->data, error));
    } else {
        md_readahead_free(ahead);
        MD_TRY(md_object_fetch(ahead->object, offset, size, &ahead->buffer, error));
    }
    ahead->start = offset;
    ahead->size = size;
    return MD_OK;
}

md_status md_readahead_read(md_readahead *ahead, uint64_t offset, uint64_t size,
                            const uint8_t **data, md_error *error) {
    if (!ahead->buffer || offset < ahead->start || size > ahead->size ||
        offset - ahead->start > ahead->size - size) {
        const pace *limits = pace_of(ahead->object);
        bool is_near =
            offset >= ahead->start && offset - ahead->start <= ahead->size + limits->cheap_gap;
        uint64_t worthwhile =
            MD_CLAMP(is_near ? ahead->size * GROWTH : 0, limits->smallest, limits->largest);
        worthwhile = MD_MIN(worthwhile, offset < ahead->limit ? ahead->limit - offset : 0);
        MD_TRY(md_readahead_fill(ahead, offset, MD_MAX(size, worthwhile), error));
    }
    *data = ahead->buffer->data + (offset - ahead->start);
    return MD_OK;
}

/* Reads a piece of what lies between the bytes that an md_readahead holds and its limit. */
static md_status read_piece(void *context, size_t index, md_error *error) {
    const md_readahead *ahead = context;
    uint64_t at = ahead->size + index * PIECE_BYTES, offset = ahead->start + at;
    return md_object_read(ahead->object, offset, MD_MIN(ahead->limit - offset, PIECE_BYTES),
                          ahead->buffer->data + at, error);
}

md_status md_readahead_stream(md_readahead *ahead, uint64_t offset, uint64_t size,
                              md_error *error) {
    md_cursor kept = md_readahead_peek(ahead, offset);
    uint64_t left = ahead->limit - offset;
    if (kept.left >= MD_MIN(size, left))
        return MD_OK;
    uint64_t usual = kept.left + pace_of(ahead->object)->streamed;
    size = MD_MIN(MD_MAX(size, usual), left);
    bool has_room = ahead->buffer && ahead->buffer->size >= size;
    md_buffer *buffer = has_room ? md_buffer_retain(ahead->buffer) : md_buffer_new(size);
    if (!buffer)
        return md_fail_memory(error);
    memmove(buffer->data, kept.at, kept.left);
    md_buffer_release(ahead->buffer);
    *ahead = (md_readahead){ahead->object, ahead->limit, buffer, offset, kept.left};
    size_t pieces = (size_t)md_divide_up((int64_t)(size - kept.left), PIECE_BYTES);
    md_readahead refill = {ahead->object, offset + size, buffer, offset, kept.left};
    MD_TRY(md_reads_run(ahead->object, read_piece, &refill, pieces, error));
    ahead->size = size;
    return MD_OK;
}

void md_readahead_free(md_readahead *ahead) {
    md_buffer_release(ahead->buffer);
    ahead->buffer = NULL;
    ahead->size = 0;
}
