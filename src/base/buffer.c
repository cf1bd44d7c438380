#include "base/buffer.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 64,
    /* From here on, malloc's per-thread heaps would keep much more than is in use. */
    OWN_MAPPING_BYTES = 1 << 20,
};

md_buffer *md_buffer_wrap(void *data, size_t size) {
    md_buffer *buffer = malloc(sizeof *buffer);
    if (buffer)
        *buffer = (md_buffer){.data = data, .size = size, .holders = 1};
    return buffer;
}

static md_buffer *map_buffer(size_t size) {
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    madvise(data, size, MADV_HUGEPAGE); /* fewer page faults, where the system allows it */
    md_buffer *buffer = md_buffer_wrap(data, size);
    if (buffer)
        buffer->mapped = size;
    else
        munmap(data, size);
    return buffer;
}

md_buffer *md_buffer_new(size_t size) {
    if (size >= OWN_MAPPING_BYTES)
        return map_buffer(size);
    md_buffer *buffer = malloc(sizeof *buffer + ALIGNMENT - 1 + size);
    if (!buffer)
        return NULL;
    uint8_t *data = (uint8_t *)(buffer + 1);
    data += -(uintptr_t)data % ALIGNMENT;
    *buffer = (md_buffer){.data = data, .size = size, .holders = 1};
    return buffer;
}

void md_buffer_destroy(md_buffer *buffer) {
    if (buffer->mapped)
        munmap(buffer->data, buffer->mapped);
    free(buffer);
}

md_buffer *md_buffer_retain(md_buffer *buffer) {
    md_refcount_add(&buffer->holders);
    return buffer;
}

void md_buffer_release(md_buffer *buffer) {
    if (!buffer || !md_refcount_drop(&buffer->holders))
        return;
    if (buffer->recycle)
        buffer->recycle(buffer);
    else
        md_buffer_destroy(buffer);
}
