#include "format/value/encoding.h"

#include "base/magic.h"
#include "base/numbers.h"
#include "format/value/text.h"

md_status md_record_decode(md_record *record, md_encoding encoding, md_cursor bytes,
                           md_error *error) {
    switch (encoding) {
    case MD_ENCODING_MSGPACK:
        MD_TRY(md_msgpack_decode(record, &bytes, error));
        break;
    case MD_ENCODING_PICKLE:
        MD_TRY(md_pickle_decode(record, &bytes, error));
        break;
    case MD_ENCODING_DATUM:
        MD_TRY(md_datum_decode(record, &bytes, error));
        break;
    case MD_ENCODING_DECIMAL:
        record->root = md_node_integer(0);
        if (!md_parse_decimal(bytes, &record->root.integer))
            return md_fail(error, MD_ERROR_SAMPLE, "it is not a whole number");
        return MD_OK;
    default:
        record->root =
            md_record_string(record, &bytes, bytes.left,
                             encoding == MD_ENCODING_TEXT ? MD_NODE_STRING : MD_NODE_BYTES);
    }
    if (bytes.left)
        return md_fail(error, MD_ERROR_SAMPLE, "%zu stray bytes follow its record", bytes.left);
    return MD_OK;
}

md_status md_encoding_guess(md_cursor bytes, md_encoding *guess, md_error *error) {
    static const md_encoding tried[] = {MD_ENCODING_MSGPACK, MD_ENCODING_DATUM};
    *guess = md_is_printable(bytes) ? MD_ENCODING_TEXT : MD_ENCODING_BYTES;
    if (*guess == MD_ENCODING_TEXT || md_is_common_image(bytes.at, bytes.left))
        return MD_OK;
    /* By its frame alone, so that a pickle that is refused gets its reason. */
    if (bytes.left > 2 && bytes.at[0] == 0x80 && bytes.at[bytes.left - 1] == '.') {
        *guess = MD_ENCODING_PICKLE;
        return MD_OK;
    }
    for (size_t i = 0; i < MD_COUNT_OF(tried); i++) {
        MD_SCOPED_ARENA arena = {0};
        md_status status = md_record_decode(&(md_record){.arena = &arena}, tried[i], bytes, error);
        if (status == MD_OK)
            *guess = tried[i];
        if (status != MD_ERROR_SAMPLE)
            return status;
    }
    return MD_OK;
}
