/* The state that a pass's threads share.
 *
 * Positions go through the pass in tasks: a few consecutive samples of one batch. Fetch threads
 * (fetch.c) admit tasks to the staging queue in order, as far as memory allows (admit.c), and read
 * what they need. Workers (work.c) take the earliest task that is read, and write its samples into
 * their batch. The worker that finishes a batch leaves it in the batch queue for md_pass_next. */
#ifndef MD_LOADER_PASS_H
#define MD_LOADER_PASS_H

#include "base/stop.h"
#include "base/thread.h"
#include "loader/block_cache.h"
#include "loader/copy.h"
#include "loader/metrics.h"
#include "loader/sample.h"
#include "loader/view.h"
#include "order/order.h"

#include <sys/types.h>

enum {
    MD_LARGEST_TASK = 32,
    MD_MOST_FETCHERS = 128
};

struct md_loader {
    md_refcount refcount;
    md_view *view;
    md_pool *pool;
    /* What one pass leaves for the next: */
    _Atomic(md_block_cache *) cache;
    atomic_size_t fetch_limit;
    _Atomic(char *) copy; /* the folder that md_loader_copy has filled, or NULL */
};

typedef struct md_staged {
    md_draw draw;
    md_location location;
    struct md_task *task;
    md_cached_block *block; /* NULL if it is read alone, with the result in the next two */
    md_rows *rows;
    md_error *failure;
    struct md_staged *next_waiting;
} md_staged;

typedef struct md_task {
    struct md_task *next;
    int64_t batch, position;
    size_t count;
    size_t unread;        /* samples */
    uint64_t own_bytes;   /* of the samples that are read alone; an estimate until they are */
    uint64_t ahead_bytes; /* those, and the blocks that it was the first to need */
    md_staged samples[];
} md_task;

typedef struct md_batch_slot {
    md_batch *batch; /* NULL until a worker begins it */
    int64_t unfilled;
} md_batch_slot;

struct md_pass {
    /* Set at the start. */
    md_refcount refcount; /* the caller and each thread */
    pid_t process;
    bool reads_whole_blocks; /* also where a row could be read alone */
    bool reads_blocks;       /* any at all */
    bool is_remote;          /* any of its reads */
    const char *copy;        /* the loader's, if packed blocks are read from there */
    md_loader *loader;
    md_pass_options options; /* with its own copies and references */
    md_batch_style style;
    size_t parallelism;   /* workers that can really run at once */
    size_t busy_fetchers; /* how many are worth having where reads never block */
    size_t largest_task;
    int64_t depth; /* of the batch queue */
    md_arena arena;

    atomic_bool is_stopping;
    _Atomic int64_t delivered; /* batches; changed under the mutex */

    pthread_mutex_t mutex; /* for all that follows */
    pthread_cond_t can_fetch, can_work, has_changed;
    bool is_early;

    /* Admission */
    int64_t next_position, next_batch;
    md_task *upcoming; /* drawn, and waiting for room */
    bool is_admitting, is_stalled;
    md_block_cache *cache;
    uint64_t own_bytes, ahead_bytes; /* sums over the admitted tasks */
    int64_t admitted;                /* samples that are not yet decoded */
    size_t task_size;

    /* The staging queue, in order, and the blocks that it waits for */
    md_task *first_task, **last_task;
    int64_t staged; /* samples of the tasks in it that are read */
    md_cached_block *first_read, **last_read;

    /* The batch queue: batch n is in slots[n % depth] */
    md_batch_slot *slots;
    int64_t ready, finished;
    md_batch *failure; /* made in advance, to report an error that belongs to no batch */
    bool has_failed;

    /* Threads */
    MD_VECTOR(pthread_t) threads;
    size_t running; /* counts the caller, while it does a worker's job */
    size_t workers_begun, busy_workers, idle_workers;
    size_t fetchers, idle_fetchers, fetch_limit;
    md_filler callers_filler;
};

/* The first position of batch `number`, or the end of the last. */
int64_t md_pass_batch_start(const md_pass *pass, int64_t number);

/* Whether a sample of this block is read from the loader's copy. */
static inline bool md_pass_reads_copy(const md_pass *pass, size_t block) {
    return pass->copy && pass->loader->view->blocks.items[block].access == MD_ACCESS_BLOCKS;
}

/* Everything below is called with the mutex held. */

/* The first batch that may not be worked on yet. */
int64_t md_pass_horizon(const md_pass *pass);

md_status md_pass_add_thread(md_pass *pass, const char *name, void *(*run)(void *),
                             md_error *error);

/* The first call of each thread, which locks the mutex. From here on, the thread gives up a read
 * once the pass is stopping. */
void md_pass_enter(md_pass *pass);

/* The last call of each thread, which unlocks the mutex. */
void md_pass_leave(md_pass *pass);

/* Ends the pass with an error that belongs to no batch. NULL means that memory ran out. */
void md_pass_fail(md_pass *pass, const md_error *error);

/* Tells the metrics how things stand. */
void md_pass_report(md_pass *pass);

/* admit.c */

/* The most samples that may be admitted and not yet decoded. */
int64_t md_admit_limit(const md_pass *pass);

bool md_admit_is_possible(const md_pass *pass);

/* Adds a task to the staging queue, and its blocks to the reads to do. Unlocks the mutex for a
 * while. Returns the task if it has samples for the caller to read alone. */
md_task *md_admit_task(md_pass *pass);

/* Gives back a task's room and its holds on blocks. */
void md_admit_retire(md_pass *pass, md_task *task);

/* Needs no mutex. */
void md_task_free(md_task *task);

/* fetch.c */

void *md_fetch_thread(void *argument);

/* Wakes or starts a fetch thread, if there is work for one. */
void md_fetch_wake(md_pass *pass);

/* work.c */

void *md_work_thread(void *argument);

/* Does one task, if one is ready and a core is free, and unlocks the mutex meanwhile. */
bool md_work_once(md_pass *pass, md_filler *filler, size_t worker);

/* Wakes a worker, if there is work for one. */
void md_work_wake(md_pass *pass);

/* Whether idle workers are waiting for reads, rather than for the consumer. */
bool md_work_is_starved(md_pass *pass);

#endif
