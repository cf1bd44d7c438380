#include "format/registry.h"

#include "base/numbers.h"

#include <stdio.h>
#include <strings.h>

/* The folder comes first, and then the containers. The first of those is written by default.
 * Contents are tried in this order, so a format with no signature comes last. */
static const md_format_entry formats[] = {
    {&md_folder_format, &md_folder_writer, NULL, {NULL}},
    {&md_parquet_format, &md_parquet_writer, "Parquet", {".parquet", ".parq", ".pq"}},
    {&md_arrow_format, NULL, "Arrow", {".arrow", ".arrows", ".feather", ".ipc"}},
    {&md_tar_format, &md_tar_writer, "tar", {".tar", ".tar.gz", ".tgz"}},
    {&md_zip_format, &md_zip_writer, "zip", {".zip"}},
    {&md_lmdb_format, &md_lmdb_writer, "LMDB", {".mdb", ".lmdb"}},
    {&md_msgpack_format, &md_msgpack_writer, "MessagePack", {".msgpack", ".mpk", ".msgpk"}},
};

enum {
    FIRST_CONTAINER = 1,
    COUNT = MD_COUNT_OF(formats),
};

static void append(md_format_list *list, const char *separator, const char *word) {
    size_t used = strlen(list->text);
    snprintf(list->text + used, sizeof list->text - used, "%s%s", used ? separator : "", word);
}

md_format_list md_format_titles(void) {
    md_format_list list = {""};
    for (size_t i = FIRST_CONTAINER; i < COUNT; i++)
        append(&list, i + 1 < COUNT ? ", " : " or ", formats[i].title);
    return list;
}

const char *md_format_name(size_t index) {
    return index < COUNT ? formats[(FIRST_CONTAINER + index) % COUNT].reader->name : NULL;
}

/* An error lists the names from `first` on, and ends with `advice`. */
static md_status find(const char *name, size_t first, const char *advice,
                      const md_format_entry **entry, md_error *error) {
    md_format_list known = {""};
    for (size_t i = 0; i < COUNT; i++) {
        *entry = &formats[(first + i) % COUNT];
        if (!name || strcmp((*entry)->reader->name, name) == 0)
            return MD_OK;
        append(&known, ", ", (*entry)->reader->name);
    }
    return md_fail(error, MD_ERROR_ARGUMENT, "unknown format \"%s\"; pass one of %s%s", name,
                   known.text, advice);
}

md_status md_format_named(const char *name, const md_format **format, md_error *error) {
    const md_format_entry *entry;
    MD_TRY(find(name, 0, ", or leave format= out to detect it", &entry, error));
    *format = entry->reader;
    return MD_OK;
}

md_status md_format_to_write(const char *name, const md_format_entry **entry, md_error *error) {
    MD_TRY(find(name, FIRST_CONTAINER, "", entry, error));
    return (*entry)->writer
               ? MD_OK
               : md_fail(error, MD_ERROR_ARGUMENT,
                         "%s is read, but not written; use format=\"parquet\"", (*entry)->title);
}

const md_format *md_format_of_name(const char *url) {
    size_t size = strstr(url, "://") ? strcspn(url, "?") : strlen(url);
    for (size_t i = 0; i < COUNT; i++) {
        for (size_t j = 0; j < MD_MAX_ENDINGS && formats[i].endings[j]; j++) {
            const char *ending = formats[i].endings[j];
            size_t length = strlen(ending);
            if (size > length && strncasecmp(url + size - length, ending, length) == 0)
                return formats[i].reader;
        }
    }
    return NULL;
}

const md_format *md_format_of_head(const char *url, const uint8_t *head, size_t size) {
    for (size_t i = 0; i < COUNT; i++) {
        if (formats[i].reader->recognise && formats[i].reader->recognise(url, head, size))
            return formats[i].reader;
    }
    return NULL;
}
