/* A file for the caller to parse, such as a table of labels. */
#include "base/random.h"
#include "format/index/cache.h"
#include "storage/descriptors.h"

#include <sys/stat.h>

md_status md_file_version(const char *url, const md_open_options *options, uint64_t *version,
                          md_error *error) {
    MD_SCOPED_STORAGE *storage = NULL;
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

static md_array array_of(md_buffer *buffer) {
    return (md_array){MD_TYPE_UINT8, 1,     {(int64_t)buffer->size}, buffer->data,
                      buffer->size,  buffer};
}

md_status md_file_read(const char *url, const md_open_options *options, md_array *contents,
                       md_error *error) {
    MD_SCOPED_STORAGE *storage = NULL;
    md_buffer *buffer;
    MD_TRY(md_storage_new(options, &storage, error));
    MD_TRY(md_storage_conceal(storage, url, &url, error));
    MD_TRY(md_storage_read_whole(storage, url, &buffer, error));
    *contents = array_of(buffer);
    return MD_OK;
}

md_status md_file_map(const char *path, md_array *contents, md_error *error) {
    MD_SCOPED_DESCRIPTOR file = md_descriptor_open(path);
    struct stat info;
    if (file < 0 || fstat(file, &info) != 0)
        return md_fail_system(error, errno, "%s: cannot open", path);
    md_buffer *buffer = md_descriptor_map(file, (size_t)info.st_size);
    if (!buffer)
        return md_fail_system(error, errno, "%s: cannot map", path);
    *contents = array_of(buffer);
    return MD_OK;
}
