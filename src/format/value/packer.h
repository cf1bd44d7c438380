/* Writing MessagePack, which records and nested values are. All append to `out`. */
#ifndef MD_FORMAT_VALUE_PACKER_H
#define MD_FORMAT_VALUE_PACKER_H

#include "base/byte_writer.h"
#include "base/json.h"
#include "format/rows.h"
#include "format/value/node.h"

/* A map with just these keys is an MD_TYPE_TUPLE. As a list, two numbers would be an array. */
#define MD_ENTRY_KEY "__key__"
#define MD_ENTRY_VALUE "__value__"

enum {
    MD_PACK_WIDE_BYTES = 9
};

/* The start of a container, whose items follow. */
void md_pack_map(md_byte_writer *out, size_t pairs);
void md_pack_list(md_byte_writer *out, size_t count);

/* The same for a list whose length shows later. The second takes what the first gave. */
size_t md_pack_list_begin(md_byte_writer *out);
void md_pack_list_end(md_byte_writer *out, size_t start, size_t count);

/* A list of no items, which remembers their type if they would be numbers. */
void md_pack_empty(md_byte_writer *out, md_type item_type);

void md_pack_text(md_byte_writer *out, const char *text);

/* A count, in MD_PACK_WIDE_BYTES whatever its value. */
void md_pack_wide(md_byte_writer *out, uint64_t count);

/* A value of a field that is no list. Unless it is present, it is nil. */
void md_pack_value(md_byte_writer *out, md_type type, md_value value);

/* Whether a list of such numbers comes back in that type. */
bool md_pack_keeps_type(md_type type);

/* What a dataset delivers, with all that is in it. */
void md_pack_array(md_byte_writer *out, const md_array *array);

void md_pack_json(md_byte_writer *out, md_json json);

/* What is not plain data, or is too deep or has too many items, is an MD_ERROR_SAMPLE. */
md_status md_pack_node(md_byte_writer *out, const md_node *node, md_error *error);

/* Whether to stop: a few stored bytes can stand for very many. */
static inline bool md_pack_is_full(const md_byte_writer *out) {
    return out->failed || out->bytes.count > md_limit_get(MD_LIMIT_VALUE_BYTES);
}

/* Moves what was packed into `arena`, as a value. That is a bad one if it is full. */
md_status md_pack_finish(md_byte_writer *out, md_arena *arena, md_value *value, md_error *error);

#endif
