#include "format/record/decode.h"

#include "format/record/content.h"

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
        if (!md_content_is_decimal(bytes, &record->root.integer))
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

static bool decodes(md_encoding encoding, md_cursor bytes) {
    md_arena arena = {0};
    md_error ignored;
    md_status status = md_record_decode(&(md_record){.arena = &arena}, encoding, bytes, &ignored);
    md_arena_free(&arena);
    return status == MD_OK;
}

md_encoding md_encoding_guess(md_cursor bytes) {
    if (md_content_is_printable(bytes))
        return MD_ENCODING_TEXT;
    if (md_content_is_image(bytes))
        return MD_ENCODING_BYTES;
    /* By its frame alone, so that a pickle that is refused gets its reason. */
    if (bytes.left > 2 && bytes.at[0] == 0x80 && bytes.at[bytes.left - 1] == '.')
        return MD_ENCODING_PICKLE;
    if (decodes(MD_ENCODING_MSGPACK, bytes))
        return MD_ENCODING_MSGPACK;
    return decodes(MD_ENCODING_DATUM, bytes) ? MD_ENCODING_DATUM : MD_ENCODING_BYTES;
}
