/* Tar files: WebDataset shards, and archives of class folders. A writer needs tar/header.h,
 * tar/index.h and MD_CLASSES_MEMBER (format/members/contents.h). */
#ifndef MD_FORMAT_TAR_TAR_H
#define MD_FORMAT_TAR_TAR_H

#include "format/format.h"

extern const md_format md_tar_format;

#endif
