/* Text and bytes, as stored. Short ones share a chunk, in place of an allocation each. */
#include "field/decoder.h"

#include <string.h>

enum {
    CHUNK_BYTES = 60 << 10
};

static bool suits(const md_field *field, const md_output *output) {
    (void)output;
    return field->type == MD_TYPE_TEXT || field->type == MD_TYPE_BYTES;
}

/* The scratch is the chunk, whose `size` is cut to what is still free. It fills from the end. */
static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    md_array item = {decoder->type, 1, {value->size}, .size = value->size};
    if (item.size == 0 || item.size > CHUNK_BYTES / 8)
        return md_slot_copy(slot, &item, value->data, error);
    void **scratch = md_decoder_scratch(decoder, sample);
    item.owner = *scratch;
    if (!item.owner || item.size > item.owner->size) {
        md_buffer_release(item.owner);
        *scratch = item.owner = md_buffer_new(CHUNK_BYTES);
        if (!item.owner)
            return md_fail_memory(error);
    }
    item.owner->size -= item.size;
    item.data = memcpy(item.owner->data + item.owner->size, value->data, item.size);
    md_slot_share(slot, &item);
    return MD_OK;
}

static void free_chunk(void *chunk) {
    md_buffer_release(chunk);
}

const md_decoder_kind md_bytes_field = {"bytes", "bytes", suits, decode,
                                        .free_scratch = free_chunk};
