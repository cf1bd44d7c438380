/* The files of a tree that the caller will parse, such as labels: md_file_list. */
#include "base/names.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"
#include "base/thread.h"
#include "format/index/cache.h"
#include "format/paths.h"

#include <strings.h>

enum {
    LISTING_THREADS = 32
};

typedef struct subfolder {
    const char *path; /* from the root, with a final slash unless it is empty */
    uint64_t inode;
    const struct subfolder *parent;
} subfolder;

/* It goes down one level at a time, and lists that level's folders at once. */
typedef struct tree_walk {
    md_storage *storage;
    const char *root, *ending;
    md_watch watch;
    size_t level_start;
    MD_VECTOR(const subfolder *) folders; /* this and the rest are under md_lock */
    md_names files;
    uint64_t version;
    int64_t modified;
    bool lacks_version;
    md_arena texts;
} tree_walk;

typedef struct folder_visit {
    tree_walk *walk;
    const subfolder *at;
} folder_visit;

static md_status add_folder(tree_walk *walk, subfolder folder, md_error *error) {
    for (const subfolder *above = folder.parent; above; above = above->parent)
        if (folder.inode && above->inode == folder.inode) /* a link has led back */
            return MD_OK;
    subfolder *kept = md_arena_alloc(&walk->texts, sizeof *kept);
    if (!kept)
        return md_fail_memory(error);
    *kept = folder;
    return md_vector_push(&walk->folders, kept, error);
}

static md_status add_file(tree_walk *walk, const char *path, const md_entry *entry,
                          md_error *error) {
    /* A sum, since the files come in no set order. */
    walk->version += md_key_hash(md_key_derive(entry->version, entry->size), path, strlen(path));
    walk->lacks_version |= !entry->version;
    walk->modified = MD_MAX(walk->modified, entry->modified);
    return md_names_add(&walk->files, path, strlen(path), NULL, error);
}

static md_status visit(void *context, const char *name, const md_entry *entry, md_error *error) {
    const folder_visit *folder = context;
    tree_walk *walk = folder->walk;
    size_t size = strlen(name), ending_size = strlen(walk->ending);
    bool is_folder = entry->kind == MD_ENTRY_FOLDER && !md_path_is_ignored(name, true);
    bool is_wanted = entry->kind != MD_ENTRY_FOLDER && size >= ending_size &&
                     strcasecmp(name + size - ending_size, walk->ending) == 0;
    if (is_folder || is_wanted) {
        md_lock(walk);
        const char *path =
            md_text(&walk->texts, "%s%s%s", folder->at->path, name, is_folder ? "/" : "");
        md_status status =
            walk->texts.ran_short ? md_fail_memory(error)
            : is_folder ? add_folder(walk, (subfolder){path, entry->inode, folder->at}, error)
                        : add_file(walk, path, entry, error);
        md_unlock(walk);
        MD_TRY(status);
    }
    return md_watch_advance(&walk->watch, 1, error);
}

static md_status list_folder(void *context, size_t index, md_error *error) {
    tree_walk *walk = context;
    md_lock(walk);
    folder_visit folder = {walk, walk->folders.items[walk->level_start + index]};
    md_unlock(walk);
    MD_SCOPED_ARENA texts = {0};
    const char *url = md_text(&texts, "%s%s", walk->root, folder.at->path);
    MD_TRY(md_texts_status(&texts, error));
    return md_storage_list(walk->storage, url, visit, &folder, error);
}

static void end_walk(tree_walk *walk) {
    md_storage_release(walk->storage);
    free(walk->folders.items);
    md_names_free(&walk->files);
    md_arena_free(&walk->texts);
}

md_status md_file_list(const char *folder, const char *ending, const md_open_options *options,
                       md_match_fn *take, void *context, uint64_t *version, md_error *error) {
    MD_SCOPED_BY(end_walk)
    tree_walk walk = {.ending = ending,
                      .watch = {.progress = options->progress, .context = options->context}};
    MD_TRY(md_storage_new(options, &walk.storage, error));
    MD_TRY(md_storage_conceal(walk.storage, folder, &folder, error));
    walk.root = md_text(&walk.texts, "%.*s/", (int)md_path_trimmed_size(folder), folder);
    MD_TRY(md_texts_status(&walk.texts, error));
    MD_TRY(add_folder(&walk, (subfolder){.path = ""}, error));
    md_watch_expect(&walk.watch, "listing files", 0);
    for (uint64_t depth = 0; walk.level_start < walk.folders.count; depth++) {
        if (depth > md_limit_get(MD_LIMIT_NESTING))
            return md_fail(error, MD_ERROR_FORMAT,
                           "%s: its folders go deeper than the nesting limit", folder);
        size_t count = walk.folders.count - walk.level_start;
        MD_TRY(md_parallel_run(list_folder, &walk, count, LISTING_THREADS, &walk.watch, error));
        walk.level_start += count;
    }
    *version = !walk.lacks_version && md_index_settle(walk.modified) ? walk.version : 0;
    const char **sorted = md_names_sorted(&walk.files, &walk.texts);
    if (!sorted)
        return md_fail_memory(error);
    return take(context, sorted, walk.files.texts.count)
               ? MD_OK
               : md_fail(error, MD_ERROR_CANCELLED, "cancelled");
}
