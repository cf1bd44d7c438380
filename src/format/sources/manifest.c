#include "format/sources/manifest.h"

#include "base/json.h"
#include "format/archive/paths.h"
#include "format/folder/folder.h"
#include "format/registry.h"
#include "format/write/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define VERSION_KEY "minimal_dataset_manifest"

enum {
    VERSION = 1
};

md_status md_manifest_add(md_manifest *manifest, md_manifest_file file, md_error *error) {
    file.name = md_arena_text(&manifest->arena, file.name, strlen(file.name));
    return file.name ? md_vector_push(&manifest->files, file, error) : md_fail_memory(error);
}

md_status md_manifest_write(const md_manifest *manifest, md_sink *sink, md_error *error) {
    md_byte_writer text = {0};
    md_put_printf(&text, "{\"" VERSION_KEY "\": %d, \"format\": \"%s\", \"files\": [", VERSION,
                  manifest->format);
    for (size_t i = 0; i < manifest->files.count; i++) {
        const md_manifest_file *file = &manifest->files.items[i];
        md_put_printf(&text, "%s\n{\"name\": ", i ? "," : "");
        md_put_json(&text, file->name, strlen(file->name));
        if (file->is_folder)
            md_put_printf(&text, ", \"folder\": true}");
        else
            md_put_printf(&text, ", \"size\": %" PRIu64 ", \"samples\": %" PRId64 "}", file->size,
                          file->samples);
    }
    md_put_printf(&text, "\n]}\n");
    md_status status = md_byte_writer_status(&text, error);
    if (status == MD_OK)
        status = md_sink_write(sink, text.bytes.items, text.bytes.count, error);
    free(text.bytes.items);
    return status;
}

static bool find_count(md_json object, const char *key, int64_t *count) {
    return md_json_find(object, key, &object) && md_json_integer(object, count) && *count >= 0;
}

static const char *find_text(md_json object, const char *key, md_arena *arena) {
    size_t size = 0;
    const char *text =
        md_json_find(object, key, &object) ? md_json_text(object, arena, &size) : NULL;
    return text && strlen(text) == size ? text : NULL;
}

/* A name is opened, and later removed, so it must lead nowhere else. */
static bool parse_file(md_json item, md_arena *arena, md_manifest_file *file) {
    md_json flag;
    int64_t size = 0;
    *file = (md_manifest_file){.name = find_text(item, "name", arena)};
    file->is_folder = md_json_find(item, "folder", &flag) && flag.kind == MD_JSON_TRUE;
    bool is_whole = file->is_folder || (find_count(item, "size", &size) &&
                                        find_count(item, "samples", &file->samples));
    file->size = (uint64_t)size;
    return is_whole && file->name && file->name[0] && file->name[0] != '.' &&
           !strchr(file->name, '/');
}

static md_status fail_damaged(const char *url, md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT,
                   "%s: damaged; copy it again, or delete it to read the files that are there",
                   url);
}

static md_status parse(const md_buffer *text, const char *url, md_manifest *manifest,
                       md_error *error) {
    md_json document, files, item;
    int64_t version;
    if (!md_json_parse(text->data, text->size, &document) ||
        !find_count(document, VERSION_KEY, &version))
        return fail_damaged(url, error);
    if (version != VERSION)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: it has version %" PRId64 ", and this release reads version %d; upgrade "
                       "minimal-dataset",
                       url, version, VERSION);
    manifest->format = find_text(document, "format", &manifest->arena);
    if (!manifest->format || !md_json_find(document, "files", &files))
        return fail_damaged(url, error);
    for (md_json_walk walk = md_json_items(files); md_json_next(&walk, NULL, &item);) {
        md_manifest_file file;
        if (!parse_file(item, &manifest->arena, &file))
            return fail_damaged(url, error);
        MD_TRY(md_vector_push(&manifest->files, file, error));
    }
    return manifest->files.count ? MD_OK : fail_damaged(url, error);
}

/* A store that may not be listed refuses a missing name instead of saying so. */
static bool says_absent(const char *url, const md_error *error) {
    int code = error->status == MD_ERROR_STORAGE ? error->system_code : 0;
    return code == ENOENT || code == ENOTDIR || (code == EACCES && strstr(url, "://"));
}

md_status md_manifest_read(md_storage *storage, const char *folder, md_manifest *manifest,
                           md_error *error) {
    const char *url = md_arena_printf(&manifest->arena, "%.*s/" MD_MANIFEST_NAME,
                                      (int)md_path_trimmed_size(folder), folder);
    if (!url)
        return md_fail_memory(error);
    md_buffer *text;
    md_status status = md_storage_read_whole(storage, url, &text, error);
    if (status != MD_OK)
        return says_absent(url, error) ? MD_OK : status;
    /* It may be another program's, or the page that a server gives for any name. */
    if (text->size == 0 || memmem(text->data, text->size, VERSION_KEY, strlen(VERSION_KEY)))
        status = parse(text, url, manifest, error);
    md_buffer_release(text);
    return manifest->arena.ran_short ? md_fail_memory(error) : status;
}

void md_manifest_free(md_manifest *manifest) {
    free(manifest->files.items);
    md_arena_free(&manifest->arena);
    *manifest = (md_manifest){0};
}

typedef struct inspection {
    const md_format *format;
    const char *url;
    md_names listed;
} inspection;

static md_status inspect_entry(void *context, const char *name, const md_entry *entry,
                               md_error *error) {
    const inspection *folder = context;
    if (strcmp(name, MD_INCOMPLETE_MARKER) == 0)
        return md_fail_incomplete(folder->url, error);
    if (entry->kind == MD_ENTRY_FILE && name[0] != '.' &&
        md_format_of_name(name) == folder->format &&
        md_names_find(&folder->listed, name, strlen(name)) < 0)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: its " MD_MANIFEST_NAME " does not list %s; move that shard away, or "
                       "delete " MD_MANIFEST_NAME " to read all that is there",
                       folder->url, name);
    return MD_OK;
}

/* Where a listing is cheap, it shows what has happened to the folder since the pack. */
static md_status inspect(const md_open_context *context, const char *url, const md_format *format,
                         const md_manifest *manifest, md_error *error) {
    inspection folder = {.format = format, .url = url};
    md_status status = MD_OK;
    for (size_t i = 0; i < manifest->files.count && status == MD_OK; i++) {
        const char *name = manifest->files.items[i].name;
        status = md_names_add(&folder.listed, name, strlen(name), NULL, error);
    }
    if (status == MD_OK)
        status = md_storage_list(context->storage, url, inspect_entry, &folder, error);
    md_names_free(&folder.listed);
    return status;
}

static md_status add_sources(const md_open_context *context, const char *url,
                             const md_manifest *manifest, const md_format *wanted,
                             md_sources *sources, md_error *error) {
    const md_format *format;
    if (md_format_named(manifest->format, &format, error) != MD_OK)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: packed as \"%s\", which this release cannot read; upgrade "
                       "minimal-dataset",
                       url, manifest->format);
    if (wanted && wanted != format)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: packed as %s, not %s; open it with md.open(), and leave format= out",
                       url, format->name, wanted->name);
    if (format == &md_folder_format)
        return md_vector_push(&sources->found,
                              ((md_source){.format = format, .url = url, .name = ""}), error);
    if (!strstr(url, "://"))
        MD_TRY(inspect(context, url, format, manifest, error));
    size_t size = md_path_trimmed_size(url);
    for (size_t i = 0; i < manifest->files.count; i++) {
        const md_manifest_file *file = &manifest->files.items[i];
        md_source shard = {.format = format, .is_listed = true, .size = file->size};
        shard.url = md_arena_printf(&sources->arena, "%.*s/%s", (int)size, url, file->name);
        if (!shard.url)
            return md_fail_memory(error);
        shard.name = shard.url + size + 1;
        MD_TRY(md_vector_push(&sources->found, shard, error));
    }
    return MD_OK;
}

md_status md_manifest_find(const md_open_context *context, const char *url, const md_format *wanted,
                           md_sources *sources, bool *is_found, md_error *error) {
    md_manifest manifest = {0};
    md_status status = md_manifest_read(context->storage, url, &manifest, error);
    *is_found = manifest.format;
    if (status == MD_OK && *is_found)
        status = add_sources(context, url, &manifest, wanted, sources, error);
    md_manifest_free(&manifest);
    return status;
}
