/* New files get names that the earlier ones lack,
 * and one upload of the manifest switches readers over; only then are the earlier files removed.
 *
 * The marker is there from first to last. It names its pack, and each file and folder at the top
 * that packs have written, before it is written. So the pack after a killed one knows what to
 * remove, and a pack that was only slow finds that it has been replaced. */
#include "storage/marked.h"

#include "base/byte_writer.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

#define MARKER_START "minimal-dataset unfinished pack, version 1: "

enum {
    REMOVING_THREADS = 32
};

typedef struct publishing {
    md_publication base;
    md_backend *backend;
    const md_names *replaced;
    const char *marker_url, *manifest_url;
    const char *heading;           /* the marker's first line */
    md_names top_names;            /* its others */
    size_t announced;              /* how many of those the server has */
    md_names created;              /* urls */
    MD_VECTOR(const char *) stale; /* urls of earlier files, to remove after the commit */
    bool is_claimed, may_be_published;
    const md_uploader *store;
    md_uploads *uploads;
    md_arena texts;
} publishing;

static bool holds(const md_names *names, const char *name) {
    return md_names_find(names, name, strlen(name)) >= 0;
}

static md_status marked_find_leftovers(md_backend *backend, const char *url, md_names *names,
                                       md_error *error) {
    MD_SCOPED_ARENA texts = {0};
    const char *line, *marker = md_text(&texts, "%s/" MD_INCOMPLETE_MARKER, url);
    MD_TRY(md_texts_status(&texts, error));
    md_status status = backend->kind->uploader->get(backend, marker, 0, &texts, &line, error);
    if (status == MD_ERROR_STORAGE &&
        (error->system_code == ENOENT || error->system_code == EACCES))
        return MD_OK;
    MD_TRY(status);
    MD_TRY(md_names_add(names, MD_INCOMPLETE_MARKER, strlen(MD_INCOMPLETE_MARKER), NULL, error));
    if (!md_text_starts(line, MARKER_START))
        return MD_OK;
    while ((line = strchr(line, '\n')) && *++line) {
        const char *name = md_text(&texts, "%.*s", (int)strcspn(line, "\n"), line);
        name = md_text_unescape(&texts, name, false);
        MD_TRY(md_texts_status(&texts, error));
        MD_TRY(md_names_add(names, name, strlen(name), NULL, error));
    }
    return MD_OK;
}

static md_status fail_taken(const publishing *work, md_error *error) {
    return md_fail_system(error, EEXIST, "%s: another pack is writing there, or did meanwhile",
                          work->base.url);
}

static md_status check_marker(const publishing *work, int attempts, md_error *error) {
    MD_SCOPED_ARENA texts = {0};
    const char *text;
    md_status status =
        work->store->get(work->backend, work->marker_url, attempts, &texts, &text, error);
    if (status == MD_OK ? !md_text_starts(text, work->heading) : error->system_code == ENOENT)
        return fail_taken(work, error);
    return status;
}

static md_status write_marker(publishing *work, bool is_new, md_error *error) {
    MD_SCOPED_ARENA texts = {0};
    MD_SCOPED md_byte_writer marker = {0};
    md_put_printf(&marker, "%s", work->heading);
    for (size_t i = 0; i < work->top_names.texts.count; i++) {
        const char *line = md_text_escape(&texts, work->top_names.texts.items[i], "");
        md_put_bytes(&marker, line, strlen(line));
        md_put_printf(&marker, "\n");
    }
    MD_TRY(md_byte_writer_status(&marker, error));
    MD_TRY(md_texts_status(&texts, error));
    md_status status =
        work->store->put(work->backend, work->marker_url, &marker.bytes, is_new, error);
    if (status == MD_ERROR_STORAGE && error->system_code == EEXIST)
        status = check_marker(work, 0, error); /* it is ours if only an answer was lost */
    if (status == MD_OK)
        work->announced = work->top_names.texts.count;
    return status;
}

static md_status announce(void *context, md_error *error) {
    publishing *work = context;
    MD_TRY(check_marker(work, 0, error));
    return work->announced < work->top_names.texts.count ? write_marker(work, false, error) : MD_OK;
}

typedef struct removal {
    const publishing *work;
    const char *const *urls;
    int attempts;
} removal;

static md_status remove_one(void *context, size_t index, md_error *error) {
    const removal *job = context;
    md_status status =
        job->work->store->remove(job->work->backend, job->urls[index], job->attempts, error);
    return status == MD_ERROR_STORAGE && error->system_code == ENOENT ? MD_OK : status;
}

static md_status remove_all(const publishing *work, const char *const *urls, size_t count,
                            int attempts, md_error *error) {
    MD_TRY(md_parallel_run(remove_one, &(removal){work, urls, attempts}, count, REMOVING_THREADS,
                           NULL, error));
    MD_SCOPED_NAMES folders = {0};
    for (size_t i = 0; work->store->has_folders && i < count; i++) {
        const char *slash = strchr(urls[i] + strlen(work->base.url) + 1, '/');
        if (slash)
            MD_TRY(md_names_add(&folders, urls[i], (size_t)(slash + 1 - urls[i]), NULL, error));
    }
    return md_parallel_run(remove_one, &(removal){work, folders.texts.items, attempts},
                           folders.texts.count, REMOVING_THREADS, NULL, error);
}

static md_status abort_one(void *context, size_t index, md_error *error) {
    const publishing *work = context;
    MD_SCOPED_ARENA texts = {0};
    const char *url = md_text(&texts, "%s/%s", work->base.url, work->replaced->texts.items[index]);
    MD_TRY(md_texts_status(&texts, error));
    work->store->abort(work->backend, url);
    return MD_OK;
}

static md_status claim(publishing *work, md_error *error) {
    const md_names *replaced = work->replaced;
    for (size_t i = 0; i < replaced->texts.count; i++)
        MD_TRY(md_names_add(&work->top_names, replaced->texts.items[i], replaced->sizes.items[i],
                            NULL, error));
    bool was_marked = holds(replaced, MD_INCOMPLETE_MARKER);
    MD_TRY(write_marker(work, !was_marked, error));
    work->is_claimed = true;
    if (was_marked && work->store->abort)
        return md_parallel_run(abort_one, work, replaced->texts.count, REMOVING_THREADS, NULL,
                               error);
    if (replaced->texts.count)
        return MD_OK;
    /* A pack that has ended since the caller looked has the names that this one would use. */
    md_entry entry;
    md_status status = work->backend->kind->stat(work->backend, work->manifest_url, &entry, error);
    if (status == MD_OK)
        return fail_taken(work, error);
    return error->system_code == ENOENT ? MD_OK : status;
}

static void marked_close(md_publication *base) {
    publishing *work = (publishing *)base;
    work->store->clear(work->uploads);
    md_error ignored;
    /* If the server cannot be reached, the marker stays, and the next pack does this. */
    if (work->is_claimed && !work->may_be_published &&
        remove_all(work, work->created.texts.items, work->created.texts.count, MD_CLEARING_ATTEMPTS,
                   &ignored) == MD_OK &&
        !holds(work->replaced, MD_INCOMPLETE_MARKER) && !work->uploads->has_strays &&
        check_marker(work, MD_CLEARING_ATTEMPTS, &ignored) == MD_OK)
        remove_all(work, &work->marker_url, 1, MD_CLEARING_ATTEMPTS, &ignored);
    md_names_free(&work->top_names);
    md_names_free(&work->created);
    free(work->stale.items);
    md_arena_free(&work->texts);
    free(work->uploads);
    free(work);
}

static md_status marked_begin(md_backend *backend, const char *url, const md_names *replaced,
                              md_publication **publication, md_error *error) {
    publishing *work = calloc(1, sizeof *work);
    md_uploads *uploads = calloc(1, backend->kind->uploader->size);
    if (!work || !uploads) {
        free(work);
        free(uploads);
        return md_fail_memory(error);
    }
    uint64_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number)
        number = md_key_derive((uint64_t)md_clock_now(), (uintptr_t)work);
    md_arena *texts = &work->texts;
    work->base = (md_publication){
        .publisher = backend->kind->publisher,
        .url = md_text(texts, "%s", url),
        .tag = replaced->texts.count ? md_text(texts, "-%08" PRIx32, (uint32_t)number) : "",
    };
    work->backend = backend;
    work->replaced = replaced;
    work->marker_url = md_text(texts, "%s/" MD_INCOMPLETE_MARKER, url);
    work->manifest_url = md_text(texts, "%s/" MD_MANIFEST_NAME, url);
    work->heading = md_text(texts, MARKER_START "%016" PRIx64 "\n", number);
    work->store = backend->kind->uploader;
    work->uploads = uploads;
    *uploads = (md_uploads){backend, announce, .context = work};
    md_status status = texts->ran_short ? md_fail_memory(error) : claim(work, error);
    if (status == MD_OK)
        *publication = &work->base;
    else
        marked_close(&work->base);
    return status;
}

static md_status marked_create(md_publication *base, const char *name, md_sink **sink,
                               md_error *error) {
    publishing *work = (publishing *)base;
    if (strcmp(name, MD_MANIFEST_NAME) == 0) {
        MD_TRY(work->store->flush(work->uploads, error));
        /* From here on, a request that seems to fail may yet have switched readers over. */
        work->may_be_published = true;
        return work->store->open(work->uploads, work->manifest_url, sink, error);
    }
    MD_TRY(md_names_add(&work->top_names, name, strcspn(name, "/"), NULL, error));
    MD_SCOPED_ARENA texts = {0};
    const char *url = md_text(&texts, "%s/%s", base->url, name);
    MD_TRY(md_texts_status(&texts, error));
    int64_t number;
    MD_TRY(md_names_add(&work->created, url, strlen(url), &number, error));
    return work->store->open(work->uploads, work->created.texts.items[number], sink, error);
}

static md_status note_if_stale(void *context, const char *name, const md_entry *entry,
                               md_error *error) {
    (void)entry;
    publishing *work = context;
    if (md_names_find(work->replaced, name, strcspn(name, "/")) < 0 ||
        strcmp(name, MD_MANIFEST_NAME) == 0 || strcmp(name, MD_INCOMPLETE_MARKER) == 0)
        return MD_OK;
    const char *url = md_text(&work->texts, "%s/%s", work->base.url, name);
    MD_TRY(md_texts_status(&work->texts, error));
    return holds(&work->created, url) ? MD_OK : md_vector_push(&work->stale, url, error);
}

static md_status remove_replaced(publishing *work, md_error *error) {
    if (work->replaced->texts.count)
        MD_TRY(work->backend->kind->list(work->backend, work->base.url, NULL, note_if_stale, work,
                                         error));
    /* A pack that has taken over by now may be writing into the same folders. */
    MD_TRY(check_marker(work, 0, error));
    MD_TRY(remove_all(work, work->stale.items, work->stale.count, 0, error));
    return remove_all(work, &work->marker_url, 1, 0, error);
}

static md_status marked_commit(md_publication *base, md_error *error) {
    publishing *work = (publishing *)base;
    MD_TRY(work->store->flush(work->uploads, error));
    md_status status = remove_replaced(work, error);
    if (status == MD_ERROR_STORAGE)
        md_error_locate(error, "%s was written, but clearing up after it failed", base->url);
    return status;
}

const md_publisher md_marked_publisher = {
    .find_leftovers = marked_find_leftovers,
    .begin = marked_begin,
    .create = marked_create,
    .commit = marked_commit,
    .close = marked_close,
};
