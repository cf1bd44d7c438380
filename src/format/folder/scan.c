#include "format/folder/scan.h"

#include "base/names.h"
#include "base/numbers.h"
#include "format/archive/class_tree.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* They mostly wait, on a network file system. */
    SCAN_THREADS = 16,
    VERSIONS_PER_JOB = 32,
    /* Folders that all link to each other have factorially many paths. */
    MAX_WAYS_TO_A_FOLDER = 1000,
};

typedef struct folder {
    const char *name; /* from the root */
    md_entry entry;   /* MD_ENTRY_BROKEN_LINK: not listed, but it may become a folder */
    const struct folder *parent;
    /* Filled by the thread that lists it. */
    const char *url;
    const md_open_context *context;
    size_t tables;
    md_members images; /* and the other files that are wanted */
    MD_VECTOR(struct folder *) children;
    bool is_volatile;
} folder;

typedef struct tree_walk {
    const md_open_context *context;
    const char *root;
    MD_VECTOR(folder *) folders; /* level by level */
    size_t level_start;
    md_names inodes;
    MD_VECTOR(size_t) ways; /* to each of those */
} tree_walk;

static bool is_loop(const folder *at, const md_entry *entry) {
    for (; at && entry->inode; at = at->parent) {
        if (at->entry.inode == entry->inode)
            return true;
    }
    return false;
}

static md_status add_child(folder *at, const char *name, const md_entry *entry, md_error *error) {
    md_arena *arena = &at->images.arena;
    folder *child = md_arena_zeroed(arena, 1, sizeof *child);
    const char *path = md_arena_printf(arena, "%s%s%s", at->name, at->parent ? "/" : "", name);
    if (!child || !path)
        return md_fail_memory(error);
    *child = (folder){.name = path, .entry = *entry, .parent = at};
    return md_vector_push(&at->children, child, error);
}

static bool is_wanted(folder *at, const char *name, const md_entry *entry) {
    if (md_path_is_image(name))
        return at->context->images != MD_IMAGES_TORCHVISION ||
               md_extension_suits_torchvision(md_path_extension(name));
    return entry->kind == MD_ENTRY_FILE &&
           (at->context->has_sidecars || md_path_is_metadata(name) ||
            (!at->parent && md_path_may_be_table(name) && at->tables++ < MD_MOST_TABLES));
}

static md_status visit(void *context, const char *name, const md_entry *entry, md_error *error) {
    folder *at = context;
    MD_TRY(md_watch_advance(at->context->watch, 1, error));
    if (strcmp(name, MD_INCOMPLETE_MARKER) == 0)
        return md_fail_incomplete(at->url, error);
    bool is_folder = entry->kind == MD_ENTRY_FOLDER;
    if (entry->kind == MD_ENTRY_OTHER || md_path_is_ignored(name, is_folder) ||
        (is_folder && is_loop(at, entry)))
        return MD_OK;
    if (!is_folder && is_wanted(at, name, entry)) {
        md_extent extent = {.kind = MD_EXTENT_FILE, .size = entry->size};
        return md_members_add(&at->images, at->name, name, strlen(name), extent, error);
    }
    if (is_folder && !at->parent)
        MD_TRY(md_members_add(&at->images, "", name, strlen(name),
                              (md_extent){.kind = MD_EXTENT_FOLDER}, error));
    return entry->kind == MD_ENTRY_FILE ? MD_OK : add_child(at, name, entry, error);
}

static md_status list_folder(void *context, size_t index, md_error *error) {
    const tree_walk *walk = context;
    folder *at = walk->folders.items[walk->level_start + index];
    if (at->entry.kind != MD_ENTRY_FOLDER)
        return MD_OK;
    at->context = walk->context;
    at->url = md_arena_printf(&at->images.arena, "%s%s", walk->root, at->name);
    if (!at->url)
        return md_fail_memory(error);
    at->is_volatile = at->entry.version == 0 ||
                      (walk->context->cache_dir && !md_index_settle(at->entry.modified));
    return md_storage_list(walk->context->storage, at->url, visit, at, error);
}

static md_status queue_folder(tree_walk *walk, folder *next, md_error *error) {
    MD_TRY(md_vector_push(&walk->folders, next, error));
    if (!next->entry.inode)
        return MD_OK;
    int64_t number;
    MD_TRY(
        md_names_add(&walk->inodes, &next->entry.inode, sizeof next->entry.inode, &number, error));
    if ((size_t)number == walk->ways.count)
        MD_TRY(md_vector_push(&walk->ways, 0, error));
    if (++walk->ways.items[number] > MAX_WAYS_TO_A_FOLDER)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s%s: links lead to this folder in over %d ways; remove the links that "
                       "join folders to each other",
                       walk->root, next->name, MAX_WAYS_TO_A_FOLDER);
    return MD_OK;
}

static md_status list_levels(tree_walk *walk, md_error *error) {
    for (uint64_t depth = 0; walk->level_start < walk->folders.count; depth++) {
        size_t end = walk->folders.count;
        if (depth > md_limit_get(MD_LIMIT_NESTING))
            return md_fail(error, MD_ERROR_FORMAT,
                           "%s: its folders go deeper than the nesting limit of %" PRIu64,
                           walk->root, md_limit_get(MD_LIMIT_NESTING));
        MD_TRY(
            md_parallel_run(list_folder, walk, end - walk->level_start, SCAN_THREADS, NULL, error));
        for (; walk->level_start < end; walk->level_start++) {
            const folder *at = walk->folders.items[walk->level_start];
            for (size_t i = 0; i < at->children.count; i++)
                MD_TRY(queue_folder(walk, at->children.items[i], error));
        }
    }
    return MD_OK;
}

static void free_walk(tree_walk *walk) {
    /* Backwards, since a folder lies in its parent's arena. */
    for (size_t i = walk->folders.count; i-- > 0;) {
        free(walk->folders.items[i]->children.items);
        md_members_free(&walk->folders.items[i]->images);
    }
    free(walk->folders.items);
    free(walk->ways.items);
    md_names_free(&walk->inodes);
}

md_status md_folder_scan(const md_open_context *context, const char *root, md_members *members,
                         md_index_output *output, md_error *error) {
    folder top = {.name = ""};
    members->keeps_loose = context->images == MD_IMAGES_ALL;
    MD_SCOPED_BY(free_walk) tree_walk walk = {.context = context, .root = root};
    md_watch_expect(context->watch, "listing files", 0);
    MD_TRY(md_storage_stat(context->storage, root, &top.entry, error));
    MD_TRY(queue_folder(&walk, &top, error));
    MD_TRY(list_levels(&walk, error));
    md_put_varint(&output->blob, walk.folders.count);
    for (size_t i = 0; i < walk.folders.count; i++) {
        folder *at = walk.folders.items[i];
        md_put_text(&output->blob, at->name);
        md_put_bytes(&output->blob, &at->entry.version, sizeof at->entry.version);
        output->is_volatile |= at->is_volatile;
        MD_TRY(md_members_absorb(members, &at->images, error));
    }
    return md_byte_writer_status(&output->blob, error);
}

typedef struct folder_version {
    const char *name;
    uint64_t version; /* 0 for a link that led nowhere */
} folder_version;

typedef struct check {
    const md_open_context *context;
    const char *root;
    folder_version *versions;
    size_t count;
} check;

static md_status compare_versions(void *context, size_t job, md_error *error) {
    const check *tree = context;
    for (size_t i = job * VERSIONS_PER_JOB; i < MD_MIN((job + 1) * VERSIONS_PER_JOB, tree->count);
         i++) {
        char url[2 * MD_MAX_PATH];
        snprintf(url, sizeof url, "%s%s", tree->root, tree->versions[i].name);
        md_entry entry;
        bool exists = md_storage_stat(tree->context->storage, url, &entry, error) == MD_OK;
        if ((exists ? entry.version : 0) != tree->versions[i].version)
            return md_fail(error, MD_ERROR_FORMAT, "%s: changed since it was listed", url);
    }
    return md_watch_advance(tree->context->watch, 0, error);
}

md_status md_folder_check(const md_open_context *context, const char *root, md_cursor *versions,
                          bool compare, md_error *error) {
    check tree = {.context = context, .root = root, .count = md_cursor_count(versions)};
    MD_SCOPED_ARENA arena = {0};
    tree.versions = md_arena_zeroed(&arena, tree.count, sizeof *tree.versions);
    if (!tree.versions)
        return md_fail_memory(error);
    for (size_t i = 0; i < tree.count; i++) {
        tree.versions[i].name = md_cursor_text(versions);
        tree.versions[i].version = md_cursor_le(versions, sizeof(uint64_t));
    }
    if (versions->failed)
        return md_fail(error, MD_ERROR_FORMAT, "%s: its list of folders is damaged", root);
    size_t jobs = (size_t)md_divide_up((int64_t)tree.count, VERSIONS_PER_JOB);
    return compare ? md_parallel_run(compare_versions, &tree, jobs, SCAN_THREADS, NULL, error)
                   : MD_OK;
}
