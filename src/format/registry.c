#include "format/registry.h"

#include "format/folder/folder.h"
#include "format/lmdb/lmdb.h"
#include "format/msgpack/msgpack.h"
#include "format/parquet/parquet.h"
#include "format/tar/tar.h"
#include "format/zip/zip.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_ENDINGS = 4
};

/* Contents are tried in this order, so a format with no signature comes last. */
static const struct {
    const md_format *format;
    const char *endings[MAX_ENDINGS];
} formats[] = {
    {&md_folder_format, {NULL}},
    {&md_parquet_format, {".parquet", ".parq", ".pq"}},
    {&md_tar_format, {".tar", ".tar.gz", ".tgz"}},
    {&md_zip_format, {".zip"}},
    {&md_lmdb_format, {".mdb", ".lmdb"}},
    {&md_msgpack_format, {".msgpack", ".mpk", ".msgpk"}},
    {NULL, {NULL}},
};

md_status md_format_named(const char *name, const md_format **format, md_error *error) {
    char known[256] = "";
    for (size_t i = 0; formats[i].format; i++) {
        if (strcmp(formats[i].format->name, name) == 0) {
            *format = formats[i].format;
            return MD_OK;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", formats[i].format->name);
    }
    return md_fail(error, MD_ERROR_ARGUMENT,
                   "unknown format \"%s\"; pass one of %s, or leave format= out to detect it", name,
                   known);
}

const md_format *md_format_of_name(const char *url) {
    size_t size = strstr(url, "://") ? strcspn(url, "?") : strlen(url);
    for (size_t i = 0; formats[i].format; i++) {
        for (size_t j = 0; j < MAX_ENDINGS && formats[i].endings[j]; j++) {
            const char *ending = formats[i].endings[j];
            size_t length = strlen(ending);
            if (size > length && strncasecmp(url + size - length, ending, length) == 0)
                return formats[i].format;
        }
    }
    return NULL;
}

const md_format *md_format_of_head(const char *url, const uint8_t *head, size_t size) {
    for (size_t i = 0; formats[i].format; i++) {
        if (formats[i].format->recognise && formats[i].format->recognise(url, head, size))
            return formats[i].format;
    }
    return NULL;
}
