#include "format/archive/window.h"

#include "base/numbers.h"

typedef struct pace {
    uint64_t smallest, largest;
    uint64_t cheap_gap; /* takes about as long to read as a request takes to begin */
} pace;

enum {
    GROWTH = 4
};

static const pace local_pace = {.smallest = 8 << 10, .largest = 512 << 10, .cheap_gap = 32 << 10};
static const pace remote_pace = {.smallest = 128 << 10, .largest = 8 << 20, .cheap_gap = 2 << 20};

static md_status refill(md_window *window, uint64_t offset, uint64_t size, md_error *error) {
    md_object *object = window->object;
    const pace *limits =
        md_storage_is_remote(object->storage, object->url) ? &remote_pace : &local_pace;
    bool is_near =
        offset >= window->start && offset - window->start <= window->size + limits->cheap_gap;
    uint64_t ahead =
        MD_CLAMP(is_near ? window->size * GROWTH : 0, limits->smallest, limits->largest);
    ahead = MD_MIN(ahead, offset < window->limit ? window->limit - offset : 0);
    size = MD_MAX(size, ahead);
    window->size = 0;
    if (window->buffer && window->buffer->size >= size) {
        MD_TRY(md_object_read(object, offset, size, window->buffer->data, error));
    } else {
        md_window_free(window);
        MD_TRY(md_object_fetch(object, offset, size, &window->buffer, error));
    }
    window->start = offset;
    window->size = size;
    return MD_OK;
}

md_status md_window_read(md_window *window, uint64_t offset, uint64_t size, const uint8_t **data,
                         md_error *error) {
    if (!window->buffer || offset < window->start || size > window->size ||
        offset - window->start > window->size - size)
        MD_TRY(refill(window, offset, size, error));
    *data = window->buffer->data + (offset - window->start);
    return MD_OK;
}

void md_window_free(md_window *window) {
    md_buffer_release(window->buffer);
    window->buffer = NULL;
    window->size = 0;
}
