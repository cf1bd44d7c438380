/* A running pass as its consumer sees it, and its end. */
#include "loader/pass.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    EARLY_BATCHES = 2
};
#define PATIENCE_WHEN_FREED (250 * MD_MILLISECOND)
#define LONGEST_WAIT (INT64_MAX / 2)

int64_t md_pass_batch_start(const md_pass *pass, int64_t number) {
    const md_pass_options *options = &pass->options;
    if (options->batch_ends)
        return number ? options->batch_ends[number - 1] : options->start;
    return MD_MIN(options->start + number * options->batch_size, md_order_length(options->order));
}

int64_t md_pass_horizon(const md_pass *pass) {
    int64_t depth = pass->is_early ? MD_MIN(pass->depth, EARLY_BATCHES) : pass->depth;
    return MD_MIN(pass->delivered + depth, pass->options.batch_count);
}

void md_pass_report(md_pass *pass) {
    int64_t cores = (int64_t)pass->parallelism;
    int64_t busy = (int64_t)MD_MAX(pass->options.workers, 1) - (int64_t)pass->idle_workers;
    int64_t starved = md_work_is_starved(pass) ? MD_MAX(cores - busy, 0) : 0;
    bool all_read = pass->idle_fetchers == pass->fetchers || pass->staged == pass->admitted;
    md_levels levels = {
        .queues[MD_QUEUE_STAGING] = {pass->staged, md_admit_limit(pass), all_read},
        .queues[MD_QUEUE_BATCH] = {pass->ready, pass->depth,
                                   pass->delivered + pass->ready == md_pass_horizon(pass)},
        .queues[MD_QUEUE_STARVED] = {starved, cores, starved == cores},
        .fetch_threads = (int64_t)pass->fetchers,
        .held_bytes = (int64_t)(pass->own_bytes + (pass->cache ? pass->cache->bytes : 0)),
    };
    md_metrics_set_levels(pass->options.metrics, &levels);
}

static void begin_stopping(md_pass *pass) {
    pass->is_stopping = true;
    pthread_cond_broadcast(&pass->can_fetch);
    pthread_cond_broadcast(&pass->can_work);
    pthread_cond_broadcast(&pass->has_changed);
}

void md_pass_fail(md_pass *pass, const md_error *error) {
    static const md_error no_memory = {.status = MD_ERROR_MEMORY, .message = "out of memory"};
    if (pass->is_stopping)
        return;
    md_batch_fail(pass->failure, 0, error ? error : &no_memory);
    pass->has_failed = true;
    begin_stopping(pass);
}

md_status md_pass_add_thread(md_pass *pass, const char *name, void *(*run)(void *),
                             md_error *error) {
    MD_TRY(md_vector_reserve(&pass->threads, 1, error));
    MD_TRY(md_thread_start(&pass->threads.items[pass->threads.count], name, run, pass, error));
    pass->threads.count++;
    pass->running++;
    md_refcount_add(&pass->refcount);
    return MD_OK;
}

/* Once no thread needs them, lets go of what was read, and leaves the loader what can be reused. */
static void settle(md_pass *pass) {
    bool is_over = pass->is_stopping || pass->finished == pass->options.batch_count;
    if (!is_over || pass->running > 0 || !pass->cache)
        return;
    md_task_free(pass->upcoming);
    while (pass->first_task) {
        md_task *task = pass->first_task;
        pass->first_task = task->next;
        md_admit_retire(pass, task);
        md_task_free(task);
    }
    pass->upcoming = NULL;
    pass->first_read = NULL;
    md_block_cache_tidy(pass->cache);
    md_block_cache_free(atomic_exchange(&pass->loader->cache, pass->cache));
    pass->cache = NULL;
    md_filler_free(&pass->callers_filler);
}

static void drop_batches(md_pass *pass) {
    for (int64_t i = 0; pass->slots && i < pass->depth; i++) {
        md_batch_free(pass->slots[i].batch);
        pass->slots[i].batch = NULL;
    }
}

static void release_pass(md_pass *pass) {
    if (!md_refcount_drop(&pass->refcount))
        return;
    drop_batches(pass);
    md_batch_free(pass->failure);
    md_pool_close(pass->style.lent);
    for (size_t i = 0; pass->options.transforms && i < pass->loader->view->part_count; i++)
        md_transform_release(pass->options.transforms[i]);
    md_metrics_release(pass->options.metrics);
    md_order_release(pass->options.order);
    md_loader_release(pass->loader);
    pthread_cond_destroy(&pass->can_fetch);
    pthread_cond_destroy(&pass->can_work);
    pthread_cond_destroy(&pass->has_changed);
    pthread_mutex_destroy(&pass->mutex);
    free(pass->threads.items);
    md_arena_free(&pass->arena);
    free(pass);
}

static void count_leaving(md_pass *pass) {
    if (--pass->running > 0)
        return;
    settle(pass);
    pthread_cond_broadcast(&pass->has_changed);
}

static bool is_stopping(const void *pass) {
    return ((const md_pass *)pass)->is_stopping;
}

void md_pass_enter(md_pass *pass) {
    static _Thread_local md_stop stop;
    stop = (md_stop){.is_due = is_stopping, .context = pass};
    md_stop_set(&stop);
    pthread_mutex_lock(&pass->mutex);
}

void md_pass_leave(md_pass *pass) {
    md_stop_set(NULL);
    count_leaving(pass);
    pthread_mutex_unlock(&pass->mutex);
    release_pass(pass);
}

/* A fork copies the pass but not its threads, and its mutex may be held for ever. */
static bool is_inherited(const md_pass *pass) {
    return pass->process != getpid();
}

int64_t md_pass_remaining(const md_pass *pass) {
    return pass->options.batch_count - pass->delivered;
}

int64_t md_pass_prefetch(const md_pass *pass) {
    return pass->depth;
}

bool md_pass_is_idle(md_pass *pass) {
    if (is_inherited(pass))
        return true;
    pthread_mutex_lock(&pass->mutex);
    bool is_idle = pass->is_stopping || pass->finished == pass->options.batch_count;
    /* Its threads are on their way out, and the last one hands the cache on. */
    while (is_idle && !pass->is_stopping && pass->running > 0)
        pthread_cond_wait(&pass->has_changed, &pass->mutex);
    pthread_mutex_unlock(&pass->mutex);
    return is_idle;
}

/* With no workers, does a task or waits for one. False once the deadline has passed. */
static bool work_for_caller(md_pass *pass, int64_t deadline) {
    pass->running++;
    bool has_worked = md_work_once(pass, &pass->callers_filler, 0);
    count_leaving(pass);
    if (has_worked)
        return md_clock_now() < deadline;
    pass->idle_workers++;
    md_pass_report(pass);
    bool is_in_time = md_condition_wait_until(&pass->can_work, &pass->mutex, deadline);
    pass->idle_workers--;
    md_pass_report(pass);
    return is_in_time;
}

static md_batch *take_batch(md_pass *pass) {
    md_batch *batch = NULL;
    md_batch_slot *slot = &pass->slots[pass->delivered % pass->depth];
    if (pass->has_failed) {
        batch = pass->failure;
        pass->failure = NULL;
    } else if (!pass->is_stopping && slot->batch && slot->unfilled == 0) {
        batch = slot->batch;
        slot->batch = NULL;
        pass->delivered++;
        pass->ready--;
        md_work_wake(pass);
        md_pass_report(pass);
    }
    return batch;
}

md_batch *md_pass_next(md_pass *pass, int64_t timeout) {
    if (md_pass_remaining(pass) == 0 || is_inherited(pass))
        return NULL;
    int64_t deadline = md_clock_now() + MD_MIN(timeout, LONGEST_WAIT);
    pthread_mutex_lock(&pass->mutex);
    if (pass->is_early) {
        pass->is_early = pass->is_stalled = false;
        md_fetch_wake(pass);
        md_work_wake(pass);
    }
    md_batch *batch = take_batch(pass);
    for (bool is_in_time = true; !batch && is_in_time && !pass->is_stopping;) {
        is_in_time = pass->options.workers
                         ? md_condition_wait_until(&pass->has_changed, &pass->mutex, deadline)
                         : work_for_caller(pass, deadline);
        batch = take_batch(pass);
    }
    pthread_mutex_unlock(&pass->mutex);
    return batch;
}

md_status md_pass_lend(md_pass *pass, void *data, size_t size, md_error *error) {
    return md_pool_lend(pass->style.lent, data, size, error);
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
    pthread_mutex_unlock(&pass->mutex);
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
