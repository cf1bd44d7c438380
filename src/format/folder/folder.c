#include "format/folder/folder.h"

#include "base/numbers.h"
#include "format/archive/archive.h"
#include "format/archive/class_tree.h"
#include "format/folder/listing.h"
#include "format/folder/scan.h"
#include "format/folder/sidecars.h"

#include <stdio.h>

enum {
    /* Stands in a layout for the size of a file that nobody has looked at. */
    USUAL_IMAGE_BYTES = 128 << 10,
    SMALL_FILE_BYTES = 64 << 10,
};

typedef struct folder_opening {
    const md_open_context *context;
    md_indexed_shard *shard;
    const char *listing; /* its url, if the folder was packed */
    bool trusts_listing; /* remote storage is taken at its word, and is not scanned */
    bool is_fresh;
} folder_opening;

md_status md_folder_shard_new(md_storage *storage, const char *path, size_t size, const char *slash,
                              md_indexed_shard **result, md_error *error) {
    MD_TRY(md_indexed_new(&md_folder_format, storage, result, error));
    md_indexed_shard *shard = *result;
    const char *root = shard->root =
        md_arena_printf(&shard->arena, "%.*s%s", (int)size, path, slash);
    if (!root)
        return md_fail_memory(error);
    size = md_path_trimmed_size(root);
    shard->base.info.url = size ? md_arena_text(&shard->arena, root, size) : root[0] ? "/" : ".";
    return shard->base.info.url ? MD_OK : md_fail_memory(error);
}

static md_status build_index(void *context, md_index_output *output, md_error *error) {
    folder_opening *open = context;
    open->is_fresh = true;
    MD_SCOPED_BY(md_members_free) md_members members = {0};
    if (open->trusts_listing)
        md_put_varint(&output->blob, 0); /* no folders to compare */
    else
        MD_TRY(md_folder_scan(open->context, open->shard->root, &members, output, error));
    if (open->listing) {
        bool is_outdated = false;
        MD_TRY(md_listing_index(open->context->storage, open->listing,
                                open->trusts_listing ? NULL : &members, &output->blob, &is_outdated,
                                error));
        if (!is_outdated)
            return MD_OK;
        members.notice = "images were added after it was packed, so its samples are in the order "
                         "of their names";
    }
    return open->context->has_sidecars
               ? md_sidecars_index(open->context, open->shard->root, &members, &output->blob, error)
               : md_class_tree_index(&members, false, &output->blob, error);
}

static md_status load_index(void *context, md_buffer *blob, md_error *error) {
    const folder_opening *open = context;
    md_cursor cursor = md_cursor_over(blob->data, blob->size);
    MD_TRY(md_folder_check(open->context, open->shard->root, &cursor, !open->is_fresh, error));
    return md_sample_index_load(&open->shard->index, blob, cursor, 0, error);
}

static md_status folder_open(const md_open_context *context, const char *url, md_shard **result,
                             md_error *error) {
    md_storage *storage = context->storage;
    MD_SCOPED_BY(md_indexed_abandon) md_indexed_shard *shard = NULL;
    MD_TRY(md_folder_shard_new(storage, url, md_path_trimmed_size(url), "/", &shard, error));
    folder_opening open = {.context = context, .shard = shard};
    MD_TRY(md_listing_find(storage, shard->root, &shard->arena, &open.listing, error));
    open.trusts_listing = open.listing && strstr(url, "://");
    char kind[32];
    snprintf(kind, sizeof kind, "folder" MD_SAMPLE_INDEX_VERSION "-%d%d", context->images,
             context->has_sidecars);
    md_index_job job = {.kind = kind,
                        .url = open.trusts_listing ? open.listing : url,
                        .context = &open,
                        .build = build_index,
                        .load = load_index};
    md_entry entry;
    MD_TRY(md_storage_stat(storage, job.url, &entry, error));
    if (!open.trusts_listing && entry.kind != MD_ENTRY_FOLDER)
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: not a folder", url);
    job.version = entry.version;
    MD_TRY(md_index_open(context, &job, error));
    if (shard->index.rows == 0)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: no images%s in it or below it; give a folder laid out as CLASS/IMAGE",
                       url,
                       context->images == MD_IMAGES_TORCHVISION
                           ? " (.jpg, .jpeg, .png, .webp, .bmp, .ppm, .pgm, .tif, .tiff)"
                           : "");
    *result = md_indexed_finish(&shard, context->watch);
    return MD_OK;
}

typedef struct file_costs {
    bool wants_image;
    uint64_t overhead; /* of a row */
} file_costs;

static bool add_cost(void *context, md_sample_cursor *sample, md_block *block) {
    const file_costs *costs = context;
    size_t part;
    md_extent file;
    if (costs->wants_image && md_sample_next_part(sample, &part, &file))
        block->bytes += file.size ? MD_MIN(file.size, UINT32_MAX) : USUAL_IMAGE_BYTES;
    block->bytes += costs->overhead + 2 * sample->key_size;
    return block->bytes >= MD_BLOCK_BYTES;
}

static md_status folder_layout(md_shard *base, const int *columns, size_t width, md_layout *layout,
                               md_error *error) {
    const md_indexed_shard *shard = (md_indexed_shard *)base;
    file_costs costs = {.overhead = (width + 1) * sizeof(md_value) + 2 * strlen(shard->root)};
    for (size_t i = 0; i < width; i++)
        costs.wants_image |= columns[i] == MD_CLASS_TREE_IMAGE;
    layout->access = MD_ACCESS_FILES;
    return md_indexed_blocks(shard, add_cost, &costs, layout, error);
}

static md_status read_head(md_storage *storage, const char *path, uint32_t head,
                           md_buffer **contents, md_error *error) {
    md_object *object;
    MD_TRY(md_object_open(storage, path, &object, error));
    md_status status = md_object_fetch(object, 0, MD_MIN(object->size, head), contents, error);
    md_object_close(object);
    return status;
}

/* All of it, unless there is a `head`. */
static md_status read_contents(const md_indexed_shard *shard, const char *path, uint32_t head,
                               md_arena *arena, md_value *value, md_error *error) {
    MD_SCOPED_BUFFER *contents = NULL;
    md_status status = head ? read_head(shard->storage, path, head, &contents, error)
                            : md_storage_read_whole(shard->storage, path, &contents, error);
    if (status == MD_OK) {
        *value = md_value_bytes(contents->data, contents->size);
        return md_arena_hold(arena, contents, error);
    }
    if (!md_storage_blames_file(shard->storage, shard->base.info.url, path, error))
        return status;
    size_t size = strlen(path);
    bool is_named = strncmp(error->message, path, size) == 0 && error->message[size] == ':';
    *value = md_value_bad(md_arena_printf(arena, "%s", error->message + (is_named ? size + 2 : 0)));
    return MD_OK;
}

static md_status read_sidecar(md_row_reader *reader, const md_sample_cursor *sample,
                              md_row_range part) {
    md_rows *rows = reader->rows;
    if (!part.extent.data || !md_member_is_needed(&reader->shard->index.schema, reader->columns,
                                                  rows->width, part.number))
        return MD_OK;
    const char *path = md_arena_printf(&rows->arena, "%s%.*s%.*s", reader->shard->root,
                                       (int)md_stem_size(sample->key), sample->key,
                                       (int)part.extent.size, part.extent.data);
    md_value contents;
    MD_TRY(path ? read_contents(reader->shard, path, 0, &rows->arena, &contents, reader->error)
                : md_fail_memory(reader->error));
    return md_member_fill_columns(reader, &part, contents, true);
}

/* A sample's first part is its image. */
static md_status read_file(md_row_reader *reader, const md_sample_cursor *sample,
                           md_row_range *part, bool *is_wanted) {
    const md_indexed_shard *shard = reader->shard;
    md_rows *rows = reader->rows;
    md_value path = {0}, image = {0};
    *is_wanted = false;
    if (part->number != MD_CLASS_TREE_IMAGE)
        return read_sidecar(reader, sample, *part);
    /* A head takes two requests, which a file that is known to be small is not worth. */
    uint32_t head = part->extent.size && part->extent.size <= SMALL_FILE_BYTES ? 0 : rows->head;
    for (size_t i = 0; i < rows->width; i++) {
        bool wants_image = reader->columns[i] == MD_CLASS_TREE_IMAGE;
        if (!wants_image && reader->columns[i] != MD_COLUMN_FILE)
            continue;
        if (path.state == MD_VALUE_NULL)
            MD_TRY(md_sample_key(sample, shard->root, &rows->arena, &path, reader->error));
        if (wants_image && image.state == MD_VALUE_NULL)
            MD_TRY(read_contents(shard, (const char *)path.data, head, &rows->arena, &image,
                                 reader->error));
        *md_rows_at(rows, part->row, i) = wants_image ? image : path;
    }
    return MD_OK;
}

static md_status folder_read(md_shard *base, const int *columns, int64_t first, md_rows *rows,
                             md_error *error) {
    md_row_reader reader = {(md_indexed_shard *)base, columns, first, rows, error};
    return md_indexed_read(&reader, read_file, NULL);
}

const md_format md_folder_format = {
    .name = "folder",
    .open = folder_open,
    .layout = folder_layout,
    .read = folder_read,
    .close = md_indexed_close,
};
