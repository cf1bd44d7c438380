/* Patterns, on storage that lists: md_glob. */
#include "base/names.h"
#include "base/parallel.h"
#include "storage/net/text.h"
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

/* What listing one step's folder gave. */
typedef struct finds {
    step at;
    const char *part, *after; /* the pattern for its names, and what follows that, or NULL */
    MD_VECTOR(step) next;     /* with no `rest`, `folder` is a match */
    md_texts texts;
} finds;

typedef struct search {
    md_storage *storage;
    md_watch watch;
    MD_VECTOR(step) steps;
    finds *level;
    md_names matches;
    md_texts texts;
} search;

static md_status add(finds *found, const char *name, const char *rest, md_error *error) {
    const char *url = md_text(&found->texts, "%s%s%s", found->at.folder, name, rest ? "/" : "");
    return md_vector_push(&found->next, ((step){url, rest}), error);
}

static md_status visit(void *context, const char *name, const md_entry *entry, md_error *error) {
    finds *found = context;
    bool is_folder = entry->kind == MD_ENTRY_FOLDER, is_deep = strcmp(found->part, "**") == 0;
    if (fnmatch(found->part, name, FNM_NOESCAPE | FNM_PERIOD) != 0 &&
        strcmp(found->part, name) != 0)
        return MD_OK;
    if (is_deep && is_folder)
        return add(found, name, found->at.rest, error);
    if (!found->after)
        return add(found, name, NULL, error);
    if (!is_folder)
        return MD_OK;
    return add(found, name, found->after[0] ? found->after : NULL, error);
}

/* A pattern would pick up the shards of an unfinished pack, and miss its marker. */
static md_status add_any_marker(md_storage *storage, finds *found, md_error *error) {
    bool has_match = false;
    for (size_t i = 0; i < found->next.count; i++)
        has_match |= !found->next.items[i].rest;
    if (!has_match || strncmp(found->at.folder, "s3://", strlen("s3://")) != 0)
        return MD_OK;
    found->part = MD_INCOMPLETE_MARKER;
    found->after = NULL;
    md_status status =
        md_storage_list_some(storage, found->at.folder, found->part, visit, found, error);
    return status == MD_ERROR_STORAGE && error->system_code == EACCES ? MD_OK : status;
}

static md_status take_step(void *context, size_t index, md_error *error) {
    const search *walk = context;
    finds *found = &walk->level[index];
    md_texts *texts = &found->texts;
    const char *rest = found->at.rest;
    size_t size = strcspn(rest, "/");
    found->part = md_text(texts, "%.*s", (int)size, rest);
    found->after = rest[size] ? rest + size + 1 : NULL;
    if (strcmp(found->part, "**") == 0 && found->after && found->after[0]) /* it may be no folder */
        MD_TRY(md_vector_push(&found->next, ((step){found->at.folder, found->after}), error));
    const char *start = md_text(texts, "%.*s", (int)strcspn(rest, "/" WILDCARDS), rest);
    MD_TRY(md_storage_list_some(walk->storage, found->at.folder, start, visit, found, error));
    MD_TRY(add_any_marker(walk->storage, found, error));
    return md_texts_status(texts, error);
}

static md_status gather(search *walk, const finds *found, md_error *error) {
    for (size_t i = 0; i < found->next.count; i++) {
        step next = found->next.items[i];
        if (next.rest) {
            next.folder = md_text(&walk->texts, "%s", next.folder);
            MD_TRY(md_vector_push(&walk->steps, next, error));
        } else {
            MD_TRY(md_names_add(&walk->matches, next.folder, strlen(next.folder), NULL, error));
        }
    }
    return md_texts_status(&walk->texts, error);
}

static md_status take_level(search *walk, md_error *error) {
    size_t count = walk->steps.count;
    if (!(walk->level = calloc(count, sizeof *walk->level)))
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        walk->level[i].at = walk->steps.items[i];
    walk->steps.count = 0;
    md_status status =
        md_parallel_run(take_step, walk, count, LISTING_THREADS, &walk->watch, error);
    for (size_t i = 0; i < count; i++) {
        if (status == MD_OK)
            status = gather(walk, &walk->level[i], error);
        free(walk->level[i].next.items);
        md_texts_free(&walk->level[i].texts);
    }
    free(walk->level);
    return status;
}

static md_status find_matches(search *walk, const char *pattern, md_match_fn *take, void *context,
                              md_error *error) {
    const char *slash = memrchr(pattern, '/', strcspn(pattern, WILDCARDS));
    if (!slash || slash == pattern || slash[-1] == '/' || !strstr(pattern, "://"))
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: only the path in a URL may be a pattern",
                       pattern);
    step top = {md_text(&walk->texts, "%.*s", (int)(slash + 1 - pattern), pattern), slash + 1};
    MD_TRY(md_texts_status(&walk->texts, error));
    MD_TRY(md_vector_push(&walk->steps, top, error));
    md_watch_expect(&walk->watch, "listing files", 0);
    while (walk->steps.count > 0)
        MD_TRY(take_level(walk, error));
    if (walk->matches.texts.count == 0)
        return md_fail_system(error, ENOENT, "%s: no file matches; check the pattern", pattern);
    const char **sorted = md_names_sorted(&walk->matches, &walk->texts.arena);
    if (!sorted)
        return md_fail_memory(error);
    return take(context, sorted, walk->matches.texts.count)
               ? MD_OK
               : md_fail(error, MD_ERROR_CANCELLED, "cancelled");
}

md_status md_glob(const char *pattern, const md_open_options *options, md_match_fn *take,
                  void *context, md_error *error) {
    search walk = {.watch = {.progress = options->progress, .context = options->context}};
    MD_TRY(md_storage_new(options, &walk.storage, error));
    md_status status = find_matches(&walk, pattern, take, context, error);
    md_storage_free(walk.storage);
    free(walk.steps.items);
    md_names_free(&walk.matches);
    md_texts_free(&walk.texts);
    return status;
}
