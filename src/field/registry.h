/* All the field decoders. */
#ifndef MD_FIELD_REGISTRY_H
#define MD_FIELD_REGISTRY_H

#include "field/decoder.h"

/* Fills a zeroed decoder, which is to be closed after a failure too. */
md_status md_decoder_open(md_decoder *decoder, const md_field *field, const md_output *output,
                          md_arena *arena, md_error *error);
void md_decoder_close(md_decoder *decoder);

/* Leaves it zeroed. */
void md_worker_context_free(md_worker_context *worker);

#endif
