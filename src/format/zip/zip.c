#include "format/zip/zip.h"

#include "format/zip/directory.h"
#include "format/zip/member.h"

static bool zip_recognise(const char *url, const uint8_t *head, size_t size) {
    (void)url;
    md_cursor cursor = md_cursor_over(head, size);
    return md_cursor_match(&cursor, MD_ZIP_LOCAL_SIGNATURE, 4) ||
           md_cursor_match(&cursor, MD_ZIP_END_SIGNATURE, 4);
}

static md_status zip_open(const md_open_context *context, const char *url, md_shard **shard,
                          md_error *error) {
    return md_archive_open(context, &md_zip_format, url, url, md_zip_list, shard, error);
}

const md_format md_zip_format = {
    .name = "zip",
    .recognise = zip_recognise,
    .open = zip_open,
    .layout = md_archive_layout,
    .read = md_archive_read,
    .close = md_archive_close,
};
