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

static md_status add_file(md_sample_index_builder *builder, const char *key, int64_t label,
                          md_error *error) {
    if (strlen(key) >= MD_MAX_PATH)
        return md_fail(error, MD_ERROR_ARGUMENT, "%.200s...: the path is too long", key);
    md_class_tree_add_image(builder, key, label, &(md_extent){.kind = MD_EXTENT_FILE});
    return MD_OK;
}

/* The root is as for md_folder_shard_new. */
static md_status finish(md_storage *storage, md_cursor root, const char *slash,
                        md_sample_index_builder *builder, md_field label, md_shard **result,
                        md_error *error) {
    MD_SCOPED_BY(md_indexed_abandon) md_indexed_shard *shard = NULL;
    MD_TRY(md_folder_shard_new(storage, (const char *)root.at, root.left, slash, &shard, error));
    MD_SCOPED_BY(md_index_schema_free) md_index_schema schema = {0};
    MD_TRY(md_class_tree_schema(&schema, label, error));
    MD_TRY(md_sample_index_adopt(&shard->index, builder, &schema, error));
    *result = md_indexed_finish(&shard, NULL);
    return MD_OK;
}

static md_status open_files(md_storage *storage, const char *const *paths, const int64_t *labels,
                            size_t count, md_field label, md_shard **result, md_error *error) {
    size_t root_size = common_size(paths, count);
    MD_SCOPED_BY(md_sample_index_builder_free) md_sample_index_builder builder = {0};
    for (size_t i = 0; i < count; i++)
        MD_TRY(add_file(&builder, paths[i] + root_size, labels ? labels[i] : 0, error));
    return finish(storage, md_cursor_over(count ? paths[0] : "", root_size), "", &builder, label,
                  result, error);
}

md_status md_folder_from_listing(md_storage *storage, const char *url, md_cursor listing,
                                 md_shard **shard, md_error *error) {
    MD_SCOPED_BY(md_sample_index_builder_free) md_sample_index_builder builder = {0};
    while (listing.left)
        MD_TRY(add_file(&builder, md_cursor_text(&listing), 0, error));
    if (listing.failed)
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: its listing lacks the last terminator", url);
    return finish(storage, md_cursor_over(url, md_path_trimmed_size(url)), "/", &builder,
                  (md_field){0}, shard, error);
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
