/* A shard of image files that were named one by one. */
#include "base/names.h"
#include "format/archive/tree.h"
#include "format/folder/folder.h"
#include "format/folder/shard.h"

#include <stdlib.h>

static md_status load_files(md_folder_shard *shard, const char *const *paths, const int64_t *labels,
                            size_t count, const md_schema *schema, md_error *error) {
    size_t root_size = strlen(shard->root);
    for (size_t i = 0; i < count; i++) {
        if (strlen(paths[i]) - root_size >= MD_MAX_PATH)
            return md_fail(error, MD_ERROR_ARGUMENT, "%.200s...: the path is too long", paths[i]);
    }
    md_catalog_writer writer = {0};
    for (size_t i = 0; i < count; i++) {
        const char *key = paths[i] + root_size;
        md_catalog_put_sample(&writer, key, strlen(key), labels ? labels[i] : 0, 1);
        md_catalog_put_member(&writer, MD_TREE_IMAGE, &(md_place){.kind = MD_PLACE_FILE});
    }
    md_byte_writer out = {0};
    md_status status = md_catalog_finish(&writer, schema, &out, error);
    md_buffer *blob = status == MD_OK ? md_buffer_new(out.bytes.count) : NULL;
    if (blob) {
        memcpy(blob->data, out.bytes.items, blob->size);
        status = md_catalog_load(&shard->catalog, blob, md_cursor_over(blob->data, blob->size), 0,
                                 error);
    } else {
        status = md_fail_memory(error);
    }
    md_buffer_release(blob);
    free(out.bytes.items);
    return status;
}

static md_status open_files(md_storage *storage, const char *const *paths, const int64_t *labels,
                            size_t count, md_field label, md_shard **result, md_error *error) {
    md_folder_shard *shard =
        md_folder_shard_new(storage, count ? paths[0] : "", md_path_common_size(paths, count), "");
    if (!shard)
        return md_fail_memory(error);
    md_schema schema = {0};
    md_status status = md_tree_schema(&schema, label, error);
    if (status == MD_OK)
        status = load_files(shard, paths, labels, count, &schema, error);
    md_schema_free(&schema);
    return md_folder_shard_give(shard, status, NULL, result);
}

md_status md_folder_from_files(md_storage *storage, const char *const *paths, const int64_t *labels,
                               size_t count, md_shard **shard, md_error *error) {
    md_field label = {.type = labels ? MD_TYPE_INT64 : MD_TYPE_UNSUPPORTED};
    return open_files(storage, paths, labels, count, label, shard, error);
}

static const char *parent_name(const char *path, size_t *size) {
    const char *end = md_path_base(path);
    while (end > path && end[-1] == '/')
        end--;
    const char *start = end;
    while (start > path && start[-1] != '/')
        start--;
    *size = (size_t)(end - start);
    return start;
}

/* Numbers the files' folders in the order of their names. `sorted` keeps those in its arena. */
static md_status class_files(const char *const *paths, size_t count, md_names *seen,
                             md_names *sorted, int64_t *labels, md_error *error) {
    size_t size;
    for (size_t i = 0; i < count; i++) {
        const char *name = parent_name(paths[i], &size);
        if (size)
            MD_TRY(md_names_add(seen, name, size, NULL, error));
    }
    const char **classes = md_names_sorted(seen, &sorted->arena);
    if (!classes)
        return md_fail_memory(error);
    for (size_t i = 0; i < seen->texts.count; i++)
        MD_TRY(md_names_add(sorted, classes[i], strlen(classes[i]), NULL, error));
    for (size_t i = 0; i < count; i++) {
        const char *name = parent_name(paths[i], &size);
        labels[i] = md_names_find(sorted, name, size);
    }
    return MD_OK;
}

md_status md_folder_from_classed_files(md_storage *storage, const char *const *paths, size_t count,
                                       md_shard **shard, md_error *error) {
    size_t root_size = md_path_common_size(paths, count), in_root = 0;
    while (in_root < count && !strchr(paths[in_root] + root_size, '/'))
        in_root++;
    if (in_root == count)
        return md_folder_from_files(storage, paths, NULL, count, shard, error);
    md_names seen = {0}, sorted = {0};
    int64_t *labels = calloc(count, sizeof *labels);
    md_status status =
        labels ? class_files(paths, count, &seen, &sorted, labels, error) : md_fail_memory(error);
    md_field label = {
        .type = MD_TYPE_TEXT, .classes = sorted.texts.items, .class_count = sorted.texts.count};
    if (status == MD_OK)
        status = open_files(storage, paths, labels, count, label, shard, error);
    free(labels);
    md_names_free(&seen);
    md_names_free(&sorted);
    return status;
}
