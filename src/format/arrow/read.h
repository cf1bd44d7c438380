/* md_format's read, for an md_arrow_shard. */
#ifndef MD_FORMAT_ARROW_READ_H
#define MD_FORMAT_ARROW_READ_H

#include "format/arrow/shard.h"

md_status md_arrow_read(md_shard *base, const int *columns, int64_t first, md_rows *rows,
                        md_error *error);

#endif
