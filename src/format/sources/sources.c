#include "format/sources.h"

#include "format/folder/folder.h"
#include "format/paths.h"
#include "format/registry.h"
#include "format/sources/detect.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Opening mostly waits on storage, so there are more of these than cores. */
enum {
    OPENING_THREADS = 16,
    REMOTE_OPENING_THREADS = 64,
};

typedef struct source_search {
    const md_open_context *context;
    const md_format *wanted; /* or NULL */
    md_sources *sources;
    const char *last_file;
} source_search;

/* What a glob sweeps up beside the shards. */
static bool is_bookkeeping(const char *url) {
    const char *name = md_path_base(url);
    return strcmp(name, "_SUCCESS") == 0 || strcmp(name, MD_MANIFEST_NAME) == 0 ||
           strcmp(name, "_metadata") == 0 || strcmp(name, "_common_metadata") == 0 ||
           strcmp(name, "lock.mdb") == 0 || strcmp(md_path_extension(name), "crc") == 0 ||
           md_path_is_ignored(name, false);
}

/* Spares a million images, or a thousand remote shards, a request each. */
static bool is_like_last_file(const source_search *find, const char *url) {
    if (!find->last_file)
        return false;
    if (md_path_is_image(url))
        return md_path_is_image(find->last_file);
    const char *extension = md_path_extension(url);
    return md_storage_is_remote(find->context->storage, url) && extension[0] &&
           strcmp(extension, md_path_extension(find->last_file)) == 0;
}

static md_status look_at(const source_search *find, const char *url, md_entry *entry,
                         md_error *error) {
    md_status status = md_storage_stat(find->context->storage, url, entry, error);
    if (status == MD_ERROR_STORAGE && error->system_code == ENOENT && !strstr(url, "://"))
        return md_fail_system(error, ENOENT,
                              "%s: give the path of a folder or a file that exists, or a pattern "
                              "such as \"shards/*.tar\"",
                              url);
    if (status == MD_OK && entry->kind == MD_ENTRY_OTHER)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: a pipe or a device cannot be read at random; save it to a file", url);
    return status;
}

typedef struct inspection {
    const md_format *format;
    const char *url;
    const md_names *listed;
    md_source *shards; /* numbered like those */
} inspection;

/* Where a listing is cheap, it shows what has happened to the folder since the pack. */
static md_status inspect_entry(void *context, const char *name, const md_entry *entry,
                               md_error *error) {
    const inspection *folder = context;
    if (strcmp(name, MD_INCOMPLETE_MARKER) == 0)
        return md_fail_incomplete(folder->url, error);
    int64_t number = md_names_find(folder->listed, name, strlen(name));
    if (number >= 0)
        folder->shards[number].entry = *entry;
    else if (entry->kind == MD_ENTRY_FILE && name[0] != '.' &&
             md_format_of_name(name) == folder->format)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: its " MD_MANIFEST_NAME " does not list %s; move that shard away, or "
                       "delete " MD_MANIFEST_NAME " to read all that is there",
                       folder->url, name);
    return MD_OK;
}

static md_status fail_missing(const char *url, md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT,
                   "%s: missing, though the pack's " MD_MANIFEST_NAME " lists it; copy it again, "
                   "or delete that file to read the shards that are there",
                   url);
}

static md_status check_size(const md_source *shard, uint64_t size, md_error *error) {
    if (size == shard->listed.size)
        return MD_OK;
    return md_fail(error, MD_ERROR_FORMAT,
                   "%s: truncated or changed: it has %" PRIu64
                   " bytes, and was packed with %" PRIu64
                   "; copy it again, or delete " MD_MANIFEST_NAME " to read it as it is",
                   shard->url, size, shard->listed.size);
}

static md_status add_packed_shards(const source_search *find, const char *url,
                                   const md_manifest *manifest, const md_format *format,
                                   md_error *error) {
    md_sources *sources = find->sources;
    md_source shard = {.format = format};
    md_pack *pack = md_arena_zeroed(&sources->arena, 1, sizeof *pack);
    if (!pack)
        return md_fail_memory(error);
    MD_TRY(md_source_locate(&shard, url, "", MD_MANIFEST_NAME, &sources->arena, error));
    pack->manifest = shard.url;
    shard.pack = pack;
    size_t first = sources->found.count;
    MD_TRY(md_vector_reserve(&sources->found, manifest->files.count, error));
    for (size_t i = 0; i < manifest->files.count; i++) {
        shard.listed = manifest->files.items[i];
        MD_TRY(md_source_locate(&shard, url, "", shard.listed.name, &sources->arena, error));
        shard.listed.name = shard.name;
        sources->found.items[sources->found.count++] = shard;
    }
    if (strstr(url, "://"))
        return MD_OK;
    inspection folder = {format, url, &manifest->names, sources->found.items + first};
    MD_TRY(md_storage_list(find->context->storage, url, inspect_entry, &folder, error));
    for (const md_source *each = folder.shards; each < folder.shards + manifest->files.count;
         each++)
        MD_TRY(each->entry.version ? check_size(each, each->entry.size, error)
                                   : fail_missing(each->url, error));
    return MD_OK;
}

/* A folder with a manifest. Remote storage is not asked for a listing. */
static md_status add_pack(const source_search *find, const char *url, const md_manifest *manifest,
                          md_error *error) {
    const md_format *wanted = find->wanted;
    const md_format *format;
    if (strcmp(manifest->format, MD_SAVED_INDEXES) == 0)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: a saved index, and no data; pass it as index= beside the source", url);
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
        return md_vector_push(&find->sources->found, md_source_of_tree(url), error);
    return add_packed_shards(find, url, manifest, format, error);
}

/* Asking costs a request, so a URL that names a file is spared it. A web server cannot say what is
 * a folder, so one with such a name needs its final slash. */
static bool may_be_packed(const char *url) {
    return !strstr(url, "://") || !(md_format_of_name(url) || md_path_is_image(url));
}

static md_status add_url(source_search *find, const char *given, md_error *error) {
    md_sources *sources = find->sources;
    const char *url = md_arena_text(&sources->arena, given, strlen(given));
    if (!url)
        return md_fail_memory(error);
    md_entry entry = {.kind = MD_ENTRY_FILE};
    if (!is_like_last_file(find, url)) {
        MD_SCOPED_BY(md_manifest_free) md_manifest manifest = {0};
        if (may_be_packed(url))
            MD_TRY(md_manifest_read(find->context->storage, url, &manifest, error));
        if (manifest.format)
            return add_pack(find, url, &manifest, error);
        MD_TRY(look_at(find, url, &entry, error));
    }
    bool wants_tree = find->wanted == &md_folder_format;
    if (entry.kind == MD_ENTRY_FOLDER && wants_tree)
        return md_vector_push(&sources->found, md_source_of_tree(url), error);
    if (entry.kind == MD_ENTRY_FOLDER)
        return md_detect_folder(find->context, url, find->wanted, sources, error);
    find->last_file = url;
    if (md_path_is_image(url) && (wants_tree || !find->wanted))
        return md_vector_push(&sources->images, url, error);
    if (wants_tree)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: neither a folder nor an image; open it with md.open(), which detects "
                       "its format",
                       url);
    md_source file = {.format = md_format_of_name(url), .url = url, .name = md_path_base(url)};
    return md_vector_push(&sources->found, file, error);
}

/* A damaged file keeps the format that its name suggests, whose `open` then says what is wrong. */
static md_status detect(const source_search *find, md_source *source, md_error *error) {
    if (source->format == &md_folder_format || source->pack)
        return MD_OK;
    const md_format *format;
    MD_TRY(md_detect_file(find->context, source->url, &format, error));
    source->format = format ? format : source->format;
    if (!source->format)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: not an image, nor a %s file; name the data's own files or their folder",
                       source->url, md_format_titles().text);
    return MD_OK;
}

static bool is_named_alike(const md_source *source, const md_format *suggested, const char *url) {
    if (source->format || suggested)
        return source->format == suggested;
    return strcmp(md_path_extension(source->url), md_path_extension(url)) == 0;
}

/* Reads the first file, and others only where their names suggest something else. */
static md_status settle_formats(const source_search *find, md_error *error) {
    md_source *found = find->sources->found.items;
    const md_format *suggested = found[0].format;
    if (!find->wanted)
        MD_TRY(detect(find, &found[0], error));
    const md_format *format = find->wanted ? find->wanted : found[0].format;
    for (size_t i = 0; i < find->sources->found.count; i++) {
        if (find->wanted || i == 0 || is_named_alike(&found[i], suggested, found[0].url))
            found[i].format = format;
        else
            MD_TRY(detect(find, &found[i], error));
        if (found[i].format != format)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "the source mixes formats: %s is %s, but %s is %s; name files of one "
                           "format, or give their folder with format=\"%s\" or format=\"%s\"",
                           found[0].url, format->name, found[i].url, found[i].format->name,
                           format->name, found[i].format->name);
    }
    return MD_OK;
}

md_status md_sources_find(const md_open_context *context, const char *const *urls, size_t count,
                          const char *format, md_sources *sources, md_error *error) {
    source_search find = {.context = context, .sources = sources};
    if (format)
        MD_TRY(md_format_named(format, &find.wanted, error));
    for (size_t i = 0; i < count; i++) {
        MD_TRY(md_watch_advance(context->watch, 0, error));
        if (strcmp(md_path_base(urls[i]), MD_INCOMPLETE_MARKER) == 0)
            return md_fail_incomplete(urls[i], error);
        if (count == 1 || !is_bookkeeping(urls[i]))
            MD_TRY(add_url(&find, urls[i], error));
    }
    if (sources->images.count) {
        md_source list = md_source_of_tree(sources->images.items[0]);
        list.files = sources->images.items;
        list.file_count = sources->images.count;
        MD_TRY(md_vector_push(&sources->found, list, error));
    }
    if (sources->found.count == 0)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "the source names no data; give a folder, a file, or a list of them");
    return settle_formats(&find, error);
}

md_status md_source_open(const md_open_context *context, const md_source *source, md_shard **shard,
                         md_error *error) {
    if (source->files)
        return md_folder_from_classed_files(context->storage, source->files, source->file_count,
                                            shard, error);
    md_status status = source->format->open(context, source->url, shard, error);
    if (source->pack && status == MD_ERROR_STORAGE && error->system_code == ENOENT)
        return fail_missing(source->url, error);
    MD_TRY(status);
    md_shard *opened = *shard;
    if (opened->object && !opened->info.version)
        opened->info.version = opened->object->version;
    if (source->pack && (status = check_size(source, opened->info.size, error)) != MD_OK) {
        source->format->close(opened);
        *shard = NULL;
    }
    return status;
}

size_t md_sources_threads(const md_open_context *context, const md_sources *sources) {
    return md_storage_is_remote(context->storage, sources->found.items->url)
               ? REMOTE_OPENING_THREADS
               : OPENING_THREADS;
}

void md_sources_free(md_sources *sources) {
    free(sources->found.items);
    free((void *)sources->images.items);
    md_arena_free(&sources->arena);
}
