#include "format/rows.h"

#include "base/thread.h"

#include <stdlib.h>

md_rows *md_rows_new(int64_t count, size_t width) {
    size_t bytes;
    if (__builtin_mul_overflow((size_t)count, width * sizeof(md_value), &bytes) ||
        bytes > SIZE_MAX / 2)
        return NULL;
    bool is_large = bytes >= MD_OWN_MAPPING_BYTES && !MD_EXACT_ALLOCATIONS;
    md_buffer *mapping = is_large ? md_buffer_new(sizeof(md_rows) + bytes) : NULL;
    md_rows *rows = mapping ? (md_rows *)mapping->data : calloc(1, sizeof *rows + bytes);
    if (rows)
        *rows = (md_rows){.refcount = 1, .count = count, .width = width, .mapping = mapping};
    return rows;
}

md_rows *md_rows_retain(md_rows *rows) {
    md_refcount_add(&rows->refcount);
    return rows;
}

void md_rows_release(md_rows *rows) {
    if (!rows || !md_refcount_drop(&rows->refcount))
        return;
    if (rows->slot) {
        md_lock(rows->slot);
        rows->slot->rows = rows->slot->rows == rows ? NULL : rows->slot->rows;
        md_unlock(rows->slot);
    }
    md_arena_free(&rows->arena);
    if (rows->mapping)
        md_buffer_destroy(rows->mapping);
    else
        free(rows);
}

void md_rows_offer(md_rows_slot *slot, md_rows *rows, int64_t first) {
    rows->slot = slot;
    md_lock(slot);
    *slot = (md_rows_slot){rows, first};
    md_unlock(slot);
}

md_rows *md_rows_find(md_rows_slot *slot, int64_t first, int64_t count) {
    md_lock(slot);
    md_rows *rows = slot->rows;
    bool is_found = rows && slot->first == first && rows->count == count &&
                    md_refcount_add_if_held(&rows->refcount);
    md_unlock(slot);
    return is_found ? rows : NULL;
}

size_t md_rows_bytes(const md_rows *rows) {
    return sizeof *rows + (size_t)rows->count * rows->width * sizeof(md_value) + rows->arena.bytes;
}
