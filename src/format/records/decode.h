/* The ways in which a record is stored. A damaged or unsupported one is an MD_ERROR_SAMPLE whose
 * message is the cause alone. */
#ifndef MD_FORMAT_RECORDS_DECODE_H
#define MD_FORMAT_RECORDS_DECODE_H

#include "format/records/node.h"

/* Indexes store these numbers. */
typedef enum md_encoding {
    MD_ENCODING_BYTES,
    MD_ENCODING_TEXT,
    MD_ENCODING_DECIMAL,
    MD_ENCODING_MSGPACK,
    MD_ENCODING_PICKLE,
    MD_ENCODING_DATUM,
    MD_ENCODING_COUNT,
} md_encoding;

/* Decodes a record that fills `bytes`. */
md_status md_record_decode(md_record *record, md_encoding encoding, md_cursor bytes,
                           md_error *error);

/* The encoding that `bytes` seem to have; never MD_ENCODING_DECIMAL. */
md_status md_encoding_guess(md_cursor bytes, md_encoding *guess, md_error *error);

/* These three decode one record, and leave the cursor after it. */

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
