/* Tar files: WebDataset shards, and archives of class folders. */
#ifndef MD_FORMAT_TAR_TAR_H
#define MD_FORMAT_TAR_TAR_H

#include "format/format.h"

extern const md_format md_tar_format;

#endif
