#include "base/arena.h"

#include "base/numbers.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALIGNMENT = 16,
    SMALLEST_CHUNK = 256,
    LARGEST_CHUNK = 64 << 10,
    SMALLEST_EXPECTED = 2 << 20,
};

md_status md_arena_hold(md_arena *arena, md_buffer *buffer, md_error *error) {
    MD_TRY(md_vector_push(&arena->buffers, buffer, error));
    md_buffer_retain(buffer);
    arena->bytes += buffer->size;
    return MD_OK;
}

void *md_arena_alloc_apart(md_arena *arena, size_t size) {
    MD_SCOPED_BUFFER *buffer = md_buffer_new(size);
    md_error ignored;
    bool is_held = buffer && md_arena_hold(arena, buffer, &ignored) == MD_OK;
    arena->ran_short |= !is_held;
    return is_held ? buffer->data : NULL;
}

void md_arena_expect(md_arena *arena, size_t size) {
    if (MD_EXACT_ALLOCATIONS || size < SMALLEST_EXPECTED || size <= arena->spare_size)
        return;
    uint8_t *data = md_arena_alloc_apart(arena, size);
    if (data) {
        arena->spare = data;
        arena->spare_size = size;
    }
}

void *md_arena_alloc(md_arena *arena, size_t size) {
    if (size > SIZE_MAX / 2)
        return NULL;
    size_t padded = (MD_MAX(size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (padded > arena->spare_size) {
        size_t chunk = MD_CLAMP(arena->bytes / 4, SMALLEST_CHUNK, LARGEST_CHUNK);
        if (padded > chunk / 2 || MD_EXACT_ALLOCATIONS)
            return md_arena_alloc_apart(arena, size);
        uint8_t *data = md_arena_alloc_apart(arena, chunk);
        if (!data)
            return NULL;
        arena->spare = data;
        arena->spare_size = chunk;
    }
    void *memory = arena->spare;
    arena->spare += padded;
    arena->spare_size -= padded;
    return memory;
}

void *md_arena_zeroed(md_arena *arena, size_t count, size_t item_size) {
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return NULL;
    void *memory = md_arena_alloc(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

char *md_arena_text(md_arena *arena, const void *text, size_t size) {
    char *copy = md_arena_alloc(arena, size + 1);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

char *md_arena_printf(md_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = size < 0 ? NULL : md_arena_alloc(arena, (size_t)size + 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)size + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

md_status md_arena_hold_all(md_arena *arena, const md_arena *other, md_error *error) {
    for (size_t i = 0; i < other->buffers.count; i++)
        MD_TRY(md_arena_hold(arena, other->buffers.items[i], error));
    return MD_OK;
}

void md_arena_free(md_arena *arena) {
    for (size_t i = 0; i < arena->buffers.count; i++)
        md_buffer_release(arena->buffers.items[i]);
    free(arena->buffers.items);
    *arena = (md_arena){0};
}
