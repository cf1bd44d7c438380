/* Fetch threads, whose number grows for as long as workers wait on them. */
#include "base/clock.h"
#include "base/numbers.h"
#include "loader/pass.h"

#include <stdlib.h>
#include <sys/resource.h>

/* For each such time that a read spent blocked while workers starved, one more thread may start. */
#define BLOCKED_TIME_PER_THREAD (2 * MD_MILLISECOND)
/* A task's own reads are made one after another, so slow reads call for short tasks. */
#define LONGEST_TASK_READ (50 * MD_MILLISECOND)

typedef struct stopwatch {
    int64_t start;
    long sleeps;
} stopwatch;

static long count_sleeps(void) {
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
}

static stopwatch start_stopwatch(void) {
    return (stopwatch){md_clock_now(), count_sleeps()};
}

/* The time since the start if the thread slept in it, as it does for a disk or a network. A read
 * that was only preempted gives 0: more threads would not help it. */
static int64_t blocked_time(stopwatch watch) {
    return count_sleeps() > watch.sleeps ? md_clock_now() - watch.start : 0;
}

static void adapt_threads(md_pass *pass, int64_t blocked) {
    if (!md_work_is_starved(pass))
        return;
    size_t more = MD_MIN((size_t)(blocked / BLOCKED_TIME_PER_THREAD), pass->fetch_limit);
    if (more == 0 && pass->fetch_limit < pass->busy_fetchers)
        more = 1; /* reading takes CPU time too */
    pass->fetch_limit = MD_MIN(pass->fetch_limit + more, MD_MOST_FETCHERS);
    pass->loader->fetch_limit = pass->fetch_limit;
}

static void adapt_task_size(md_pass *pass, int64_t blocked, size_t reads) {
    size_t fitting = blocked ? (size_t)(LONGEST_TASK_READ * (int64_t)reads / blocked) : SIZE_MAX;
    pass->task_size = MD_CLAMP(fitting, 1, MD_MIN(pass->task_size * 2, pass->largest_task));
}

static void count_read(md_pass *pass, md_task *task, size_t samples) {
    task->unread -= samples;
    if (task->unread == 0)
        pass->staged += (int64_t)task->count;
}

static void read_rows(md_pass *pass, md_location first, int64_t count, md_rows **rows,
                      md_error **failure) {
    const md_view *view = pass->loader->view;
    md_error error;
    if ((md_pass_reads_copy(pass, first.block)
             ? md_copy_read(view, pass->copy, first, rows, &error)
             : md_dataset_read(view->parts[first.part], first.index, count, rows, &error)) == MD_OK)
        return;
    *failure = malloc(sizeof error);
    if (*failure)
        **failure = error;
}

static void read_samples(md_pass *pass, md_task *task) {
    pthread_mutex_unlock(&pass->mutex);
    stopwatch watch = start_stopwatch();
    int64_t times[MD_LARGEST_TASK], before = watch.start;
    size_t reads = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < task->count && !pass->is_stopping; i++) {
        md_staged *sample = &task->samples[i];
        if (sample->block)
            continue;
        read_rows(pass, sample->location, 1, &sample->rows, &sample->failure);
        bytes += sample->rows ? md_rows_bytes(sample->rows) : 0;
        int64_t after = md_clock_now();
        times[reads++] = after - before;
        before = after;
    }
    int64_t blocked = blocked_time(watch);
    md_metrics_add_reads(pass->options.metrics, times, reads, blocked);

    pthread_mutex_lock(&pass->mutex);
    pass->own_bytes += bytes - task->own_bytes;
    task->own_bytes = bytes;
    adapt_threads(pass, blocked);
    adapt_task_size(pass, blocked, reads);
    count_read(pass, task, reads);
}

static void read_block(md_pass *pass) {
    md_cached_block *block = pass->first_read;
    pass->first_read = block->next_read;
    if (!pass->first_read)
        pass->last_read = &pass->first_read;
    const md_view *view = pass->loader->view;
    md_location first = md_view_locate_place(view, view->block_starts.items[block->number]);
    md_fetch_wake(pass);
    pthread_mutex_unlock(&pass->mutex);

    stopwatch watch = start_stopwatch();
    md_rows *rows = NULL;
    md_error *failure = NULL;
    read_rows(pass, first, view->blocks.items[first.block].rows, &rows, &failure);
    int64_t blocked = blocked_time(watch);
    md_metrics_add_reads(pass->options.metrics, &(int64_t){md_clock_now() - watch.start}, 1,
                         blocked);

    pthread_mutex_lock(&pass->mutex);
    adapt_threads(pass, blocked);
    uint64_t bytes = rows ? md_rows_bytes(rows) : 0;
    pass->cache->bytes += bytes - block->bytes;
    pass->is_stalled = false;
    block->bytes = bytes;
    block->rows = rows;
    block->failure = failure;
    block->is_read = true;
    for (md_staged *sample = block->waiting; sample; sample = sample->next_waiting)
        count_read(pass, sample->task, 1);
    block->waiting = NULL;
}

void md_fetch_wake(md_pass *pass) {
    if (pass->is_stopping || (!pass->first_read && !md_admit_is_possible(pass)))
        return;
    if (pass->idle_fetchers > 0) {
        pthread_cond_signal(&pass->can_fetch);
    } else if (pass->fetchers < pass->fetch_limit) {
        md_error error;
        if (md_pass_add_thread(pass, "md-fetch", md_fetch_thread, &error) == MD_OK)
            pass->fetchers++;
        else if (pass->fetchers == 0)
            md_pass_fail(pass, &error);
        else
            pass->fetch_limit = pass->fetchers;
    }
}

void *md_fetch_thread(void *argument) {
    md_pass *pass = argument;
    md_pass_enter(pass);
    while (!pass->is_stopping &&
           (pass->first_read || pass->next_batch < pass->options.batch_count)) {
        if (pass->first_read) {
            read_block(pass);
        } else if (md_admit_is_possible(pass)) {
            md_task *task = md_admit_task(pass);
            if (task) {
                md_fetch_wake(pass);
                read_samples(pass, task);
            }
        } else {
            pass->idle_fetchers++;
            pthread_cond_wait(&pass->can_fetch, &pass->mutex);
            pass->idle_fetchers--;
            continue;
        }
        md_work_wake(pass);
        md_pass_report(pass);
    }
    pthread_cond_broadcast(&pass->can_fetch);
    md_pass_leave(pass);
    return NULL;
}
