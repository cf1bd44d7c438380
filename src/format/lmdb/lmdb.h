/* The data file of an LMDB, read without liblmdb: no mapping, and no locks. */
#ifndef MD_FORMAT_LMDB_LMDB_H
#define MD_FORMAT_LMDB_LMDB_H

#include "format/format.h"

extern const md_format md_lmdb_format;

#endif
