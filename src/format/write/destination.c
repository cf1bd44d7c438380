#include "format/write/destination.h"

#include "format/paths.h"
#include "format/registry.h"
#include "format/sources/manifest.h"

#include <errno.h>
#include <string.h>

typedef struct destination {
    const char *url;
    bool overwrite;
    const md_names *replaced;
} destination;

static md_status fail_occupied(md_error *error) {
    error->system_code = EEXIST;
    return MD_ERROR_STORAGE;
}

static const char *describe_contents(const destination *dest, const char *name) {
    if (md_names_find(dest->replaced, MD_MANIFEST_NAME, strlen(MD_MANIFEST_NAME)) >= 0)
        return "a dataset";
    return dest->replaced->texts.count ? "an unfinished pack" : name;
}

static md_status check_entry(void *context, const char *name, const md_entry *entry,
                             md_error *error) {
    const destination *dest = context;
    bool is_folder = entry->kind == MD_ENTRY_FOLDER;
    if (name[0] == '.' || md_path_is_ignored(name, is_folder))
        return MD_OK;
    bool is_packed = md_names_find(dest->replaced, name, strlen(name)) >= 0 ||
                     strcmp(name, MD_INCOMPLETE_MARKER) == 0;
    if (!dest->overwrite) {
        md_error_set(error, MD_ERROR_STORAGE,
                     "%s: it already holds %s; choose an empty or a new folder, or pass "
                     "overwrite=True to replace an earlier pack",
                     dest->url, describe_contents(dest, name));
        return fail_occupied(error);
    }
    if (!is_packed && (is_folder || md_format_of_name(name) || md_path_is_image(name) ||
                       strcmp(name, MD_MANIFEST_NAME) == 0)) {
        md_error_set(error, MD_ERROR_STORAGE,
                     "%s: it holds %s, which no pack wrote, and overwrite=True replaces nothing "
                     "else; move it away, or choose another folder",
                     dest->url, name);
        return fail_occupied(error);
    }
    return MD_OK;
}

static md_status find_replaced(md_storage *storage, const char *url, md_names *replaced,
                               md_error *error) {
    MD_SCOPED_BY(md_manifest_free) md_manifest manifest = {0};
    MD_TRY(md_manifest_read(storage, url, &manifest, error));
    if (manifest.format)
        MD_TRY(md_names_add(replaced, MD_MANIFEST_NAME, strlen(MD_MANIFEST_NAME), NULL, error));
    for (size_t i = 0; i < manifest.files.count; i++) {
        const char *name = manifest.files.items[i].name;
        MD_TRY(md_names_add(replaced, name, strlen(name), NULL, error));
    }
    return MD_OK;
}

md_status md_destination_claim(md_storage *storage, const char *dest, bool overwrite,
                               md_names *replaced, md_publication **publication, md_error *error) {
    md_backend *backend;
    /* A mistyped URL, such as "S3://bucket", must not become a local folder. */
    if (md_storage_backend(storage, dest, &backend, error) != MD_OK || !backend->kind->publisher ||
        (!backend->kind->schemes[0] && !backend->kind->takes_any_scheme && strstr(dest, "://")))
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%.*s:// cannot be written to; pack into a folder, and upload that",
                       (int)strcspn(dest, ":"), dest);
    MD_TRY(md_storage_conceal(storage, dest, &dest, error));
    if (md_path_trimmed_size(dest) == 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "\"%s\" is no place for a dataset; name a folder",
                       dest);
    MD_SCOPED_ARENA arena = {0};
    const char *url = md_arena_text(&arena, dest, md_path_trimmed_size(dest));
    if (!url)
        return md_fail_memory(error);
    const md_publisher *publisher = backend->kind->publisher;
    MD_TRY(find_replaced(storage, url, replaced, error));
    if (publisher->find_leftovers)
        MD_TRY(publisher->find_leftovers(backend, url, replaced, error));
    md_status status =
        md_storage_list(storage, url, check_entry, &(destination){url, overwrite, replaced}, error);
    int code = status == MD_ERROR_STORAGE ? error->system_code : 0;
    if (code == ENOTDIR)
        return md_fail_system(error, code, "%s: a dataset is written to a folder", url);
    if (status != MD_OK && code != ENOENT)
        return status;
    return publisher->begin(backend, url, replaced, publication, error);
}
