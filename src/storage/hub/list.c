/* The Hub allows few calls of its API. So once a walk goes into a folder's subfolders, all that is
 * below that folder is listed together, and kept. */
#include "base/json.h"
#include "base/random.h"
#include "base/stop.h"
#include "base/thread.h"
#include "storage/http/address.h"
#include "storage/http/call.h"
#include "storage/hub/hub.h"
#include "storage/hub/location.h"

#include <unistd.h>

enum {
    FEWEST_SUBFOLDERS = 8,
    VISITS_BEFORE_WALK = 3,
    /* A listing of all below is given up once it costs more than one for each subfolder might. */
    PAGES_PER_SUBFOLDER = 4,
};
#define WALK_POLL (5 * MD_MILLISECOND)

/* ---- Pages, whose entries are named by their paths ---- */

static md_status fail_listing(const md_call *call, md_error *error) {
    return md_fail(error, MD_ERROR_STORAGE,
                   "%s: the answer is no listing of the Hub's; check HF_ENDPOINT", call->url);
}

static md_status visit_page(md_call *call, md_entry_fn *visit, void *context, md_error *error) {
    md_json page, item, type, path, detail;
    if (!md_json_parse(md_reply_text(&call->reply), call->reply.body.bytes.count, &page) ||
        page.kind != MD_JSON_ARRAY)
        return fail_listing(call, error);
    MD_SCOPED_ARENA texts = {0};
    for (md_json_walk walk = md_json_items(page); md_json_next(&walk, NULL, &item);) {
        if (!md_json_find(item, "type", &type) || !md_json_find(item, "path", &path) ||
            path.kind != MD_JSON_STRING)
            return fail_listing(call, error);
        const char *name = md_json_text(path, &texts, NULL);
        if (!name)
            return md_fail_memory(error);
        int64_t bytes = 0;
        md_entry entry = {0};
        if (md_json_equals(type, "directory", strlen("directory")))
            entry.kind = MD_ENTRY_FOLDER;
        else if (md_json_find(item, "size", &detail) && md_json_integer(detail, &bytes) &&
                 bytes > 0)
            entry.size = (uint64_t)bytes;
        if (entry.kind == MD_ENTRY_FILE && md_json_find(item, "oid", &detail))
            entry.version = md_key_hash(0, detail.data, detail.size) | 1;
        MD_TRY(visit(context, name, &entry, error));
    }
    return MD_OK;
}

/* From `Link: <ADDRESS>; rel="next"` (RFC 8288); or NULL. */
static const char *next_page(md_call *call) {
    md_arena *texts = &call->texts;
    for (const char *link = md_reply_header(&call->reply, "Link"); (link = strchr(link, '<'));) {
        size_t size = strcspn(++link, ">");
        const char *details = md_text(texts, "%.*s", (int)strcspn(link + size, "<"), link + size);
        if (strstr(details, "rel=\"next\"") || strstr(details, "rel=next"))
            return md_address_resolve(texts, call->address,
                                      md_text(texts, "%.*s", (int)size, link));
    }
    return NULL;
}

/* It leaves a `redirect_url` in the call if there are more than so many. */
static md_status visit_pages(md_call *call, size_t most, md_entry_fn *visit, void *context,
                             md_error *error) {
    do {
        call->failures = 0;
        MD_TRY(md_call_send(call, error));
        MD_TRY(visit_page(call, visit, context, error));
        const char *next = call->redirect_url = next_page(call);
        if (next && (!md_address_is_web(next) || strcmp(next, call->address) == 0))
            return fail_listing(call, error);
    } while (call->redirect_url && --most > 0);
    return md_texts_status(&call->texts, error);
}

/* ---- What is known of folders ---- */

/* Under the lock, and good until that is let go. NULL if memory ran out. */
static md_hub_folder *folder_at(md_hub *hub, const char *url, size_t size) {
    md_error ignored;
    int64_t number;
    if (md_vector_reserve(&hub->folders, 1, &ignored) != MD_OK ||
        md_names_add(&hub->urls, url, size, &number, &ignored) != MD_OK)
        return NULL;
    if ((size_t)number == hub->folders.count)
        hub->folders.items[hub->folders.count++] = (md_hub_folder){0};
    return &hub->folders.items[number];
}

void md_hub_forget(md_hub *hub) {
    for (size_t i = 0; i < hub->folders.count; i++)
        free(hub->folders.items[i].entries.bytes.items);
    free(hub->folders.items);
    md_names_free(&hub->urls);
}

typedef struct walk {
    const char *url, *path;
    md_hub found; /* its folders alone */
} walk;

static void end_walk(walk *below) {
    md_hub_forget(&below->found);
}

static md_status keep_entry(void *context, const char *path, const md_entry *entry,
                            md_error *error) {
    walk *below = context;
    if (!md_text_starts(path, below->path))
        return MD_OK;
    MD_SCOPED_ARENA texts = {0};
    const char *url = md_text(&texts, "%s%s%s", below->url, below->path[0] ? "" : "/",
                              path + strlen(below->path));
    const char *slash = strrchr(url, '/');
    md_hub_folder *folder = slash ? folder_at(&below->found, url, (size_t)(slash - url)) : NULL;
    if (!folder)
        return md_fail_memory(error);
    md_put_text(&folder->entries, slash + 1);
    md_put_varint(&folder->entries, entry->kind);
    md_put_varint(&folder->entries, entry->size);
    md_put_varint(&folder->entries, entry->version);
    return md_byte_writer_status(&folder->entries, error);
}

static md_status walk_below(md_hub *hub, const char *url, size_t subfolders, md_error *error) {
    MD_SCOPED_CALL call = {.backend = &hub->base, .url = url, .query = "?recursive=true"};
    MD_SCOPED_BY(end_walk) walk below = {.url = url};
    md_hub_location at;
    MD_TRY(md_hub_locate(&call.texts, url, &at, error));
    below.path = at.path;
    MD_TRY(visit_pages(&call, subfolders * PAGES_PER_SUBFOLDER, keep_entry, &below, error));
    md_lock(hub);
    for (size_t i = 0; !call.redirect_url && i < below.found.folders.count; i++) {
        md_hub_folder *folder =
            folder_at(hub, below.found.urls.texts.items[i], below.found.urls.sizes.items[i]);
        if (folder && !folder->is_known) {
            folder->entries = below.found.folders.items[i].entries;
            folder->is_known = true;
            below.found.folders.items[i].entries = (md_byte_writer){0};
        }
    }
    md_unlock(hub);
    return MD_OK;
}

/* Counts a visit below `url`, and lists all below it once that is due, or waits for who does. */
static md_status visit_below(md_hub *hub, const char *url, md_error *error) {
    for (size_t visits = 1;; visits = 0) {
        md_lock(hub);
        md_hub_folder *folder = folder_at(hub, url, strlen(url)), none = {0};
        folder = folder ? folder : &none;
        size_t subfolders = folder->subfolders;
        bool is_due = (folder->visits += visits) > VISITS_BEFORE_WALK && !folder->is_walked &&
                      subfolders >= FEWEST_SUBFOLDERS;
        bool is_mine = is_due && folder->walker != getpid();
        folder->walker = is_mine ? getpid() : folder->walker;
        md_unlock(hub);
        if (!is_due)
            return MD_OK;
        if (is_mine) {
            md_status status = walk_below(hub, url, subfolders, error);
            md_lock(hub);
            hub->folders.items[md_names_find(&hub->urls, url, strlen(url))].is_walked = true;
            md_unlock(hub);
            return status;
        }
        MD_TRY(md_stop_sleep_until(md_clock_now() + WALK_POLL, error));
    }
}

typedef struct listing {
    md_entry_fn *visit;
    void *context;
    size_t subfolders;
} listing;

static md_status pass_on(void *context, const char *path, const md_entry *entry, md_error *error) {
    listing *list = context;
    const char *slash = strrchr(path, '/');
    list->subfolders += entry->kind == MD_ENTRY_FOLDER;
    return list->visit(list->context, slash ? slash + 1 : path, entry, error);
}

static md_status visit_known(md_cursor entries, md_entry_fn *visit, void *context,
                             md_error *error) {
    while (entries.left) {
        const char *name = md_cursor_text(&entries);
        md_entry entry = {.kind = (md_entry_kind)md_cursor_varint(&entries)};
        entry.size = md_cursor_varint(&entries);
        entry.version = md_cursor_varint(&entries);
        MD_TRY(visit(context, name, &entry, error));
    }
    return MD_OK;
}

md_status md_hub_list(md_backend *backend, const char *url, const char *start, md_entry_fn *visit,
                      void *context, md_error *error) {
    (void)start;
    md_hub *hub = (md_hub *)backend;
    MD_SCOPED_CALL call = {.backend = backend, .url = url, .query = "?recursive=false"};
    size_t size = strlen(url) - (url[strlen(url) - 1] == '/');
    const char *slash = memrchr(url, '/', size);
    MD_TRY(visit_below(hub, md_text(&call.texts, "%.*s", (int)(slash - url), url), error));
    md_lock(hub);
    md_hub_folder *folder = folder_at(hub, url, size);
    md_hub_folder known = folder ? *folder : (md_hub_folder){0};
    md_unlock(hub);
    if (known.is_known)
        return visit_known(md_cursor_over(known.entries.bytes.items, known.entries.bytes.count),
                           visit, context, error);
    listing list = {visit, .context = context};
    MD_TRY(visit_pages(&call, SIZE_MAX, pass_on, &list, error));
    md_lock(hub);
    if ((folder = folder_at(hub, url, size)))
        folder->subfolders = list.subfolders;
    md_unlock(hub);
    return MD_OK;
}
