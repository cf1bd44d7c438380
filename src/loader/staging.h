/* The staging queue and the memory budget: how far ahead of the workers a pass reads.
 *
 * Positions go through it in tasks: a few consecutive samples of one batch. A task is admitted when
 * there is room, waits for its reads, is taken by a worker, and is retired. This is the bookkeeping
 * alone. A read whose storage failed is not done: its task waits, and all else goes on, until it is
 * asked for again. It reads nothing and has no lock, so one thread at a time may call. */
#ifndef MD_LOADER_STAGING_H
#define MD_LOADER_STAGING_H

#include "loader/config.h"

typedef struct md_staged_sample {
    md_draw draw;
    md_location location;
    struct md_task *task;
    md_cached_block *block; /* NULL if it is read alone */
    md_read_result alone;
    bool is_read;                       /* alone, for good or ill */
    const struct md_linked_file *files; /* which that holds */
    struct md_staged_sample *next_waiting;
} md_staged_sample;

typedef struct md_task {
    struct md_task *next;
    int64_t batch, position;
    size_t count;
    size_t alone;  /* samples that are read alone */
    size_t unread; /* samples */
    size_t failed; /* of those, the ones that were read alone and failed */
    struct md_task *next_read;
    atomic_size_t reading; /* the one of those that its fetch thread is at */
    uint64_t own_bytes;    /* of the samples that are read alone; an estimate until they are */
    uint64_t ahead_bytes;  /* those, and the blocks that it was the first to need */
    md_staged_sample samples[];
} md_task;

/* Others may read its members. Only these calls change them, but for the two that say so. */
typedef struct md_staging {
    const md_pass_config *config;
    size_t fetch_limit;  /* the reads that may be in progress at once; its owner changes it */
    size_t task_size;    /* of the next that are drawn; likewise */
    bool is_speculative; /* it admits only the first batches */
    bool is_stalled;     /* until some memory is given back */

    _Atomic int64_t depth; /* of the batch queue; any thread may read it */
    size_t largest_task;
    int64_t next_position, next_batch;
    md_task *upcoming; /* drawn, and waiting for room */
    md_block_cache *cache;
    uint64_t own_bytes, ahead_bytes; /* sums over the admitted tasks */
    int64_t admitted;                /* samples that are not yet retired */
    int64_t staged;                  /* samples of the tasks in the queue that are read */

    md_task *first_task, **last_task;
    md_cached_block *first_read, **last_read; /* the blocks that are yet to be read */
    md_task *first_reread;                    /* tasks whose failed samples are to be read again */
    size_t failures;                          /* blocks and tasks that wait to be asked for again */
} md_staging;

/* It takes the loader's blocks, and must not move. */
md_status md_staging_init(md_staging *staging, const md_pass_config *config, md_error *error);

/* Lets go of what was read, and leaves the loader the blocks that can be used again. No task may be
 * out, and no read in progress. A second call does nothing. */
void md_staging_finish(md_staging *staging);

/* Tasks are then of a size to match. */
void md_staging_set_depth(md_staging *staging, int64_t depth);

/* Its batches are wanted after all. */
void md_staging_confirm(md_staging *staging);

/* The first batch that may not be worked on yet, once so many have been delivered. */
int64_t md_staging_horizon(const md_staging *staging, int64_t delivered);

/* The most samples that may be admitted and not yet retired. */
int64_t md_staging_limit(const md_staging *staging);

bool md_staging_can_admit(const md_staging *staging);

/* Draws up to `size` positions from the order, or gives NULL. It needs no lock. */
md_task *md_task_draw(const md_pass_config *config, int64_t batch, int64_t position, size_t size);
void md_task_free(md_task *task);

/* Queues as much as there is room for of `drawn`, which begins at `next_position`, or if that is
 * NULL of `upcoming`. `*task` is NULL if nothing fitted. Blocks that had to go are chained to
 * `*dropped`, for md_blocks_free. */
md_status md_staging_admit(md_staging *staging, md_task *drawn, md_task **task,
                           md_cached_block **dropped, md_error *error);

/* Hands out `first_read`, for the caller to read. */
md_cached_block *md_staging_take_read(md_staging *staging);

/* These two record a read that has ended: of a block, or of a task's samples that are alone. */
void md_staging_block_read(md_staging *staging, md_cached_block *block, md_read_result result);
void md_staging_samples_read(md_staging *staging, md_task *task, size_t count, uint64_t bytes);

/* The failed read that holds up the earliest task, if that is of this batch; or NULL. */
const md_error *md_staging_failure(const md_staging *staging, int64_t batch);

/* Puts all failed reads among those that are yet to be done. */
void md_staging_retry(md_staging *staging);

/* The link to the earliest task that is read and lies before the batch `horizon`, or NULL. */
md_task **md_staging_find(md_staging *staging, int64_t horizon);
md_task *md_staging_take(md_staging *staging, md_task **link);

/* The part of the view whose read holds up the earliest task; SIZE_MAX if there is no task. */
size_t md_staging_awaited_part(const md_staging *staging);

/* Frees a task that was taken, and gives back its room and its holds on blocks. */
void md_staging_retire(md_staging *staging, md_task *task);

#endif
