/* Saved indexes: files of the index cache, published in a folder for other machines to read. */
#ifndef MD_FORMAT_INDEX_SAVED_H
#define MD_FORMAT_INDEX_SAVED_H

#include "format/index/cache.h"

/* Fails unless the folder holds some. */
md_status md_saved_indexes_check(md_storage *storage, const char *folder, md_error *error);

/* Publishes those that were used in `dest`, as a writer would. No other call may be using them. */
md_status md_saved_indexes_write(const md_indexes *indexes, const char *dest,
                                 const md_writer_options *options, md_error *error);

#endif
