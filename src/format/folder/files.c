/* A shard of image files that were named one by one. */
#include "base/names.h"
#include "format/archive/class_tree.h"
#include "format/folder/folder.h"

/* The size of the folder, with its slash, that all `count` paths begin with. */
static size_t common_size(const char *const *paths, size_t count) {
    size_t size = count ? strlen(paths[0]) : 0;
    for (size_t i = 1; i < count; i++) {
        size_t same = 0;
        while (same < size && paths[i][same] == paths[0][same])
            same++;
        size = same;
    }
    while (size > 0 && paths[0][size - 1] != '/')
        size--;
    return size;
}

static md_status open_files(md_storage *storage, const char *const *paths, const int64_t *labels,
                            size_t count, md_field label, md_shard **result, md_error *error) {
    size_t root_size = common_size(paths, count);
    MD_SCOPED_BY(md_indexed_abandon) md_indexed_shard *shard = NULL;
    MD_TRY(md_folder_shard_new(storage, count ? paths[0] : "", root_size, "", &shard, error));
    MD_SCOPED_BY(md_index_schema_free) md_index_schema schema = {0};
    MD_TRY(md_class_tree_schema(&schema, label, error));
    MD_SCOPED_BY(md_sample_index_builder_free) md_sample_index_builder builder = {0};
    for (size_t i = 0; i < count; i++) {
        if (strlen(paths[i]) - root_size >= MD_MAX_PATH)
            return md_fail(error, MD_ERROR_ARGUMENT, "%.200s...: the path is too long", paths[i]);
        md_class_tree_add_image(&builder, paths[i] + root_size, labels ? labels[i] : 0,
                                &(md_extent){.kind = MD_EXTENT_FILE});
    }
    MD_SCOPED md_byte_writer saved = {0};
    MD_TRY(md_sample_index_save(&builder, &schema, &saved, error));
    MD_SCOPED_BUFFER *blob = md_buffer_new(saved.bytes.count);
    if (!blob)
        return md_fail_memory(error);
    memcpy(blob->data, saved.bytes.items, blob->size);
    md_cursor bytes = md_cursor_over(blob->data, blob->size);
    MD_TRY(md_sample_index_load(&shard->index, blob, bytes, 0, error));
    *result = md_indexed_finish(&shard, NULL);
    return MD_OK;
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

md_status md_folder_from_classed_files(md_storage *storage, const char *const *paths, size_t count,
                                       md_shard **shard, md_error *error) {
    size_t root_size = common_size(paths, count), in_root = 0, size;
    while (in_root < count && !strchr(paths[in_root] + root_size, '/'))
        in_root++;
    if (in_root == count)
        return md_folder_from_files(storage, paths, NULL, count, shard, error);
    MD_SCOPED_NAMES seen = {0}, sorted = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = parent_name(paths[i], &size);
        if (size)
            MD_TRY(md_names_add(&seen, name, size, NULL, error));
    }
    const char **classes = md_names_sorted(&seen, &sorted.arena);
    int64_t *labels = md_arena_zeroed(&sorted.arena, count, sizeof *labels);
    if (!classes || !labels)
        return md_fail_memory(error);
    for (size_t i = 0; i < seen.texts.count; i++)
        MD_TRY(md_names_add(&sorted, classes[i], strlen(classes[i]), NULL, error));
    for (size_t i = 0; i < count; i++) {
        const char *name = parent_name(paths[i], &size);
        labels[i] = md_names_find(&sorted, name, size);
    }
    md_field label = {.type = MD_TYPE_TEXT, .classes = classes, .class_count = seen.texts.count};
    return open_files(storage, paths, labels, count, label, shard, error);
}
