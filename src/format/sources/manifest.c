#include "format/sources/manifest.h"

#include "base/json.h"
#include "base/random.h"
#include "format/paths.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define VERSION_KEY "minimal_dataset_manifest"

enum {
    VERSION = 1
};

md_status md_manifest_add(md_manifest *manifest, md_manifest_file file, md_error *error) {
    int64_t number;
    MD_TRY(md_names_add(&manifest->names, file.name, strlen(file.name), &number, error));
    file.name = manifest->names.texts.items[number];
    return md_vector_push(&manifest->files, file, error);
}

uint64_t md_manifest_head(const uint8_t *head, size_t size) {
    return md_key_hash(0, head, size) | 1;
}

/* As text, since JSON readers may round a large number. */
static void put_hash(md_byte_writer *text, const char *key, uint64_t hash) {
    if (hash)
        md_put_printf(text, ", \"%s\": \"%016" PRIx64 "\"", key, hash);
}

void md_manifest_encode(const md_manifest *manifest, md_byte_writer *text) {
    md_put_printf(text, "{\"" VERSION_KEY "\": %d, \"format\": \"%s\", \"files\": [", VERSION,
                  manifest->format);
    for (size_t i = 0; i < manifest->files.count; i++) {
        const md_manifest_file *file = &manifest->files.items[i];
        md_put_printf(text, "%s\n{\"name\": ", i ? "," : "");
        md_put_json(text, file->name, strlen(file->name));
        if (file->is_folder)
            md_put_printf(text, ", \"folder\": true");
        else
            md_put_printf(text, ", \"size\": %" PRIu64 ", \"samples\": %" PRId64, file->size,
                          file->samples);
        put_hash(text, "head", file->head);
        put_hash(text, "keys", file->keys);
        put_hash(text, "fields", file->fields);
        put_hash(text, "crc", file->crc);
        md_put_printf(text, "}");
    }
    md_put_printf(text, "\n]}\n");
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

static uint64_t find_hash(md_json object, const char *key) {
    bool is_text = md_json_find(object, key, &object) && object.kind == MD_JSON_STRING;
    return is_text ? strtoull((const char *)object.data + 1, NULL, 16) : 0; /* a quote ends it */
}

/* A name is opened, and later removed, so it must lead nowhere else. */
static bool parse_file(md_json item, md_arena *arena, md_manifest_file *file) {
    md_json flag;
    int64_t size = 0;
    *file =
        (md_manifest_file){find_text(item, "name", arena), .head = find_hash(item, "head"),
                           .keys = find_hash(item, "keys"), .fields = find_hash(item, "fields")};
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
    manifest->format = find_text(document, "format", &manifest->names.arena);
    if (!manifest->format || !md_json_find(document, "files", &files))
        return fail_damaged(url, error);
    for (md_json_walk walk = md_json_items(files); md_json_next(&walk, NULL, &item);) {
        md_manifest_file file;
        if (!parse_file(item, &manifest->names.arena, &file) ||
            md_names_find(&manifest->names, file.name, strlen(file.name)) >= 0)
            return fail_damaged(url, error);
        MD_TRY(md_manifest_add(manifest, file, error));
    }
    bool is_whole = manifest->files.count || strcmp(manifest->format, MD_SAVED_INDEXES) == 0;
    return is_whole ? MD_OK : fail_damaged(url, error);
}

/* A store that may not be listed refuses a missing name instead of saying so. */
static bool says_absent(const char *url, const md_error *error) {
    int code = error->status == MD_ERROR_STORAGE ? error->system_code : 0;
    return code == ENOENT || code == ENOTDIR || (code == EACCES && strstr(url, "://"));
}

md_status md_manifest_read(md_storage *storage, const char *folder, md_manifest *manifest,
                           md_error *error) {
    const char *url = md_arena_printf(&manifest->names.arena, "%.*s/" MD_MANIFEST_NAME,
                                      (int)md_path_trimmed_size(folder), folder);
    if (!url)
        return md_fail_memory(error);
    MD_SCOPED_BUFFER *text = NULL;
    md_status status = md_storage_read_whole(storage, url, &text, error);
    if (status != MD_OK)
        return says_absent(url, error) ? MD_OK : status;
    /* It may be another program's, or the page that a server gives for any name. */
    if (text->size == 0 || memmem(text->data, text->size, VERSION_KEY, strlen(VERSION_KEY)))
        status = parse(text, url, manifest, error);
    return manifest->names.arena.ran_short ? md_fail_memory(error) : status;
}

void md_manifest_free(md_manifest *manifest) {
    free(manifest->files.items);
    md_names_free(&manifest->names);
}
