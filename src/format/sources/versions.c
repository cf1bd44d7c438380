#include "format/sources/versions.h"

#include "base/numbers.h"
#include "base/text.h"
#include "format/index/cache.h"
#include "format/paths.h"

enum {
    FEWEST_LISTED = 8, /* in one folder */
    MOST_ASKED = 64,   /* one by one, which is one round of requests */
    SPOT_CHECKS = 6,
};

typedef struct folder_run {
    md_source *sources;
    md_names names;
    MD_VECTOR(size_t) numbers; /* of the first source with each name */
} folder_run;

static void free_run(folder_run *run) {
    md_names_free(&run->names);
    free(run->numbers.items);
}

static md_status take_entry(void *context, const char *name, const md_entry *entry,
                            md_error *error) {
    (void)error;
    const folder_run *run = context;
    int64_t number = md_names_find(&run->names, name, strlen(name));
    if (number >= 0)
        run->sources[run->numbers.items[number]].entry = *entry;
    return MD_OK;
}

/* Of sources in one folder. A store that has no listing, or refuses one, leaves them as they are.
 */
static md_status list_run(md_storage *storage, md_source *sources, size_t count, md_error *error) {
    MD_SCOPED_BY(free_run) folder_run run = {.sources = sources};
    const char *first = md_path_base(sources->url);
    size_t shared = strlen(first);
    for (size_t i = 0; i < count; i++) {
        const char *name = md_path_base(sources[i].url);
        while (strncmp(name, first, shared) != 0)
            shared--;
        MD_TRY(md_names_add(&run.names, name, strlen(name), NULL, error));
        if (run.numbers.count < run.names.texts.count)
            MD_TRY(md_vector_push(&run.numbers, i, error));
    }
    while (shared && (first[shared - 1] & 0x80)) /* not part of a character */
        shared--;
    md_arena *texts = &run.names.arena;
    const char *folder = md_text(texts, "%.*s", (int)(first - sources->url), sources->url);
    const char *start = md_text(texts, "%.*s", (int)shared, first);
    MD_TRY(md_texts_status(texts, error));
    md_backend *backend;
    MD_TRY(md_storage_backend(storage, folder, &backend, error));
    md_status status = backend->kind->list(backend, folder, start, take_entry, &run, error);
    return status == MD_ERROR_STORAGE ? MD_OK : status;
}

static bool share_folder(const char *one, const char *other) {
    size_t size = (size_t)(md_path_base(one) - one);
    return (size_t)(md_path_base(other) - other) == size && strncmp(one, other, size) == 0;
}

static md_status list_folders(md_storage *storage, md_source *all, size_t count, md_error *error) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !all[end].entry.version && share_folder(all[first].url, all[end].url))
            end++;
        if (end - first >= FEWEST_LISTED)
            MD_TRY(list_run(storage, all + first, end - first, error));
        end = MD_MAX(end, first + 1);
    }
    return MD_OK;
}

typedef struct asking {
    md_storage *storage;
    MD_VECTOR(md_source *) unknown;
    size_t count; /* of those that are asked for, evenly spaced */
} asking;

static void end_asking(asking *work) {
    free((void *)work->unknown.items);
}

static md_source *asked(const asking *work, size_t index) {
    return work->unknown.items[index * (work->unknown.count - 1) / MD_MAX(work->count - 1, 1)];
}

/* Opening it will say what is wrong with one that is missing. */
static md_status ask(void *context, size_t index, md_error *error) {
    const asking *work = context;
    md_source *source = asked(work, index);
    md_status status = md_storage_stat(work->storage, source->url, &source->entry, error);
    return status == MD_ERROR_STORAGE && error->system_code == ENOENT ? MD_OK : status;
}

md_status md_sources_version(const md_open_context *context, md_sources *sources, uint64_t listed,
                             uint64_t *version, bool *is_partial, md_error *error) {
    if ((*version = listed))
        return MD_OK;
    md_source *all = sources->found.items;
    MD_TRY(list_folders(context->storage, all, sources->found.count, error));
    MD_SCOPED_BY(end_asking) asking work = {.storage = context->storage};
    for (size_t i = 0; i < sources->found.count; i++)
        if (!all[i].entry.version)
            MD_TRY(md_vector_push(&work.unknown, &all[i], error));
    *is_partial = work.unknown.count > MOST_ASKED;
    work.count = *is_partial ? SPOT_CHECKS : work.unknown.count;
    MD_TRY(md_parallel_run(ask, &work, work.count, MOST_ASKED, NULL, error));
    for (size_t i = 0; i < work.count; i++)
        if (!asked(&work, i)->entry.version)
            return MD_OK;
    int64_t modified = 0;
    for (size_t i = 0; i < sources->found.count; i++) {
        *version += md_storage_fingerprint(context->storage, all[i].url, &all[i].entry);
        modified = MD_MAX(modified, all[i].entry.modified);
    }
    *version = md_index_settle(modified) ? *version : 0;
    return MD_OK;
}
