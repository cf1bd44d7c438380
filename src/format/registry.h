/* The list of formats. */
#ifndef MD_FORMAT_REGISTRY_H
#define MD_FORMAT_REGISTRY_H

#include "format/format.h"

enum {
    MD_HEAD_BYTES = 4096 /* what md_format.recognise is given */
};

/* An unknown name is an error that lists the known ones. */
md_status md_format_named(const char *name, const md_format **format, md_error *error);

/* The format that a file's name suggests, or NULL. */
const md_format *md_format_of_name(const char *url);

/* The format that recognises a file's first bytes, or NULL. */
const md_format *md_format_of_head(const char *url, const uint8_t *head, size_t size);

#endif
