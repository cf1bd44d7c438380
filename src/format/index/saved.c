#include "format/index/saved.h"

#include "base/text.h"
#include "format/paths.h"
#include "format/write/destination.h"
#include "format/writer.h"

md_status md_saved_indexes_check(md_storage *storage, const char *folder, md_error *error) {
    MD_SCOPED_BY(md_manifest_free) md_manifest manifest = {0};
    MD_TRY(md_manifest_read(storage, folder, &manifest, error));
    if (!manifest.format || strcmp(manifest.format, MD_SAVED_INDEXES) != 0)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: no saved index can be read there; `minimal-dataset index` makes one",
                       folder);
    return MD_OK;
}

static md_status put_index(const md_store *store, const char *path, md_error *error) {
    MD_SCOPED_ARENA texts = {0};
    const char *name = md_text(&texts, MD_SAVED_INDEXES "/%s", md_path_base(path));
    MD_TRY(md_texts_status(&texts, error));
    md_array file;
    MD_TRY(md_file_map(path, &file, error));
    MD_SCOPED_BUFFER *contents = file.owner;
    return md_store_put(store, name, contents->data, contents->size, error);
}

static md_status publish(const md_names *paths, md_publication *publication, md_error *error) {
    md_store store = {.publication = publication};
    for (size_t i = 0; i < paths->texts.count; i++)
        MD_TRY(put_index(&store, paths->texts.items[i], error));
    MD_SCOPED_BY(md_manifest_free) md_manifest manifest = {.format = MD_SAVED_INDEXES};
    if (paths->texts.count)
        MD_TRY(md_manifest_add(&manifest, (md_manifest_file){MD_SAVED_INDEXES, .is_folder = true},
                               error));
    return md_store_commit(&store, &manifest, error);
}

md_status md_saved_indexes_write(const md_indexes *indexes, const char *dest,
                                 const md_writer_options *options, md_error *error) {
    MD_SCOPED_STORAGE *storage = NULL;
    MD_SCOPED_NAMES replaced = {0};
    md_publication *publication;
    const char *shown;
    MD_TRY(md_storage_new(options->storage, &storage, error));
    MD_SCOPED_BY(md_manifest_free) md_manifest earlier = {0};
    MD_TRY(md_storage_conceal(storage, dest, &shown, error));
    MD_TRY(md_manifest_read(storage, shown, &earlier, error));
    if (earlier.format && strcmp(earlier.format, MD_SAVED_INDEXES) != 0)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: it holds a packed dataset; give the index a folder of its own", shown);
    MD_TRY(md_destination_claim(storage, dest, options->overwrite, &replaced, &publication, error));
    md_status status = publish(&indexes->used, publication, error);
    publication->publisher->close(publication);
    return status;
}
