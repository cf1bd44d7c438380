/* The ways in which a record is stored, and telling them apart. */
#ifndef MD_FORMAT_VALUE_ENCODING_H
#define MD_FORMAT_VALUE_ENCODING_H

#include "format/value/parsers.h"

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

#endif
