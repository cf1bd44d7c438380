/* A set of strings, each numbered in the order it was added. A zeroed set is empty. Any number of
 * threads may look up while none adds. */
#ifndef MD_BASE_NAMES_H
#define MD_BASE_NAMES_H

#include "base/arena.h"

typedef struct md_names {
    MD_VECTOR(const char *) texts; /* terminated; the strings never move */
    MD_VECTOR(size_t) sizes;
    uint32_t *slots; /* open addressing: a name's number plus one */
    size_t slot_count;
    md_arena arena;
} md_names;

/* The name's number, or -1. */
int64_t md_names_find(const md_names *names, const void *text, size_t size);

/* Adds a copy of the name unless it is there, and gives its number if `number` is not NULL. */
md_status md_names_add(md_names *names, const void *text, size_t size, int64_t *number,
                       md_error *error);

/* The names in the order of their bytes, in an array and copies that `arena` owns; or NULL. */
const char **md_names_sorted(const md_names *names, md_arena *arena);

void md_names_free(md_names *names);

/* The type of a local set that ends with its scope. */
#define MD_SCOPED_NAMES __attribute__((cleanup(md_names_free))) md_names

#endif
