/* What outlives a pass. Any thread may use it. */
#ifndef MD_LOADER_LOADER_H
#define MD_LOADER_LOADER_H

#include "loader/block_cache.h"
#include "loader/view.h"

struct md_loader {
    md_refcount refcount;
    md_view *view;
    md_pool *pool;
    /* What one pass leaves for the next: */
    _Atomic(md_block_cache *) cache;
    atomic_size_t fetch_limit;
    _Atomic(char *) copy; /* the folder that md_loader_copy has filled, or NULL */
};

#endif
