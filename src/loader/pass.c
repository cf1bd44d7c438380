/* A pass's threads, its one mutex, and all of its waiting and waking.
 *
 * Fetch threads admit tasks to the staging queue and read what they need; their number grows for as
 * long as workers wait on them. Workers take the earliest task that is read, and fill its slots.
 * The one that finishes a batch leaves it in the batch queue for md_pass_next. */
#include "base/clock.h"
#include "base/stop.h"
#include "base/thread.h"
#include "field/registry.h"
#include "loader/fetch.h"
#include "loader/metrics.h"
#include "loader/work.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_FETCHERS = 128,
    REFILL_SAMPLES = 8 * MD_LARGEST_TASK,
};
/* For each such time that a read spent blocked while workers starved, one more thread may start. */
#define BLOCKED_TIME_PER_THREAD (2 * MD_MILLISECOND)
#define LONGEST_LOCK_WAIT (20 * MD_MILLISECOND)
#define WARM_UP_TIME (100 * MD_MILLISECOND)
/* A task's own reads are made one after another, so slow reads call for short tasks. */
#define LONGEST_TASK_READ (50 * MD_MILLISECOND)
#define PATIENCE_WHEN_FREED (250 * MD_MILLISECOND)
#define LONGEST_WAIT (INT64_MAX / 2)

typedef struct queued_batch {
    md_batch *batch; /* NULL until a worker begins it */
    int64_t unfilled;
} queued_batch;

typedef struct due_wakings {
    bool worker, fetcher, consumer;
} due_wakings;

struct md_pass {
    md_refcount refcount; /* the caller and each thread */
    pid_t process;
    int64_t began;
    md_pass_config config;
    atomic_bool is_stopping;
    _Atomic int64_t delivered; /* batches; changed under the mutex */

    /* For all that follows. This file's static functions expect it held, unless they take it. */
    pthread_mutex_t mutex;
    pthread_cond_t can_fetch, can_work, has_changed;
    due_wakings due; /* none while the mutex is free */
    md_staging staging;
    bool is_admitting;

    queued_batch *queue; /* batch n is at n % most_depth */
    int64_t ready, finished;
    uint64_t largest_batch; /* so far, in bytes */
    md_batch *failure;      /* made in advance, to report an error that belongs to no batch */
    bool has_failed;
    bool owes_retry; /* it has reported a failed read */

    MD_VECTOR(pthread_t) threads;
    size_t running; /* counts the caller, while it does a worker's job */
    size_t workers_begun, busy_workers, idle_workers;
    size_t fetchers, idle_fetchers;
    md_worker caller;
};

/* ---- How things stand ---- */

static int64_t horizon(const md_pass *pass) {
    return md_staging_horizon(&pass->staging, pass->delivered);
}

static bool is_over(const md_pass *pass) {
    return pass->is_stopping || pass->finished == pass->config.options.batch_count;
}

static bool has_reads(const md_pass *pass) {
    return pass->staging.first_read || pass->staging.first_reread;
}

static bool can_admit(const md_pass *pass) {
    return !pass->is_admitting && md_staging_can_admit(&pass->staging);
}

/* More workers than cores would only push each other's buffers out of the CPU's caches. */
static bool has_free_core(const md_pass *pass) {
    return pass->busy_workers < pass->config.parallelism;
}

static md_task **find_work(md_pass *pass) {
    return has_free_core(pass) ? md_staging_find(&pass->staging, horizon(pass)) : NULL;
}

/* Whether idle workers are waiting for reads, rather than for the consumer. */
static bool is_starved(md_pass *pass) {
    const md_staging *staging = &pass->staging;
    int64_t next = staging->first_task ? staging->first_task->batch : staging->next_batch;
    return pass->idle_workers > 0 && has_free_core(pass) && next < horizon(pass) &&
           !find_work(pass);
}

static void report(md_pass *pass) {
    const md_pass_config *config = &pass->config;
    const md_staging *staging = &pass->staging;
    int64_t cores = (int64_t)config->parallelism;
    int64_t busy = (int64_t)MD_MAX(config->options.workers, 1) - (int64_t)pass->idle_workers;
    int64_t starved = is_starved(pass) ? MD_MAX(cores - busy, 0) : 0;
    bool all_read = pass->idle_fetchers == pass->fetchers || staging->staged == staging->admitted;
    size_t part = starved ? md_staging_awaited_part(staging) : SIZE_MAX;
    md_levels levels = {
        .queues[MD_QUEUE_STAGING] = {staging->staged, md_staging_limit(staging), all_read},
        .queues[MD_QUEUE_BATCH] = {pass->ready, staging->depth,
                                   pass->delivered + pass->ready == horizon(pass)},
        .queues[MD_QUEUE_STARVED] = {starved, cores, starved == cores},
        .is_source_awaited = part != SIZE_MAX,
        .awaited_source = part == SIZE_MAX ? 0 : config->view->part_options[part].source,
        .fetch_threads = (int64_t)pass->fetchers,
        .held_bytes = (int64_t)(staging->own_bytes + (staging->cache ? staging->cache->bytes : 0)),
    };
    md_metrics_set_levels(config->options.metrics, &levels);
}

/* ---- Waking, which is a system call, and so is put off until the mutex is free ---- */

static void unlock(md_pass *pass) {
    due_wakings due = pass->due;
    pass->due = (due_wakings){0};
    pthread_mutex_unlock(&pass->mutex);
    if (due.worker)
        pthread_cond_signal(&pass->can_work);
    if (due.fetcher)
        pthread_cond_signal(&pass->can_fetch);
    if (due.consumer)
        pthread_cond_broadcast(&pass->has_changed);
}

/* False once the deadline has passed. If it has others to wake, it does that instead. */
static bool wait_until(md_pass *pass, pthread_cond_t *condition, int64_t deadline) {
    if (pass->due.worker || pass->due.fetcher || pass->due.consumer) {
        unlock(pass);
        pthread_mutex_lock(&pass->mutex);
        return true;
    }
    return deadline == INT64_MAX ? pthread_cond_wait(condition, &pass->mutex) == 0
                                 : md_condition_wait_until(condition, &pass->mutex, deadline);
}

/* ---- Starting and ending threads ---- */

static void begin_stopping(md_pass *pass) {
    pass->is_stopping = true;
    pthread_cond_broadcast(&pass->can_fetch);
    pthread_cond_broadcast(&pass->can_work);
    pthread_cond_broadcast(&pass->has_changed);
}

/* Ends the pass with an error that belongs to no batch. */
static void fail(md_pass *pass, const md_error *error) {
    if (pass->is_stopping)
        return;
    md_batch_fail(pass->failure, 0, error);
    pass->has_failed = true;
    begin_stopping(pass);
}

static md_status add_thread(md_pass *pass, const char *name, void *(*run)(void *),
                            md_error *error) {
    MD_TRY(md_vector_reserve(&pass->threads, 1, error));
    MD_TRY(md_thread_start(&pass->threads.items[pass->threads.count], name, run, pass, error));
    pass->threads.count++;
    pass->running++;
    md_refcount_add(&pass->refcount);
    return MD_OK;
}

/* Once no thread needs them, lets go of what was read. */
static void settle(md_pass *pass) {
    if (!is_over(pass) || pass->running > 0)
        return;
    md_staging_finish(&pass->staging);
    md_worker_context_free(&pass->caller.context);
}

static void count_leaving(md_pass *pass) {
    if (--pass->running > 0)
        return;
    settle(pass);
    pthread_cond_broadcast(&pass->has_changed);
}

static void drop_batches(md_pass *pass) {
    for (int64_t i = 0; pass->queue && i < pass->config.most_depth; i++) {
        md_batch_free(pass->queue[i].batch);
        pass->queue[i].batch = NULL;
    }
}

/* Without the mutex. */
static void release_pass(md_pass *pass) {
    if (!md_refcount_drop(&pass->refcount))
        return;
    bool is_remote = pass->config.is_remote;
    drop_batches(pass);
    md_batch_free(pass->failure);
    md_pass_config_free(&pass->config);
    if (is_remote) /* its reads were spread over many threads */
        md_trim_heaps();
    pthread_cond_destroy(&pass->can_fetch);
    pthread_cond_destroy(&pass->can_work);
    pthread_cond_destroy(&pass->has_changed);
    pthread_mutex_destroy(&pass->mutex);
    free(pass->threads.items);
    free(pass->queue);
    free(pass);
}

static bool is_stopping(const void *pass) {
    return ((const md_pass *)pass)->is_stopping;
}

/* Takes the mutex. From here on, the thread gives up a read once the pass is stopping. */
static void enter(md_pass *pass) {
    static _Thread_local md_stop stop;
    stop = (md_stop){.is_due = is_stopping, .context = pass};
    md_stop_set(&stop);
    pthread_mutex_lock(&pass->mutex);
}

static void leave(md_pass *pass) {
    md_stop_set(NULL);
    count_leaving(pass);
    unlock(pass);
    release_pass(pass);
}

static void wake_worker(md_pass *pass) {
    if (pass->idle_workers > 0 && find_work(pass))
        pass->due.worker = true;
    if (md_staging_failure(&pass->staging, pass->delivered))
        *(pass->config.options.workers ? &pass->due.consumer : &pass->due.worker) = true;
}

static void *run_fetcher(void *argument);

/* Wakes or starts one, if there is work for it. */
static void wake_fetcher(md_pass *pass) {
    if (pass->is_stopping || (!has_reads(pass) && !can_admit(pass)))
        return;
    if (pass->idle_fetchers > 0) {
        pass->due.fetcher = true;
    } else if (pass->fetchers < pass->staging.fetch_limit) {
        md_error error;
        if (add_thread(pass, "md-fetch", run_fetcher, &error) == MD_OK)
            pass->fetchers++;
        else if (pass->fetchers == 0)
            fail(pass, &error);
        else
            pass->staging.fetch_limit = pass->fetchers;
    }
}

/* ---- Fetch threads, which let go of the mutex to draw, read and free ---- */

/* A read of a cached file sleeps too, on the lock of the address space, while other threads fault
 * in new memory. More threads would only make that worse. */
static bool is_storage_slow(const md_pass *pass, int64_t blocked) {
    bool holds_up = pass->staging.staged == 0 || blocked > LONGEST_LOCK_WAIT;
    return pass->config.is_remote || (holds_up && md_clock_now() > pass->began + WARM_UP_TIME);
}

static void adapt_fetchers(md_pass *pass, int64_t blocked) {
    if (!is_starved(pass))
        return;
    size_t limit = pass->staging.fetch_limit;
    size_t more = MD_MIN((size_t)(blocked / BLOCKED_TIME_PER_THREAD), limit);
    if (!is_storage_slow(pass, blocked))
        more = 0;
    if (more == 0 && limit < pass->config.busy_fetchers)
        more = 1; /* reading takes CPU time too */
    pass->config.loader->fetch_limit = pass->staging.fetch_limit =
        MD_MIN(limit + more, MOST_FETCHERS);
}

static void read_block(md_pass *pass) {
    md_cached_block *block = md_staging_take_read(&pass->staging);
    wake_fetcher(pass);
    unlock(pass);
    md_read_result result;
    md_fetch_stats stats = md_fetch_block(&pass->config, block, &result);
    pthread_mutex_lock(&pass->mutex);
    adapt_fetchers(pass, stats.blocked);
    md_staging_block_read(&pass->staging, block, result);
}

static void read_samples(md_pass *pass, md_task *task) {
    md_staging *staging = &pass->staging;
    wake_fetcher(pass);
    unlock(pass);
    md_fetch_stats stats = md_fetch_samples(&pass->config, task, &pass->is_stopping);
    pthread_mutex_lock(&pass->mutex);
    adapt_fetchers(pass, stats.blocked);
    size_t fitting = stats.blocked
                         ? (size_t)(LONGEST_TASK_READ * (int64_t)stats.reads / stats.blocked)
                         : SIZE_MAX;
    staging->task_size =
        MD_CLAMP(fitting, 1, MD_MIN(staging->task_size * 2, staging->largest_task));
    md_staging_samples_read(staging, task, stats.reads, stats.bytes);
}

static void admit(md_pass *pass) {
    md_staging *staging = &pass->staging;
    pass->is_admitting = true;
    md_task *drawn = NULL, *task;
    if (!staging->upcoming) {
        int64_t batch = staging->next_batch, position = staging->next_position;
        size_t size = staging->task_size;
        unlock(pass);
        drawn = md_task_draw(&pass->config, batch, position, size);
        pthread_mutex_lock(&pass->mutex);
    }
    md_cached_block *dropped = NULL;
    md_error error;
    if (md_staging_admit(staging, drawn, &task, &dropped, &error) != MD_OK)
        fail(pass, &error);
    bool reads_alone = task && task->alone; /* any other may be gone once the mutex is let go */
    if (dropped) {
        wake_worker(pass);
        unlock(pass);
        md_blocks_free(dropped);
        pthread_mutex_lock(&pass->mutex);
    }
    pass->is_admitting = false;
    if (reads_alone)
        read_samples(pass, task);
}

static void *run_fetcher(void *argument) {
    md_pass *pass = argument;
    md_staging *staging = &pass->staging;
    enter(pass);
    while (!pass->is_stopping && (has_reads(pass) || staging->failures ||
                                  staging->next_batch < pass->config.options.batch_count)) {
        md_task *failed = staging->first_reread;
        if (failed) {
            staging->first_reread = failed->next_read;
            read_samples(pass, failed);
        } else if (staging->first_read) {
            read_block(pass);
        } else if (can_admit(pass)) {
            admit(pass);
        } else {
            pass->idle_fetchers++;
            wait_until(pass, &pass->can_fetch, INT64_MAX);
            pass->idle_fetchers--;
            continue;
        }
        wake_worker(pass);
        report(pass);
    }
    pthread_cond_broadcast(&pass->can_fetch);
    leave(pass);
    return NULL;
}

/* ---- Workers ---- */

/* Takes the mutex. */
static md_rows *find_block(md_pass *pass, size_t number) {
    pthread_mutex_lock(&pass->mutex);
    const md_cached_block *block = md_block_cache_find(pass->staging.cache, number);
    md_rows *rows = block && block->read.rows ? md_rows_retain(block->read.rows) : NULL;
    unlock(pass);
    return rows;
}

static void fit_depth(md_pass *pass, const md_batch *finished) {
    const md_pass_config *config = &pass->config;
    uint64_t bytes = config->most_depth > config->depth ? md_batch_bytes(finished) : 0;
    if (bytes <= pass->largest_batch)
        return;
    pass->largest_batch = bytes;
    md_staging_set_depth(&pass->staging, md_pass_depth_for(config, bytes));
}

static void finish_task(md_pass *pass, md_task *task, queued_batch *queued) {
    queued->unfilled -= pass->is_stopping ? 0 : (int64_t)task->count;
    md_staging_retire(&pass->staging, task);
    if (queued->unfilled == 0) {
        md_batch_seal(queued->batch);
        fit_depth(pass, queued->batch);
        pass->ready++;
        pass->due.consumer = true;
        if (++pass->finished == pass->config.options.batch_count)
            pthread_cond_broadcast(&pass->can_work);
    }
    /* Waking a thread for every task would cost more than reading a small one. */
    int64_t limit = md_staging_limit(&pass->staging);
    if (limit - pass->staging.admitted >= MD_MIN(limit / 2, REFILL_SAMPLES))
        wake_fetcher(pass);
    report(pass);
}

/* Does one task, if one is ready and a core is free, and lets go of the mutex meanwhile. */
static bool work_once(md_pass *pass, md_worker *worker) {
    const md_pass_config *config = &pass->config;
    md_task **link = find_work(pass);
    if (!link)
        return false;
    int64_t number = (*link)->batch;
    queued_batch *queued = &pass->queue[number % config->most_depth];
    if (!queued->batch) {
        queued->unfilled =
            md_pass_batch_start(config, number + 1) - md_pass_batch_start(config, number);
        queued->batch = md_batch_new(&config->spec, queued->unfilled);
    }
    md_batch *batch = queued->batch;
    if (!batch) {
        fail(pass, &(md_error){MD_ERROR_MEMORY, .message = "out of memory"});
        return true;
    }
    md_task *task = md_staging_take(&pass->staging, link);
    pass->busy_workers++;
    wake_worker(pass);
    unlock(pass);
    md_worker_fill(worker, task, batch);
    pthread_mutex_lock(&pass->mutex);
    pass->busy_workers--;
    finish_task(pass, task, queued);
    return true;
}

/* False once the deadline has passed. */
static bool wait_for_work(md_pass *pass, int64_t deadline) {
    pass->idle_workers++;
    report(pass);
    bool is_in_time = wait_until(pass, &pass->can_work, deadline);
    pass->idle_workers--;
    report(pass);
    return is_in_time;
}

static md_worker new_worker(md_pass *pass, size_t number) {
    return (md_worker){&pass->config, &pass->is_stopping, number, find_block, .pass = pass};
}

static void *run_worker(void *argument) {
    md_pass *pass = argument;
    enter(pass);
    md_worker worker = new_worker(pass, pass->workers_begun++);
    while (!is_over(pass))
        if (!work_once(pass, &worker))
            wait_for_work(pass, INT64_MAX);
    leave(pass);
    md_worker_context_free(&worker.context);
    return NULL;
}

/* ---- The consumer ---- */

/* Takes the mutex. */
static md_status start(md_pass *pass, md_error *error) {
    MD_TRY(md_staging_init(&pass->staging, &pass->config, error));
    pass->queue = calloc((size_t)pass->config.most_depth, sizeof *pass->queue);
    pass->failure = md_batch_new(&pass->config.spec, 0);
    if (!pass->queue || !pass->failure)
        return md_fail_memory(error);
    md_status status = MD_OK;
    pthread_mutex_lock(&pass->mutex);
    wake_fetcher(pass);
    for (size_t i = 0; i < pass->config.options.workers && status == MD_OK; i++)
        status = add_thread(pass, "md-worker", run_worker, error);
    report(pass);
    unlock(pass);
    return status;
}

md_status md_pass_start(md_loader *loader, const md_pass_options *options, md_pass **pass,
                        md_error *error) {
    md_pass *made = calloc(1, sizeof *made);
    if (!made)
        return md_fail_memory(error);
    atomic_init(&made->refcount, 1);
    made->process = getpid();
    made->began = md_clock_now();
    made->caller = new_worker(made, 0);
    pthread_mutex_init(&made->mutex, NULL);
    md_condition_init(&made->can_fetch);
    md_condition_init(&made->can_work);
    md_condition_init(&made->has_changed);
    md_status status = md_pass_config_init(&made->config, loader, options, error);
    if (status == MD_OK)
        status = start(made, error);
    if (status == MD_OK)
        *pass = made;
    else
        md_pass_free(made);
    return status;
}

/* A fork copies the pass but not its threads, and its mutex may be held for ever. */
static bool is_inherited(const md_pass *pass) {
    return pass->process != getpid();
}

int64_t md_pass_remaining(const md_pass *pass) {
    return pass->config.options.batch_count - pass->delivered;
}

int64_t md_pass_prefetch(const md_pass *pass) {
    return pass->staging.depth;
}

bool md_pass_is_idle(md_pass *pass) {
    if (is_inherited(pass))
        return true;
    pthread_mutex_lock(&pass->mutex);
    bool is_idle = is_over(pass);
    /* Its threads are on their way out, and the last one hands the cache on. */
    while (is_idle && !pass->is_stopping && pass->running > 0)
        pthread_cond_wait(&pass->has_changed, &pass->mutex);
    unlock(pass);
    return is_idle;
}

/* With no workers, does a task or waits for one. False once the deadline has passed. */
static bool work_for_caller(md_pass *pass, int64_t deadline) {
    pass->running++;
    bool has_worked = work_once(pass, &pass->caller);
    count_leaving(pass);
    return has_worked ? md_clock_now() < deadline : wait_for_work(pass, deadline);
}

/* Or NULL. */
static md_batch *report_failed_read(md_pass *pass) {
    const md_error *failure = md_staging_failure(&pass->staging, pass->delivered);
    md_batch *batch = failure ? md_batch_new(&pass->config.spec, 0) : NULL;
    if (batch)
        md_batch_fail(batch, 0, failure);
    pass->owes_retry = batch;
    return batch;
}

static md_batch *take_batch(md_pass *pass) {
    md_batch *batch = NULL;
    queued_batch *queued = &pass->queue[pass->delivered % pass->config.most_depth];
    if (pass->has_failed) {
        batch = pass->failure;
        pass->failure = NULL;
    } else if (!pass->is_stopping && queued->batch && queued->unfilled == 0) {
        batch = queued->batch;
        queued->batch = NULL;
        pass->delivered++;
        pass->ready--;
        wake_worker(pass);
        report(pass);
    } else if (!pass->is_stopping) {
        batch = report_failed_read(pass);
    }
    return batch;
}

md_batch *md_pass_next(md_pass *pass, int64_t timeout) {
    if (md_pass_remaining(pass) == 0 || is_inherited(pass))
        return NULL;
    int64_t deadline = md_clock_now() + MD_MIN(timeout, LONGEST_WAIT);
    pthread_mutex_lock(&pass->mutex);
    if (pass->staging.is_speculative) {
        md_staging_confirm(&pass->staging);
        wake_fetcher(pass);
        wake_worker(pass);
    }
    if (pass->owes_retry) {
        pass->owes_retry = false;
        md_staging_retry(&pass->staging);
        wake_fetcher(pass);
    }
    md_batch *batch = take_batch(pass);
    for (bool is_in_time = true; !batch && is_in_time && !pass->is_stopping;) {
        is_in_time = pass->config.options.workers ? wait_until(pass, &pass->has_changed, deadline)
                                                  : work_for_caller(pass, deadline);
        batch = take_batch(pass);
    }
    unlock(pass);
    return batch;
}

md_status md_pass_lend(md_pass *pass, void *data, size_t size, md_error *error) {
    return md_pool_lend(pass->config.spec.lent, data, size, error);
}

bool md_pass_stop(md_pass *pass, int64_t timeout) {
    if (is_inherited(pass))
        return true;
    int64_t deadline = md_clock_now() + MD_MIN(timeout, LONGEST_WAIT);
    pthread_mutex_lock(&pass->mutex);
    begin_stopping(pass);
    while (pass->running > 0 && md_condition_wait_until(&pass->has_changed, &pass->mutex, deadline))
        continue;
    bool has_ended = pass->running == 0;
    if (has_ended) {
        settle(pass);
        drop_batches(pass);
    }
    size_t threads = pass->threads.count;
    pass->threads.count = 0;
    unlock(pass);
    for (size_t i = 0; i < threads; i++) {
        if (has_ended)
            pthread_join(pass->threads.items[i], NULL);
        else
            pthread_detach(pass->threads.items[i]);
    }
    return has_ended;
}

void md_pass_free(md_pass *pass) {
    if (!pass || is_inherited(pass))
        return;
    md_pass_stop(pass, pass->is_stopping ? 0 : PATIENCE_WHEN_FREED);
    release_pass(pass);
}
