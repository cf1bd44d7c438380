/* Decoded pages and dictionaries that many reads share. The process has one such cache, bounded by
 * the rows of its open files. Any thread may call, in the child of a fork too. */
#ifndef MD_FORMAT_PARQUET_CACHE_H
#define MD_FORMAT_PARQUET_CACHE_H

#include "format/parquet/decode.h"

#include <sys/queue.h>

enum {
    /* The cache's room for each open row. Columns that take no more than this are "narrow". */
    MD_PQ_NARROW_BYTES = 64
};

/* A dictionary, or one column of consecutive rows. It does not change once it is shared. */
typedef struct md_pq_cached {
    md_refcount refcount;
    md_arena contents; /* what text, bytes and lists point to */
    md_arena entries;  /* the rest */
    md_pq_dictionary dictionary;

    /* Rows: `values`, or where it is smaller, `codes` of `code_size` bytes each. A number is `base`
     * plus its code; text ends in `text` at its code, and begins at the one before. */
    const md_value *values;
    const uint8_t *codes, *text;
    const uint8_t *nulls; /* a bit for each row, or NULL */
    size_t code_size;
    uint64_t base;

    struct md_pq_cached **slot; /* this and the next are under the cache's lock */
    TAILQ_ENTRY(md_pq_cached) link;
} md_pq_cached;

/* An empty one with one holder, or NULL. */
md_pq_cached *md_pq_cached_new(void);
void md_pq_cached_release(md_pq_cached *cached);

/* A slot is a pointer, NULL at first, that only these three calls touch. */

/* What the slot holds, with a holder added; or NULL. */
md_pq_cached *md_pq_cache_find(md_pq_cached **slot);

/* Puts it in the slot if that is empty and there can be room. The caller still holds it. */
void md_pq_cache_offer(md_pq_cached **slot, md_pq_cached *cached);

/* Empties a slot, as must be done before its memory is freed. */
void md_pq_cache_drop(md_pq_cached **slot);

/* Counts the rows of a file that is opened, or with a negative number, closed. */
void md_pq_cache_allow(int64_t rows);

/* ---- Rows: compact.c ---- */

/* Shrinks `count` values that lie in `entries` and point into `contents`, where it can. */
md_status md_pq_cached_compact(md_pq_cached *cached, const md_pq_leaf *leaf, size_t count,
                               md_error *error);

/* Copies rows `skip` to `skip + count - 1` to a target, which then needs nothing of `cached`. */
md_status md_pq_cached_copy(const md_pq_cached *cached, const md_pq_leaf *leaf,
                            const md_pq_target *target, md_error *error);

#endif
