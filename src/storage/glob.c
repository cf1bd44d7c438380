/* Patterns, on storage that lists: md_glob. */
#include "base/names.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/thread.h"
#include "storage/publish.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define WILDCARDS "*?["

enum {
    LISTING_THREADS = 32
};

/* A folder, and the part of the pattern that is still to be matched below it. */
typedef struct step {
    const char *folder; /* with a final slash */
    const char *rest;
} step;

typedef MD_VECTOR(step) step_list;

/* It goes down one level at a time, and lists that level's folders at once. */
typedef struct search {
    md_storage *storage;
    md_backend *backend;
    md_watch watch;
    step_list level;
    step_list next; /* this and the rest are under md_lock */
    md_names matches;
    uint64_t version; /* of those */
    bool lacks_version;
    md_arena texts;
} search;

typedef struct name_matcher {
    search *walk;
    step at;
    const char *part, *after; /* the pattern for its names, and what follows that, or NULL */
    bool has_match;
} name_matcher;

static md_status add_match(search *walk, const char *url, const md_entry *entry, md_error *error) {
    size_t known = walk->matches.texts.count;
    MD_TRY(md_names_add(&walk->matches, url, strlen(url), NULL, error));
    if (walk->matches.texts.count > known)
        walk->version += md_storage_fingerprint(walk->storage, url, entry);
    walk->lacks_version |= !entry->version;
    return MD_OK;
}

/* With no `rest`, the name is a match. */
static md_status add(name_matcher *list, const char *name, const md_entry *entry, const char *rest,
                     md_error *error) {
    search *walk = list->walk;
    list->has_match |= !rest;
    md_lock(walk);
    const char *url =
        md_text(&walk->texts, "%s%s%s", list->at.folder, name, rest && name[0] ? "/" : "");
    md_status status = walk->texts.ran_short ? md_fail_memory(error)
                       : rest ? md_vector_push(&walk->next, ((step){url, rest}), error)
                              : add_match(walk, url, entry, error);
    md_unlock(walk);
    return status;
}

static md_status visit(void *context, const char *name, const md_entry *entry, md_error *error) {
    name_matcher *list = context;
    bool is_folder = entry->kind == MD_ENTRY_FOLDER, is_deep = strcmp(list->part, "**") == 0;
    if (fnmatch(list->part, name, FNM_NOESCAPE | FNM_PERIOD) != 0 && strcmp(list->part, name) != 0)
        return MD_OK;
    if (is_deep && is_folder)
        return add(list, name, entry, list->at.rest, error);
    if (!list->after)
        return add(list, name, entry, NULL, error);
    if (!is_folder)
        return MD_OK;
    return add(list, name, entry, list->after[0] ? list->after : NULL, error);
}

static md_status take_step(void *context, size_t index, md_error *error) {
    search *walk = context;
    const md_backend_kind *kind = walk->backend->kind;
    MD_SCOPED_ARENA texts = {0};
    step at = walk->level.items[index];
    size_t size = strcspn(at.rest, "/");
    name_matcher list = {walk, at, .part = md_text(&texts, "%.*s", (int)size, at.rest),
                         .after = at.rest[size] ? at.rest + size + 1 : NULL};
    const char *start = md_text(&texts, "%.*s", (int)strcspn(at.rest, "/" WILDCARDS), at.rest);
    MD_TRY(md_texts_status(&texts, error));
    if (strcmp(list.part, "**") == 0 && list.after && list.after[0]) /* it may be no folder */
        MD_TRY(add(&list, "", NULL, list.after, error));
    MD_TRY(kind->list(walk->backend, at.folder, start, visit, &list, error));
    if (!list.has_match || !kind->publisher || !kind->publisher->find_leftovers)
        return MD_OK;
    /* A pattern would pick up the shards that an unfinished pack left, and miss its marker. */
    list = (name_matcher){walk, at, .part = MD_INCOMPLETE_MARKER};
    md_status status = kind->list(walk->backend, at.folder, list.part, visit, &list, error);
    return status == MD_ERROR_STORAGE && error->system_code == EACCES ? MD_OK : status;
}

static md_status find_matches(search *walk, const char *pattern, md_match_fn *take, void *context,
                              md_error *error) {
    MD_TRY(md_storage_conceal(walk->storage, pattern, &pattern, error));
    const char *slash = memrchr(pattern, '/', strcspn(pattern, WILDCARDS));
    if (!slash || slash == pattern || slash[-1] == '/' || !strstr(pattern, "://"))
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: only the path in a URL may be a pattern",
                       pattern);
    MD_TRY(md_storage_backend(walk->storage, pattern, &walk->backend, error));
    step top = {md_text(&walk->texts, "%.*s", (int)(slash + 1 - pattern), pattern), slash + 1};
    MD_TRY(md_texts_status(&walk->texts, error));
    MD_TRY(md_vector_push(&walk->next, top, error));
    md_watch_expect(&walk->watch, "listing files", 0);
    while (walk->next.count > 0) {
        free(walk->level.items);
        walk->level = walk->next;
        walk->next = (step_list){0};
        MD_TRY(md_parallel_run(take_step, walk, walk->level.count, LISTING_THREADS, &walk->watch,
                               error));
    }
    if (walk->matches.texts.count == 0)
        return md_fail_system(error, ENOENT, "%s: no file matches; check the pattern", pattern);
    const char **sorted = md_names_sorted(&walk->matches, &walk->texts);
    if (!sorted)
        return md_fail_memory(error);
    return take(context, sorted, walk->matches.texts.count)
               ? MD_OK
               : md_fail(error, MD_ERROR_CANCELLED, "cancelled");
}

md_status md_glob(const char *pattern, const md_open_options *options, md_match_fn *take,
                  void *context, uint64_t *version, md_error *error) {
    search walk = {.watch = {.progress = options->progress, .context = options->context}};
    MD_TRY(md_storage_new(options, &walk.storage, error));
    md_status status = find_matches(&walk, pattern, take, context, error);
    md_storage_release(walk.storage);
    *version = walk.lacks_version ? 0 : walk.version;
    free(walk.level.items);
    free(walk.next.items);
    md_names_free(&walk.matches);
    md_arena_free(&walk.texts);
    return status;
}
