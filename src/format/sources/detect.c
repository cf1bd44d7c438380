#include "format/sources/detect.h"

#include "base/names.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/paths.h"
#include "format/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAVED_FILES "\"_data_files\""

enum {
    /* Pictures this many, or in two folders, are a dataset and not illustrations. */
    TREE_IMAGES = 16,
    /* The walk leaves a folder, and ends, once it has seen this many. */
    ENOUGH_IMAGES_IN_A_FOLDER = 128,
    ENOUGH_IMAGES = 512,
    /* Beside a tree, this many archives may be the ones that it was unpacked from. */
    STRAY_ARCHIVES = 3,
    /* Files with no telling name are given up on when this many in a row are no containers. */
    UNKNOWN_TRIED = 16,
};

typedef struct subfolder {
    const char *name; /* from the top, with a final slash unless it is the top */
    uint64_t inode, depth;
    bool is_hidden; /* by an underscore, which hides containers but not images */
} subfolder;

typedef MD_VECTOR(md_source) source_list;

typedef struct detection {
    const md_open_context *context;
    const md_format *wanted;
    const char *url;
    md_arena *arena;
    MD_VECTOR(subfolder) folders;
    size_t top_folders; /* which follow the first, in order */
    subfolder at;
    source_list containers, unknown;
    size_t images, image_folders, images_here;
    const char *image; /* an example */
    bool has_seen_enough;
} detection;

md_status md_source_locate(md_source *source, const char *top, const char *folders,
                           const char *name, md_arena *arena, md_error *error) {
    size_t size = md_path_trimmed_size(top);
    source->url = md_arena_printf(arena, "%.*s/%s%s", (int)size, top, folders, name);
    if (!source->url)
        return md_fail_memory(error);
    source->name = source->url + size + 1;
    return MD_OK;
}

static md_status add_source(detection *found, source_list *list, const char *name,
                            const md_format *format, const md_entry *entry, md_error *error) {
    md_source source = {.format = format, .entry = *entry};
    MD_TRY(md_source_locate(&source, found->url, found->at.name, name, found->arena, error));
    return md_vector_push(list, source, error);
}

static md_status add_folder(detection *found, const char *name, const md_entry *entry,
                            md_error *error) {
    /* As in Spark, "_day=3" is a partition. */
    bool is_hidden = found->at.is_hidden || (name[0] == '_' && !strchr(name, '='));
    if (md_path_is_ignored(name, true) || (is_hidden && found->wanted))
        return MD_OK;
    if (found->at.depth >= md_limit_get(MD_LIMIT_NESTING))
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: its folders go deeper than the nesting limit of %" PRIu64, found->url,
                       md_limit_get(MD_LIMIT_NESTING));
    subfolder child = {md_arena_printf(found->arena, "%s%s/", found->at.name, name), entry->inode,
                       found->at.depth + 1, is_hidden};
    return child.name ? md_vector_push(&found->folders, child, error) : md_fail_memory(error);
}

static md_status add_image(detection *found, const char *name, md_error *error) {
    if (!found->image)
        found->image = md_arena_printf(found->arena, "%s%s", found->at.name, name);
    if (!found->image)
        return md_fail_memory(error);
    found->images++;
    found->image_folders += found->images_here++ == 0 && found->at.depth > 0;
    found->has_seen_enough =
        !found->wanted &&
        (found->images >= ENOUGH_IMAGES ||
         (found->at.depth > 0 && found->images_here >= ENOUGH_IMAGES_IN_A_FOLDER));
    return found->has_seen_enough ? md_fail(error, MD_ERROR_CANCELLED, "enough") : MD_OK;
}

/* Spark's and Hadoop's: part-00000, part-00000-<id>.c000. */
static bool is_part_file(const char *name) {
    const char *extension = md_path_extension(name);
    return strncmp(name, "part-", strlen("part-")) == 0 &&
           (!extension[0] || strncmp(extension, "c0", 2) == 0);
}

static md_status visit(void *context, const char *name, const md_entry *entry, md_error *error) {
    detection *found = context;
    MD_TRY(md_watch_advance(found->context->watch, 0, error));
    if (strcmp(name, MD_INCOMPLETE_MARKER) == 0) {
        const char *url = md_arena_printf(found->arena, "%s%s%s", found->url,
                                          found->at.depth ? "/" : "", found->at.name);
        return md_fail_incomplete(url ? url : found->url, error);
    }
    if (entry->kind == MD_ENTRY_FOLDER)
        return add_folder(found, name, entry, error);
    if (entry->kind == MD_ENTRY_OTHER || md_path_is_ignored(name, false))
        return MD_OK;
    if (md_path_is_image(name))
        return add_image(found, name, error);
    if (found->at.is_hidden || name[0] == '.' || name[0] == '_' || strcmp(name, "lock.mdb") == 0)
        return MD_OK;
    /* A broken link stays among them, so that its samples are missed aloud. */
    const md_format *format = md_format_of_name(name);
    if (format || is_part_file(name))
        return add_source(found, &found->containers, name, format, entry, error);
    if (entry->kind == MD_ENTRY_FILE && (found->wanted || !md_path_extension(name)[0]))
        return add_source(found, &found->unknown, name, NULL, entry, error);
    return MD_OK;
}

static int compare_folders(const void *left, const void *right) {
    return strcmp(((const subfolder *)left)->name, ((const subfolder *)right)->name);
}

static int compare_sources(const void *left, const void *right) {
    return strcmp(((const md_source *)left)->name, ((const md_source *)right)->name);
}

static void sort_sources(source_list *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof(md_source), compare_sources);
}

static md_status list_folder(detection *found, md_error *error) {
    const char *url = md_arena_printf(
        found->arena, "%.*s/%s", (int)md_path_trimmed_size(found->url), found->url, found->at.name);
    if (!url)
        return md_fail_memory(error);
    size_t known = found->folders.count;
    found->images_here = 0;
    found->has_seen_enough = false;
    md_status status = md_storage_list(found->context->storage, url, visit, found, error);
    qsort(found->folders.items + known, found->folders.count - known, sizeof(subfolder),
          compare_folders);
    return found->has_seen_enough ? MD_OK : status;
}

static bool holds_one_lmdb(detection *found) {
    for (size_t i = 0; i < found->containers.count; i++) {
        if (strcmp(found->containers.items[i].name, "data.mdb") == 0) {
            found->containers.items[0] = found->containers.items[i];
            found->containers.count = 1;
            found->images = found->image_folders = 0;
            return true;
        }
    }
    return false;
}

/* Breadth first, and each folder once, however many links lead to it. */
static md_status walk(detection *found, md_error *error) {
    MD_SCOPED_NAMES inodes = {0};
    md_entry top;
    MD_TRY(md_storage_stat(found->context->storage, found->url, &top, error));
    MD_TRY(md_vector_push(&found->folders, ((subfolder){.name = "", .inode = top.inode}), error));
    for (size_t i = 0; i < found->folders.count; i++) {
        found->at = found->folders.items[i];
        size_t seen = inodes.texts.count;
        MD_TRY(md_names_add(&inodes, &found->at.inode, sizeof found->at.inode, NULL, error));
        if (found->at.inode && inodes.texts.count == seen)
            continue;
        MD_TRY(list_folder(found, error));
        found->top_folders = i ? found->top_folders : found->folders.count - 1;
        if (i == 0 && (!found->wanted || found->wanted == &md_lmdb_format) && holds_one_lmdb(found))
            break;
        if (!found->wanted && found->images >= ENOUGH_IMAGES)
            break;
    }
    sort_sources(&found->containers);
    return MD_OK;
}

md_status md_detect_file(const md_open_context *context, const char *url, const md_format **format,
                         md_error *error) {
    md_object *object;
    MD_TRY(md_object_open(context->storage, url, &object, error));
    uint8_t head[MD_HEAD_BYTES];
    size_t size = MD_MIN(object->size, sizeof head);
    md_status status = md_object_read(object, 0, size, head, error);
    md_object_close(object);
    *format = status == MD_OK && size > 0 ? md_format_of_head(url, head, size) : NULL;
    return status;
}

/* The last resort: files such as Hive's 000000_0, known by their contents alone. */
static md_status try_unknown(detection *found, md_error *error) {
    sort_sources(&found->unknown);
    for (size_t i = 0; i < found->unknown.count; i++) {
        if (i >= UNKNOWN_TRIED && found->containers.count == 0)
            break;
        md_source source = found->unknown.items[i];
        MD_TRY(md_watch_advance(found->context->watch, 0, error));
        MD_TRY(md_detect_file(found->context, source.url, &source.format, error));
        if (source.format && (!found->wanted || source.format == found->wanted))
            MD_TRY(md_vector_push(&found->containers, source, error));
    }
    return MD_OK;
}

/* Whether it describes other files: img2dataset's beside its tar or its folder, or a table of
 * images. */
static bool is_metadata(const detection *found, const md_source *source, bool has_tars) {
    if (source->format != &md_parquet_format)
        return false;
    if (found->images > 0 &&
        (md_path_is_metadata(source->name) || found->context->images == MD_IMAGES_ALL))
        return true;
    char name[MD_MAX_PATH];
    int stem_size = (int)(md_path_extension(source->name) - source->name) - 1;
    snprintf(name, sizeof name, "%.*s/", stem_size, source->name);
    if (found->images > 0 && bsearch(&(subfolder){.name = name}, found->folders.items + 1,
                                     found->top_folders, sizeof(subfolder), compare_folders))
        return true;
    snprintf(name, sizeof name, "%.*s.tar", stem_size, source->name);
    return has_tars && bsearch(&(md_source){.name = name}, found->containers.items,
                               found->containers.count, sizeof(md_source), compare_sources);
}

/* The state.json that `datasets` saves beside its shards, of the last folder that was asked for. */
typedef struct saved_state {
    const char *url;
    md_buffer *text; /* NULL if there is none */
} saved_state;

static void free_state(saved_state *state) {
    md_buffer_release(state->text);
}

/* `datasets` leaves there what it computes, and the shards of an earlier save. */
static md_status is_left_over(const detection *found, const md_source *source, saved_state *state,
                              bool *is_left, md_error *error) {
    const char *name = md_path_base(source->url);
    const char *url =
        md_text(found->arena, "%.*sstate.json", (int)(name - source->url), source->url);
    const char *quoted = md_text(found->arena, "\"%s\"", name);
    MD_TRY(md_texts_status(found->arena, error));
    if (!state->url || strcmp(state->url, url) != 0) {
        free_state(state);
        *state = (saved_state){url, NULL};
        md_status status = md_storage_read_whole(found->context->storage, url, &state->text, error);
        if (status != MD_OK && !(status == MD_ERROR_STORAGE && error->system_code == ENOENT))
            return status;
    }
    const md_buffer *text = state->text;
    *is_left = text && memmem(text->data, text->size, SAVED_FILES, strlen(SAVED_FILES))
                   ? !memmem(text->data, text->size, quoted, strlen(quoted))
                   : md_text_starts(name, "cache-");
    return MD_OK;
}

static md_status drop_unwanted(detection *found, md_error *error) {
    bool has_tars = false;
    for (size_t i = 0; i < found->containers.count; i++)
        has_tars |= found->containers.items[i].format == &md_tar_format;
    MD_SCOPED_BY(free_state) saved_state state = {0};
    MD_SCOPED source_list kept = {0};
    for (size_t i = 0; i < found->containers.count; i++) {
        const md_source *source = &found->containers.items[i];
        bool is_left = found->wanted ? source->format && source->format != found->wanted
                                     : is_metadata(found, source, has_tars);
        if (!is_left && source->format == &md_arrow_format)
            MD_TRY(is_left_over(found, source, &state, &is_left, error));
        if (!is_left)
            MD_TRY(md_vector_push(&kept, *source, error));
    }
    source_list all = found->containers;
    found->containers = kept;
    kept = all;
    return MD_OK;
}

static bool has_only_stray_archives(const detection *found) {
    size_t count = found->containers.count;
    for (size_t i = 0; i < count; i++) {
        const md_format *format = found->containers.items[i].format;
        if (format != &md_zip_format && format != &md_tar_format)
            return false;
    }
    return count == 1 || (count <= STRAY_ARCHIVES && found->images >= count * TREE_IMAGES);
}

/* For a folder with both images and containers. */
static md_status weigh(const detection *found, bool *is_tree, md_error *error) {
    const md_source *first = &found->containers.items[0];
    const char *format = first->format ? first->format->name : "parquet";
    bool are_strays = has_only_stray_archives(found);
    *is_tree = found->images >= TREE_IMAGES || found->image_folders >= 2;
    if (found->context->images == MD_IMAGES_ALL && (*is_tree || (are_strays && found->images > 1)))
        *is_tree = true; /* the table that will name them shows whether that is right */
    else if (*is_tree && are_strays)
        md_watch_notice(found->context->watch,
                        "%s: reading its image files, and not %s; pass format=\"folder\" or "
                        "format=\"%s\" to choose",
                        found->url, first->name, format);
    else if (*is_tree || (are_strays && found->images > 1))
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: it holds both images, such as %s, and containers, such as %s; pass "
                       "format=\"folder\" or format=\"%s\"",
                       found->url, found->image, first->name, format);
    return MD_OK;
}

static md_status fail_empty(const detection *found, md_error *error) {
    if (found->wanted)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: no %s files in it or below it; leave format= out to detect what it "
                       "holds, or name the files",
                       found->url, found->wanted->name);
    return md_fail(error, MD_ERROR_ARGUMENT,
                   "%s: no images, and no %s files, in it or below it; give a folder of class "
                   "folders or of shards, or name the files",
                   found->url, md_format_titles().text);
}

static md_status conclude(detection *found, md_sources *sources, md_error *error) {
    MD_TRY(drop_unwanted(found, error));
    bool has_images = found->images > 0 && !found->wanted, is_tree = has_images;
    if (found->containers.count == 0 && (!has_images || found->images == 1))
        MD_TRY(try_unknown(found, error));
    if (found->containers.count == 0 && !has_images)
        return fail_empty(found, error);
    if (found->containers.count > 0 && has_images)
        MD_TRY(weigh(found, &is_tree, error));
    if (is_tree)
        return md_vector_push(&sources->found, md_source_of_tree(found->url), error);
    for (size_t i = 0; i < found->containers.count; i++)
        MD_TRY(md_vector_push(&sources->found, found->containers.items[i], error));
    return MD_OK;
}

md_status md_detect_folder(const md_open_context *context, const char *url, const md_format *format,
                           md_sources *sources, md_error *error) {
    detection found = {.context = context, .wanted = format, .url = url, .arena = &sources->arena};
    md_status status = walk(&found, error);
    if (status == MD_OK)
        status = conclude(&found, sources, error);
    free(found.folders.items);
    free(found.containers.items);
    free(found.unknown.items);
    return status;
}
