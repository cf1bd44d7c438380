/* MessagePack values as the lists, tuples and dicts that a batch holds. */
#ifndef MD_FIELD_NESTED_H
#define MD_FIELD_NESTED_H

#include "field/decoder.h"
#include "format/value/node.h"

/* Makes `item` of a node that is no list and no null. What that points to is to be in `arena`. */
typedef md_status md_nested_leaf_fn(void *context, const md_node *node, md_arena *arena,
                                    md_array *item, md_error *error);

/* Decodes the value, and takes the decoder's member of it. */
md_status md_nested_read(const md_decoder *decoder, const md_value *value, md_record *record,
                         md_error *error);

/* Fills a slot of a column that is a list. `leaf` is NULL for values as they are stored. */
md_status md_nested_decode(const md_decoder *decoder, const md_value *value,
                           md_nested_leaf_fn *leaf, void *context, md_slot slot, md_error *error);

#endif
