/* The list of formats. */
#ifndef MD_FORMAT_REGISTRY_H
#define MD_FORMAT_REGISTRY_H

#include "format/format.h"
#include "format/writer.h"

enum {
    MD_HEAD_BYTES = 4096, /* what md_format.recognise is given */
    MD_MAX_ENDINGS = 4,
};

typedef struct md_format_entry {
    const md_format *reader;
    const md_writer_format *writer; /* or NULL */
    const char *title;              /* of a container, in a sentence */
    const char *endings[MD_MAX_ENDINGS];
} md_format_entry;

/* For each, an unknown name is an error that lists the known ones. A writer's name may be NULL. */
md_status md_format_named(const char *name, const md_format **format, md_error *error);
md_status md_format_to_write(const char *name, const md_format_entry **entry, md_error *error);

/* The format that a file's name suggests, or NULL. */
const md_format *md_format_of_name(const char *url);

/* The format that recognises a file's first bytes, or NULL. */
const md_format *md_format_of_head(const char *url, const uint8_t *head, size_t size);

typedef struct md_format_list {
    char text[256];
} md_format_list;

/* "Parquet, tar or zip", with every container. */
md_format_list md_format_titles(void);

#endif
