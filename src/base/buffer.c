#include "base/buffer.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#if MD_EXACT_ALLOCATIONS
#include <sanitizer/asan_interface.h>
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; older kernels refuse it, to no harm */
#endif

enum {
    ALIGNMENT = 64,
    HUGE_PAGE = 2 << 20,
    /* A mapping is rounded up to huge pages where that adds no more than this share. */
    WASTE_SHARE = 32,
};

md_buffer *md_buffer_wrap(void *data, size_t size) {
    md_buffer *buffer = malloc(sizeof *buffer);
    if (buffer)
        *buffer = (md_buffer){.data = data, .size = size, .refcount = 1};
    return buffer;
}

/* Huge pages need an aligned start, which mmap does not give. */
static uint8_t *map_aligned(size_t length) {
    uint8_t *area =
        mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    size_t before = -(uintptr_t)area % HUGE_PAGE;
    if (before)
        munmap(area, before);
    munmap(area + before + length, HUGE_PAGE - before);
    return area + before;
}

/* Faulting in small pages one at a time costs several times as much as filling them. */
static md_buffer *map_buffer(size_t size) {
    if (size > SIZE_MAX / 2)
        return NULL;
    size_t unit = -size % HUGE_PAGE <= size / WASTE_SHARE ? HUGE_PAGE : (size_t)getpagesize();
    size_t length = size + -size % unit, rest = length % HUGE_PAGE;
    uint8_t *data = map_aligned(length);
    if (!data)
        return NULL;
    madvise(data, length, MADV_HUGEPAGE);
    madvise(data + length - rest, rest, MADV_POPULATE_WRITE);
    md_buffer *buffer = md_buffer_wrap(data, size);
    if (buffer)
        buffer->mapped = length;
    else
        munmap(data, length);
    return buffer;
}

md_buffer *md_buffer_new(size_t size) {
    if (size >= (MD_EXACT_ALLOCATIONS ? SIZE_MAX / 2 : MD_OWN_MAPPING_BYTES))
        return map_buffer(size);
    md_buffer *buffer = malloc(sizeof *buffer + ALIGNMENT - 1 + size);
    if (!buffer)
        return NULL;
    uint8_t *data = (uint8_t *)(buffer + 1);
    size_t before = -(uintptr_t)data % ALIGNMENT;
    data += before;
#if MD_EXACT_ALLOCATIONS
    ASAN_POISON_MEMORY_REGION(data + size, ALIGNMENT - 1 - before);
#endif
    *buffer = (md_buffer){.data = data, .size = size, .refcount = 1};
    return buffer;
}

void md_buffer_destroy(md_buffer *buffer) {
    if (buffer->mapped)
        munmap(buffer->data, buffer->mapped);
    free(buffer);
}

void md_trim_heaps(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

md_buffer *md_buffer_retain(md_buffer *buffer) {
    md_refcount_add(&buffer->refcount);
    return buffer;
}

void md_buffer_release(md_buffer *buffer) {
    if (!buffer || !md_refcount_drop(&buffer->refcount))
        return;
    if (buffer->recycle)
        buffer->recycle(buffer);
    else
        md_buffer_destroy(buffer);
}

void md_buffer_release_local(md_buffer **buffer) {
    md_buffer_release(*buffer);
}
