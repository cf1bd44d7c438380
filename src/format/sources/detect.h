/* Telling whether a folder is a tree of images or a set of containers. */
#ifndef MD_FORMAT_SOURCES_DETECT_H
#define MD_FORMAT_SOURCES_DETECT_H

#include "format/sources.h"

/* Appends the folder itself, or its containers sorted by name, to `sources`. A container's format
 * is a guess from its name, or NULL where the name says nothing. `format` may be NULL. */
md_status md_survey_folder(const md_open_context *context, const char *url, const md_format *format,
                           md_sources *sources, md_error *error);

/* The format of a file by its first bytes, or NULL. */
md_status md_survey_file(const md_open_context *context, const char *url, const md_format **format,
                         md_error *error);

#endif
