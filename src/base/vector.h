/* Arrays that grow. One thread at a time; a zeroed one is empty; free(vector.items) ends it. */
#ifndef MD_BASE_VECTOR_H
#define MD_BASE_VECTOR_H

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

#define MD_VECTOR(type)                                                                            \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `extra` more items, which may move them. Yields an md_status. */
#define md_vector_reserve(vector, extra, error)                                                    \
    md_vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count, extra,                  \
                   sizeof(__typeof__(*(vector)->items)), error)

/* Appends one item; put a compound literal in parentheses. Yields an md_status. */
#define md_vector_push(vector, item, error)                                                        \
    (md_vector_reserve(vector, 1, error) == MD_OK                                                  \
         ? ((vector)->items[(vector)->count++] = (item), MD_OK)                                    \
         : MD_ERROR_MEMORY)

typedef MD_VECTOR(uint8_t) md_bytes;

md_status md_bytes_append(md_bytes *bytes, const void *data, size_t size, md_error *error);

/* Put before the type of an initialised local, to free it when its scope ends: a pointer from
 * malloc, a vector, or an md_byte_writer. Each of those starts with the pointer to free.
 * clang-tidy takes a malloc in the same file for a leak: use MD_SCOPED_ARENA there. */
#define MD_SCOPED __attribute__((cleanup(md_free_local)))

/* The same for any local, which `end(&local)` ends. */
#define MD_SCOPED_BY(end) __attribute__((cleanup(end)))

static inline void md_free_local(void *local) {
    void *memory;
    memcpy(&memory, local, sizeof memory);
    free(memory);
}

/* For the macros above: `items` is the address of the array's pointer. */
md_status md_vector_grow(void *items, size_t *capacity, size_t count, size_t extra,
                         size_t item_size, md_error *error);

#endif
