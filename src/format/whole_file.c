/* A file for the caller to parse, such as a table of labels. */
#include "base/random.h"
#include "format/index/cache.h"

static void free_storage(md_storage **storage) {
    md_storage_free(*storage);
}

md_status md_file_version(const char *url, const md_open_options *options, uint64_t *version,
                          md_error *error) {
    MD_SCOPED_BY(free_storage) md_storage *storage = NULL;
    md_entry entry;
    MD_TRY(md_storage_new(options, &storage, error));
    MD_TRY(md_storage_conceal(storage, url, &url, error));
    MD_TRY(md_storage_stat(storage, url, &entry, error));
    if (entry.kind == MD_ENTRY_FOLDER)
        return md_fail_system(error, EISDIR, "%s", url);
    bool is_sure = entry.version && md_index_settle(entry.modified);
    *version =
        is_sure ? md_key_hash(md_key_derive(entry.version, entry.size), url, strlen(url)) : 0;
    return MD_OK;
}

md_status md_file_read(const char *url, const md_open_options *options, md_array *contents,
                       md_error *error) {
    MD_SCOPED_BY(free_storage) md_storage *storage = NULL;
    md_buffer *buffer;
    MD_TRY(md_storage_new(options, &storage, error));
    MD_TRY(md_storage_conceal(storage, url, &url, error));
    MD_TRY(md_storage_read_whole(storage, url, &buffer, error));
    *contents =
        (md_array){MD_TYPE_UINT8, 1, {(int64_t)buffer->size}, buffer->data, buffer->size, buffer};
    return MD_OK;
}
