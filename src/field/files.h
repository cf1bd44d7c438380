/* What the decoders of image files share: a value may be a file's bytes, its path, or a list. */
#ifndef MD_FIELD_FILES_H
#define MD_FIELD_FILES_H

#include "field/decoder.h"

/* For md_decoder_kind. */
bool md_files_suit(const md_field *field, const md_output *output);

/* Calls the decoder, whose kind `takes_files`, for each file in a value of `type`. */
md_status md_files_decode(const md_decoder *decoder, md_sample_context *sample, md_type type,
                          const md_value *value, md_slot slot, md_error *error);

#endif
