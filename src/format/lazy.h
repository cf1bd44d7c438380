/* The shards of a table that has many. Each is opened when it is reached, checked against what was
 * known of it, and closed once it has been idle for long. Any thread may call, after a fork too. */
#ifndef MD_FORMAT_LAZY_H
#define MD_FORMAT_LAZY_H

#include "format/index/cache.h"
#include "format/sources.h"

#include <sys/types.h>

enum {
    MD_MOST_OPEN_SHARDS = 1 << 14 /* of one table; each may take one of the process's mappings */
};

typedef struct md_lazy_shard {
    md_shard stub; /* with no object, and fields that others share */
    md_cursor outline;
    md_pack *pack; /* or NULL */
    uint64_t head; /* as its manifest has it */

    /* Under md_lock. */
    md_buffer *open;   /* its data is the md_shard, which it closes; or NULL */
    uint64_t version;  /* of its file, once that is known */
    uint64_t used_at;  /* by the clock */
    pid_t opener;      /* the process in which a thread is opening it, or 0 */
    uint32_t openings; /* so far */
} md_lazy_shard;

typedef struct md_lazy_shards {
    md_open_context context; /* with no watch */
    md_indexes *indexes;
    md_entry *entries; /* the table's */
    uint64_t name;     /* a hash of their urls */
    md_index_job catalog;
    atomic_bool is_unconfirmed; /* the catalog was trusted for shards that nobody has looked at */
    _Atomic uint64_t clock, next_sweep, open_count, hand;
    md_arena arena;
    size_t count;
    md_lazy_shard shards[];
} md_lazy_shards;

/* With their formats and urls. The context's members and `entries` must outlive them. */
md_status md_lazy_new(const md_open_context *context, const md_sources *sources, md_entry *entries,
                      md_lazy_shards **lazy, md_error *error);
void md_lazy_free(md_lazy_shards *lazy);

/* ---- While they are being described ---- */

/* Notes the versions of remote manifests, by which a pack that is replaced will be known. */
md_status md_lazy_watch_packs(md_lazy_shards *lazy, md_error *error);

/* Takes over a shard that is open already, after a failure too. */
md_status md_lazy_adopt(md_lazy_shards *lazy, size_t number, md_shard *shard, md_error *error);
md_status md_lazy_check_adopted(md_lazy_shards *lazy, size_t number, md_error *error);

/* ---- Afterwards ---- */

/* An open shard. The caller releases its holder, and may use it until then. */
typedef struct md_shard_ref {
    md_shard *shard;
    md_buffer *holder; /* of no size; NULL for a shard that lasts as long as its table */
    uint32_t opening;  /* counts from 1 the times that it has been opened */
} md_shard_ref;

#define MD_SCOPED_SHARD __attribute__((cleanup(md_shard_ref_release))) md_shard_ref
static inline void md_shard_ref_release(md_shard_ref *ref) {
    md_buffer_release(ref->holder);
}

/* A shard that has gone or changed is an MD_ERROR_STORAGE. */
md_status md_lazy_get(md_lazy_shards *lazy, size_t number, md_shard_ref *ref, md_error *error);

/* Says that so many rows of a shard were read together, or that its reader is done with them. This
 * is how the others grow idle. Single reads are not counted: those may come back to any shard. */
void md_lazy_count_read(md_lazy_shards *lazy, size_t number, int64_t rows, uint64_t bytes);

bool md_lazy_was_opened(md_lazy_shards *lazy, size_t number);

/* Looks at each shard that was taken on trust. */
md_status md_lazy_confirm(md_lazy_shards *lazy, md_error *error);

#endif
