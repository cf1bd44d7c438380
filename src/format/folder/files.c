/* A shard of image files that were named one by one. */
#include "base/names.h"
#include "format/archive/class_tree.h"
#include "format/folder/folder.h"
#include "format/index/cache.h"

#include <stdlib.h>

typedef struct file_list {
    md_indexed_shard *shard;
    const char *const *paths;
    const int64_t *labels;
    size_t count;
    md_index_schema schema;
} file_list;

static md_status build_index(void *context, md_index_output *output, md_error *error) {
    const file_list *list = context;
    size_t root_size = strlen(list->shard->root);
    for (size_t i = 0; i < list->count; i++) {
        if (strlen(list->paths[i]) - root_size >= MD_MAX_PATH)
            return md_fail(error, MD_ERROR_ARGUMENT, "%.200s...: the path is too long",
                           list->paths[i]);
    }
    md_sample_index_builder builder = {0};
    for (size_t i = 0; i < list->count; i++)
        md_class_tree_add_image(&builder, list->paths[i] + root_size,
                                list->labels ? list->labels[i] : 0,
                                &(md_extent){.kind = MD_EXTENT_FILE});
    return md_sample_index_save(&builder, &list->schema, &output->blob, error);
}

static md_status load_index(void *context, md_buffer *blob, md_error *error) {
    return md_sample_index_load(&((file_list *)context)->shard->index, blob,
                                md_cursor_over(blob->data, blob->size), 0, error);
}

static md_status open_files(md_storage *storage, const char *const *paths, const int64_t *labels,
                            size_t count, md_field label, md_shard **result, md_error *error) {
    file_list list = {.paths = paths, .labels = labels, .count = count};
    list.shard =
        md_folder_shard_new(storage, count ? paths[0] : "", md_path_common_size(paths, count), "");
    if (!list.shard)
        return md_fail_memory(error);
    md_index_job job = {.url = "", .context = &list, .build = build_index, .load = load_index};
    md_status status = md_class_tree_schema(&list.schema, label, error);
    if (status == MD_OK)
        status = md_index_open(&(md_open_context){.storage = storage}, &job, error);
    md_index_schema_free(&list.schema);
    return md_indexed_finish(list.shard, status, NULL, result);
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
