#include "loader/loader.h"

#include "loader/copy.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_REMOTE_FETCHERS = 16
};

md_status md_loader_new(md_view *view, md_loader **loader, md_error *error) {
    md_loader *made = calloc(1, sizeof *made);
    md_pool *pool = md_pool_new();
    if (!made || !pool) {
        free(made);
        md_pool_close(pool);
        return md_fail_memory(error);
    }
    atomic_init(&made->refcount, 1);
    atomic_init(&made->fetch_limit, view->info.is_remote ? FIRST_REMOTE_FETCHERS : 1);
    made->view = md_view_retain(view);
    made->pool = pool;
    *loader = made;
    return MD_OK;
}

void md_loader_release(md_loader *loader) {
    if (!loader || !md_refcount_drop(&loader->refcount))
        return;
    md_block_cache_free(loader->cache);
    md_pool_close(loader->pool);
    md_view_release(loader->view);
    free(loader->copy);
    free(loader);
}

void md_loader_forget(md_loader *loader) {
    md_block_cache_free(atomic_exchange(&loader->cache, NULL));
}

md_status md_loader_copy(md_loader *loader, const md_copy_options *options, md_error *error) {
    if (loader->copy)
        return MD_OK;
    md_loader_forget(loader);
    MD_TRY(md_copy_make(loader->view, options, error));
    char *folder = strdup(options->folder), *none = NULL;
    if (!folder)
        return md_fail_memory(error);
    if (!atomic_compare_exchange_strong(&loader->copy, &none, folder))
        free(folder);
    return MD_OK;
}
