/* Apache Parquet files. docs/parquet.md says what is supported, and how it is read. */
#ifndef MD_FORMAT_PARQUET_PARQUET_H
#define MD_FORMAT_PARQUET_PARQUET_H

#include "format/format.h"

extern const md_format md_parquet_format;

#endif
