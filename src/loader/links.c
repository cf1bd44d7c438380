#include "loader/links.h"

#include "base/text.h"
#include "format/paths.h"

#include <limits.h>

/* What follows the folder in `path`, or NULL. */
static const char *below(const char *path, const char *folder) {
    size_t size = md_path_trimmed_size(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/' ? path + size + 1 : NULL;
}

/* The Hub's cache makes every file a link into one folder, so that of the container counts too. */
static bool really_lies_under(const char *real, const char *root, const char *container) {
    char folder[PATH_MAX];
    if (realpath(root, folder) && below(real, folder))
        return true;
    if (!container || !realpath(container, folder))
        return false;
    folder[md_path_base(folder) - folder] = '\0';
    return below(real, folder);
}

/* Sets `url` to NULL unless the path lies under the root. `container` is NULL if that was given. */
static void locate(const char *path, const char *root, const char *container, md_arena *texts,
                   const char **url) {
    bool is_absolute = path[0] == '/' || strstr(path, "://");
    const char *rest = is_absolute ? below(path, root) : path;
    char *inside = rest ? md_arena_printf(texts, "%s", rest) : NULL, real[PATH_MAX];
    *url = inside && md_path_normalise(inside)
               ? md_text(texts, "%.*s/%s", (int)md_path_trimmed_size(root), root, inside)
               : NULL;
    const char *local = *url ? (container ? *url : NULL) : path[0] == '/' ? path : NULL;
    if (local && !strstr(root, "://") && realpath(local, real))
        *url = really_lies_under(real, root, container) ? md_text(texts, "%s", real) : NULL;
}

md_status md_link_read(const void *source, md_value path, md_buffer **contents, md_error *error) {
    const md_link_source *link = source;
    for (const md_linked_file *file = link->sample->files; file; file = file->next) {
        if (file->output == link->output) {
            *contents = md_buffer_retain(file->contents);
            return MD_OK;
        }
    }
    const md_table *table = link->sample->dataset->table;
    if (!path.size || path.size >= MD_MAX_PATH || memchr(path.data, 0, path.size))
        return md_fail(error, MD_ERROR_SAMPLE, "it has text that is no path in place of an image");
    const char *container =
        table->shards[md_table_shard_of(table, md_table_row(table, link->sample->index))]->info.url;
    MD_SCOPED_ARENA texts = {0};
    const char *given = md_text(&texts, "%.*s", (int)path.size, path.data), *url = given;
    int folder_size = (int)(md_path_base(container) - container);
    const char *root = link->output->root ? link->output->root
                       : folder_size      ? md_text(&texts, "%.*s", folder_size, container)
                                          : ".";
    bool is_confined = root[0] != '\0';
    if (is_confined)
        locate(given, root, link->output->root ? NULL : container, &texts, &url);
    MD_TRY(md_texts_status(&texts, error));
    if (!url)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "its image %.*s does not lie under %s; if you trust its paths, pass "
                       "image_root= with a folder that holds them",
                       (int)strcspn(given, "?"), given, root);
    md_status status = md_storage_read_whole(table->storage, url, contents, error);
    if (status != MD_OK &&
        (status == MD_ERROR_ARGUMENT ||
         md_storage_blames_file(table->storage, is_confined ? root : "/", url, error)))
        status = error->status = MD_ERROR_SAMPLE;
    return status;
}

md_status md_links_read_ahead(md_sample *sample, md_error *error) {
    for (size_t i = 0; i < sample->dataset->output_count; i++) {
        const md_dataset_output *output = &sample->dataset->outputs[i];
        if (!output->decoder.kind->takes_files || output->decoder.field->type != MD_TYPE_TEXT)
            continue;
        md_value path = md_sample_value(sample, output);
        MD_SCOPED_BUFFER *contents = NULL;
        md_status status =
            path.state == MD_VALUE_PRESENT
                ? md_link_read(&(md_link_source){sample, output}, path, &contents, error)
                : MD_ERROR_SAMPLE;
        if (status == MD_ERROR_SAMPLE)
            continue;
        MD_TRY(status);
        md_arena *arena = &sample->stored.rows->arena;
        md_linked_file *file = md_arena_alloc_apart(arena, sizeof *file);
        if (!file)
            return md_fail_memory(error);
        MD_TRY(md_arena_hold(arena, contents, error));
        *file = (md_linked_file){output, contents, sample->files};
        sample->files = file;
    }
    return MD_OK;
}
