/* A zip's central directory. */
#ifndef MD_FORMAT_ZIP_DIRECTORY_H
#define MD_FORMAT_ZIP_DIRECTORY_H

#include "format/archive/archive.h"

md_archive_list_fn md_zip_list;

#endif
