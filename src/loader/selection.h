/* A selection never changes once it is made. */
#ifndef MD_LOADER_SELECTION_H
#define MD_LOADER_SELECTION_H

#include "base/arena.h"
#include "base/refcount.h"

struct md_selection {
    md_refcount refcount;
    int64_t length, limit;
    uint64_t identity;
    int64_t *indices; /* or else: */
    uint64_t *bits;
    int64_t *counts; /* of the bits that are set before each stretch of them */
    md_arena arena;
};

md_selection *md_selection_retain(md_selection *selection);
int64_t md_selection_at(const md_selection *selection, int64_t position);

/* Of one with `bits`: how many of its numbers are below `number`, which is at most its limit. */
int64_t md_selection_below(const md_selection *selection, int64_t number);

#endif
