/* From a record's nodes to the values of fields. */
#ifndef MD_FORMAT_VALUE_CONVERT_H
#define MD_FORMAT_VALUE_CONVERT_H

#include "format/rows.h"
#include "format/value/node.h"

/* `node`, which may be NULL, in the type of `field`; what does not convert exactly is MD_VALUE_BAD.
 * The value points to the node's own bytes or into `arena`. Fails only for want of memory. */
md_status md_node_value(const md_node *node, const md_field *field, md_arena *arena,
                        md_value *value, md_error *error);

/* The same for one number. False if it is none, or would change. */
bool md_node_number(const md_node *node, md_type type, md_value *value);

/* A sample's name as text: itself if it is printable, or else its hexadecimal digits. */
md_value md_key_value(md_cursor key, md_arena *arena);

#endif
