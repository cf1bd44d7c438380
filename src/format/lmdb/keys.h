/* What the keys of an LMDB say: which entries are samples, which belong together, and their order.
 * Entries are given in the order of their tree. */
#ifndef MD_FORMAT_LMDB_KEYS_H
#define MD_FORMAT_LMDB_KEYS_H

#include "format/lmdb/tree.h"

/* Whether it is one of the keys under which writers describe the dataset, such as "__len__". */
bool md_lmdb_is_metadata(md_cursor key);

/* If keys are like "image-001" beside "label-001", makes a row of each number, and sets
 * `is_paired`. Otherwise it leaves `builder` as it was. Either way it may change the ranks. */
md_status md_lmdb_pair(const md_lmdb_file *file, md_lmdb_entries *entries,
                       md_record_builder *builder, bool *is_paired, md_error *error);

/* Puts keys that are numbers after one prefix ("9", "10"; "img_9.jpg") in the order of those. */
void md_lmdb_sort_by_number(md_lmdb_entries *entries);

/* Puts the keys of `listed`, the value of "__keys__", first and in its order. A list that names
 * none of them is passed over; one that names some, and also a missing key, is an MD_ERROR_FORMAT.
 */
md_status md_lmdb_sort_as_listed(const md_lmdb_file *file, md_lmdb_entries *entries,
                                 const md_record *listed, md_error *error);

#endif
