/* Storage that the caller's md_driver_fn reaches. */
#include "base/random.h"
#include "base/stop.h"
#include "base/text.h"
#include "storage/driver/calls.h"
#include "storage/marked.h"

static md_status driver_configure(md_backend *backend, const md_storage_options *options,
                                  md_error *error) {
    (void)error;
    ((md_driver *)backend)->driver = options->driver;
    ((md_driver *)backend)->context = options->driver_context;
    return MD_OK;
}

/* A user's name stays, since it may be that of a container. */
static md_status driver_conceal(md_backend *backend, const char **url, md_error *error) {
    const char *start = strstr(*url, "://");
    start = start ? start + strlen("://") : NULL;
    const char *at = start ? memrchr(start, '@', strcspn(start, "/")) : NULL;
    const char *colon = at ? memchr(start, ':', (size_t)(at - start)) : NULL;
    if (colon)
        *url = md_text(&backend->texts, "%.*s%s", (int)(colon - *url), *url, at);
    return md_texts_status(&backend->texts, error);
}

static uint64_t driver_identify(md_backend *backend, const char *url) {
    (void)backend;
    return md_key_hash(0, url, strlen(url));
}

static md_entry entry_of(const md_driver_entry *given) {
    return given->is_folder ? (md_entry){.kind = MD_ENTRY_FOLDER}
                            : (md_entry){MD_ENTRY_FILE, given->size, .version = given->version};
}

static md_status driver_stat(md_backend *backend, const char *url, md_entry *entry,
                             md_error *error) {
    md_driver_entry found;
    MD_TRY(md_driver_look(backend, url, 0, &found, error));
    if (md_driver_unsettled_time(&found)) {
        MD_TRY(md_stop_sleep_until(md_clock_now() + md_driver_unsettled_time(&found), error));
        MD_TRY(md_driver_look(backend, url, 0, &found, error));
        found.version = md_driver_unsettled_time(&found) ? 0 : found.version;
    }
    *entry = entry_of(&found);
    return MD_OK;
}

/* ---- Listing, whose entries are visited only once no attempt is left to fail ---- */

typedef struct listed {
    const char *name;
    md_entry entry;
} listed;

typedef struct listing {
    MD_VECTOR(listed) found;
    md_arena texts;
} listing;

static void free_listing(listing *list) {
    free(list->found.items);
    md_arena_free(&list->texts);
}

static md_status add_listed(void *context, const md_driver_entry *given, md_error *error) {
    listing *list = context;
    listed item = {md_text(&list->texts, "%s", given->name), entry_of(given)};
    item.entry.version = md_driver_unsettled_time(given) ? 0 : item.entry.version;
    MD_TRY(md_texts_status(&list->texts, error));
    return md_vector_push(&list->found, item, error);
}

/* With `above`, it goes down into folders, and puts that before each name. */
static md_status list_below(md_backend *backend, const char *url, const char *above,
                            md_entry_fn *visit, void *context, md_error *error) {
    MD_SCOPED_BY(free_listing) listing list = {0};
    MD_TRY(md_driver_call(
        backend, &(md_driver_request){MD_DRIVER_LIST, url, .visit = add_listed, .visitor = &list},
        0, error));
    for (const listed *item = list.found.items; item < list.found.items + list.found.count;
         item++) {
        const char *name = above ? md_text(&list.texts, "%s%s", above, item->name) : item->name;
        bool goes_down = above && !above[0] && item->entry.kind == MD_ENTRY_FOLDER;
        const char *inner = goes_down ? md_text(&list.texts, "%s/%s", url, item->name) : NULL;
        name = goes_down ? md_text(&list.texts, "%s/", name) : name;
        MD_TRY(md_texts_status(&list.texts, error));
        MD_TRY(goes_down ? list_below(backend, inner, name, visit, context, error)
                         : visit(context, name, &item->entry, error));
    }
    return MD_OK;
}

static md_status driver_list(md_backend *backend, const char *url, const char *start,
                             md_entry_fn *visit, void *context, md_error *error) {
    return list_below(backend, url, start ? NULL : "", visit, context, error);
}

/* ---- Reading ---- */

static md_status driver_read_whole(md_backend *backend, const char *url, md_validator *validator,
                                   md_buffer **contents, md_error *error) {
    return md_driver_read_whole(backend, url, validator, 0, contents, error);
}

static md_status driver_open(md_object *object, md_error *error) {
    md_entry entry;
    MD_TRY(driver_stat(object->backend, object->url, &entry, error));
    object->size = entry.size;
    object->version = entry.version;
    return entry.kind == MD_ENTRY_FILE
               ? MD_OK
               : md_fail_system(error, EISDIR, "%s: cannot read", object->url);
}

/* Unless the driver knows which version it has read, that is asked afterwards. */
static md_status driver_read(md_object *object, uint64_t offset, size_t size, void *destination,
                             md_error *error) {
    bool is_of_version = false;
    md_driver_request request = {
        MD_DRIVER_READ, object->url,    offset, size, .destination = destination,
        &is_of_version, object->version};
    for (int failures = 1;; failures++) {
        md_status status = md_driver_attempt(object->backend, &request, error), looked = MD_OK;
        md_driver_entry now = {.size = object->size, .version = object->version};
        md_error other;
        if (status == MD_OK && !is_of_version)
            MD_TRY(md_driver_look(object->backend, object->url, 0, &now, error));
        else if (status == MD_ERROR_STORAGE)
            looked = md_driver_look(object->backend, object->url, 1, &now, &other);
        if (looked == MD_OK &&
            (now.size != object->size || (object->version && now.version != object->version)))
            return md_fail_changed(object->url, error);
        if (status == MD_OK)
            return MD_OK;
        MD_TRY(md_driver_back_off(object->backend, failures, 0, error));
    }
}

static void driver_close(md_object *object) {
    (void)object;
}

extern const md_uploader md_driver_uploader;

const md_backend_kind md_driver_backend = {
    .takes_any_scheme = true,
    .size = sizeof(md_driver),
    .object_size = sizeof(md_object),
    .publisher = &md_marked_publisher,
    .uploader = &md_driver_uploader,
    .configure = driver_configure,
    .conceal = driver_conceal,
    .identify = driver_identify,
    .stat = driver_stat,
    .list = driver_list,
    .read_whole = driver_read_whole,
    .open = driver_open,
    .read = driver_read,
    .close = driver_close,
};
