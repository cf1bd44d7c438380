/* Each of these decodes one record, and leaves the cursor after it. A damaged or unsupported record
 * is an MD_ERROR_SAMPLE whose message is the cause alone. */
#ifndef MD_FORMAT_VALUE_PARSERS_H
#define MD_FORMAT_VALUE_PARSERS_H

#include "format/value/node.h"

/* MessagePack, with the arrays and scalars of msgpack-numpy. */
md_status md_msgpack_decode(md_record *record, md_cursor *cursor, md_error *error);

/* A pickle of plain data or NumPy's, in protocols 2 to 5. Nothing is imported or called. */
md_status md_pickle_decode(md_record *record, md_cursor *cursor, md_error *error);

/* Caffe's Datum, as a map with "image", "label" and "float_data". */
md_status md_datum_decode(md_record *record, md_cursor *cursor, md_error *error);

/* Passes over the start of a MessagePack array or map, and gives the count of its elements or
 * pairs. Anything else is left in place, and gives MD_NODE_OTHER. */
md_node_kind md_msgpack_container(md_cursor *cursor, uint64_t *count);

#endif
