/* Finding a tar's members by walking its headers. */
#ifndef MD_FORMAT_TAR_SCAN_H
#define MD_FORMAT_TAR_SCAN_H

#include "format/archive/archive.h"

/* Links are resolved. In a tar of tars, such as ImageNet's, each inner one stands for a folder. */
md_status md_tar_scan(const md_scan *source, md_members *members, md_error *error);

#endif
