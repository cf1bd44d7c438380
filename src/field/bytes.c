/* Text and bytes, as stored. Short ones share a chunk, in place of an allocation each. */
#include "field/files.h"

#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_BYTES = 60 << 10
};

static bool suits(const md_field *field, const md_output *output) {
    (void)output;
    return field->type == MD_TYPE_TEXT || field->type == MD_TYPE_BYTES;
}

typedef struct chunk {
    md_buffer *buffer;
    size_t left;
} chunk;

static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    md_array item = {decoder->kind->takes_files ? MD_TYPE_BYTES : decoder->type,
                     1,
                     {value->size},
                     .size = value->size};
    if (item.size == 0 || item.size > CHUNK_BYTES / 8)
        return md_slot_copy(slot, &item, value->data, error);
    void **scratch = md_decoder_scratch(decoder, sample);
    if (!*scratch && !(*scratch = calloc(1, sizeof(chunk))))
        return md_fail_memory(error);
    chunk *shared = *scratch;
    if (item.size > shared->left) {
        md_buffer_release(shared->buffer);
        shared->buffer = md_buffer_new(CHUNK_BYTES);
        shared->left = shared->buffer ? CHUNK_BYTES : 0;
        if (!shared->buffer)
            return md_fail_memory(error);
    }
    item.owner = shared->buffer;
    item.data = memcpy(item.owner->data + CHUNK_BYTES - shared->left, value->data, item.size);
    shared->left -= item.size;
    md_slot_share(slot, &item);
    return MD_OK;
}

static void free_chunk(void *shared) {
    md_buffer_release(((chunk *)shared)->buffer);
    free(shared);
}

static md_status give_bytes(md_decoder *decoder, const md_output *output, md_arena *arena,
                            md_error *error) {
    (void)output, (void)arena, (void)error;
    decoder->type = MD_TYPE_BYTES;
    return MD_OK;
}

const md_decoder_kind md_file_field = {"file",
                                       "files",
                                       md_files_suit,
                                       decode,
                                       give_bytes,
                                       .free_scratch = free_chunk,
                                       .takes_files = true};
const md_decoder_kind md_bytes_field = {"bytes", "bytes", suits, decode,
                                        .free_scratch = free_chunk};
