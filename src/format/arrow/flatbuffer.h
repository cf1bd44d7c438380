/* Reading FlatBuffers' tables in place. Damage sets a flag, and reads as members that are absent.
 */
#ifndef MD_FORMAT_ARROW_FLATBUFFER_H
#define MD_FORMAT_ARROW_FLATBUFFER_H

#include "base/cursor.h"

/* A table, or the first item of a vector. `at` is 0 if it is absent. */
typedef struct md_flat {
    md_cursor *buffer; /* all of it; `failed` is the flag */
    uint64_t at, count;
} md_flat;

static inline uint64_t md_flat_load(md_cursor *buffer, uint64_t at, size_t size) {
    md_cursor rest = *buffer;
    md_cursor_take(&rest, at);
    uint64_t number = md_cursor_le(&rest, size);
    buffer->failed |= rest.failed;
    return number;
}

static inline md_flat md_flat_root(md_cursor *buffer) {
    return (md_flat){buffer, .at = md_flat_load(buffer, 0, sizeof(uint32_t))};
}

/* Where member number `id` lies, or 0. */
static inline uint64_t md_flat_find(md_flat table, unsigned id) {
    if (!table.at)
        return 0;
    int32_t back = (int32_t)md_flat_load(table.buffer, table.at, sizeof back);
    uint64_t offsets = table.at - (uint64_t)(int64_t)back,
             slot = (2 + (uint64_t)id) * sizeof(uint16_t);
    if (slot >= md_flat_load(table.buffer, offsets, sizeof(uint16_t)))
        return 0;
    uint64_t offset = md_flat_load(table.buffer, offsets + slot, sizeof(uint16_t));
    return offset ? table.at + offset : 0;
}

static inline uint64_t md_flat_number(md_flat table, unsigned id, size_t size, uint64_t absent) {
    uint64_t at = md_flat_find(table, id);
    return at ? md_flat_load(table.buffer, at, size) : absent;
}

static inline md_flat md_flat_follow(md_cursor *buffer, uint64_t at) {
    return (md_flat){buffer, .at = at ? at + md_flat_load(buffer, at, sizeof(uint32_t)) : 0};
}

static inline md_flat md_flat_table(md_flat table, unsigned id) {
    return md_flat_follow(table.buffer, md_flat_find(table, id));
}

static inline md_flat md_flat_vector(md_flat table, unsigned id, size_t item_size) {
    md_flat vector = md_flat_table(table, id);
    if (!vector.at)
        return vector;
    vector.count = md_flat_load(table.buffer, vector.at, sizeof(uint32_t));
    vector.at += sizeof(uint32_t);
    table.buffer->failed |= vector.at + vector.count * item_size > table.buffer->left;
    return table.buffer->failed ? (md_flat){table.buffer, .at = 0} : vector;
}

/* A vector of tables, and one of those. */
static inline md_flat md_flat_tables(md_flat table, unsigned id) {
    return md_flat_vector(table, id, sizeof(uint32_t));
}

static inline md_flat md_flat_item(md_flat tables, uint64_t index) {
    return md_flat_follow(tables.buffer, tables.at + index * sizeof(uint32_t));
}

/* A string, or a vector of structs. */
static inline md_cursor md_flat_bytes(md_flat table, unsigned id, size_t item_size) {
    md_flat vector = md_flat_vector(table, id, item_size);
    return md_cursor_over(table.buffer->at + vector.at, vector.count * item_size);
}

#endif
