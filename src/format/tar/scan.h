/* Finding a tar's members by walking its headers. */
#ifndef MD_FORMAT_TAR_SCAN_H
#define MD_FORMAT_TAR_SCAN_H

#include "format/archive/archive.h"

/* In a tar of tars, such as ImageNet's, each inner one stands for a folder of its name. */
md_archive_list_fn md_tar_scan;

#endif
