/* The functions of md_format that LMDB and MessagePack share. */
#ifndef MD_FORMAT_RECORDS_READ_H
#define MD_FORMAT_RECORDS_READ_H

#include "format/index/shard.h"

md_status md_record_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                           md_error *error);
md_status md_record_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                         md_error *error);

#endif
