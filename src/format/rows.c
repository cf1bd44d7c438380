#include "format/rows.h"

#include <stdlib.h>

md_rows *md_rows_new(int64_t count, size_t width) {
    size_t bytes;
    if (__builtin_mul_overflow((size_t)count, width * sizeof(md_value), &bytes) ||
        bytes > SIZE_MAX / 2)
        return NULL;
    md_rows *rows = calloc(1, sizeof *rows + bytes);
    if (rows) {
        atomic_init(&rows->refcount, 1);
        rows->count = count;
        rows->width = width;
    }
    return rows;
}

md_rows *md_rows_retain(md_rows *rows) {
    md_refcount_add(&rows->refcount);
    return rows;
}

void md_rows_release(md_rows *rows) {
    if (!rows || !md_refcount_drop(&rows->refcount))
        return;
    md_arena_free(&rows->arena);
    free(rows);
}

size_t md_rows_bytes(const md_rows *rows) {
    return sizeof *rows + (size_t)rows->count * rows->width * sizeof(md_value) + rows->arena.bytes;
}
