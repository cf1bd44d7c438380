/* Record batches in memory, through Arrow's C data and stream interfaces. */
#ifndef MD_FORMAT_ARROW_IMPORT_H
#define MD_FORMAT_ARROW_IMPORT_H

#include "format/format.h"

/* As md_table_open_arrow. */
md_status md_arrow_import_stream(struct ArrowArrayStream *stream, const char *name,
                                 md_shard **result, md_error *error);

#endif
