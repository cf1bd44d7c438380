/* Many allocations that end together. One thread at a time; a zeroed arena is empty. */
#ifndef MD_BASE_ARENA_H
#define MD_BASE_ARENA_H

#include "base/buffer.h"
#include "base/vector.h"

typedef struct md_arena {
    MD_VECTOR(md_buffer *) buffers;
    uint8_t *spare;
    size_t spare_size;
    size_t bytes;   /* in all its buffers */
    bool ran_short; /* some allocation has failed */
} md_arena;

/* These return NULL when memory runs out. Memory is aligned to 16 bytes and never moves. */
void *md_arena_alloc(md_arena *arena, size_t size);
void *md_arena_alloc_apart(md_arena *arena, size_t size); /* as a buffer of just that size */
void *md_arena_zeroed(md_arena *arena, size_t count, size_t item_size);
char *md_arena_text(md_arena *arena, const void *text, size_t size); /* adds a terminator */
char *md_arena_printf(md_arena *arena, const char *format, ...) MD_PRINTF(2);

/* Says that about `size` bytes are about to be asked for, in pieces. If they are enough for huge
 * pages, they will come from one buffer, with far fewer page faults. It counts in `bytes` at once.
 */
void md_arena_expect(md_arena *arena, size_t size);

/* Retains `buffer` until the arena ends. */
md_status md_arena_hold(md_arena *arena, md_buffer *buffer, md_error *error);

/* Makes `arena` keep alive all that `other` does. */
md_status md_arena_hold_all(md_arena *arena, const md_arena *other, md_error *error);

/* Ends every allocation, and leaves the arena empty. */
void md_arena_free(md_arena *arena);

/* The type of a local arena that ends with its scope. */
#define MD_SCOPED_ARENA __attribute__((cleanup(md_arena_free))) md_arena

#endif
