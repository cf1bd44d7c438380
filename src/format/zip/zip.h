/* Zip files, as PKWARE's APPNOTE describes them: stored and deflated members, and ZIP64. */
#ifndef MD_FORMAT_ZIP_ZIP_H
#define MD_FORMAT_ZIP_ZIP_H

#include "format/format.h"

extern const md_format md_zip_format;

#endif
