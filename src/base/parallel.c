#include "base/parallel.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/thread.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64
};
#define REPORT_INTERVAL (100 * MD_MILLISECOND)

typedef struct job_team {
    md_job_fn *job;
    void *context;
    md_watch *watch;
    pthread_mutex_t mutex;
    pthread_cond_t left;
    size_t next, end; /* `end` falls to the index of the first failure */
    size_t finished_threads;
    md_status status;
    md_error *error;
} job_team;

void md_watch_expect(md_watch *watch, const char *activity, uint64_t amount) {
    if (!watch)
        return;
    watch->activity = activity;
    watch->total += amount;
}

md_status md_watch_advance(md_watch *watch, uint64_t amount, md_error *error) {
    if (!watch)
        return MD_OK;
    watch->done += amount;
    return watch->cancelled ? md_fail(error, MD_ERROR_CANCELLED, "cancelled") : MD_OK;
}

void md_watch_notice(md_watch *watch, const char *format, ...) {
    if (!watch || !watch->notice)
        return;
    char *text, *none = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size >= 0 && !atomic_compare_exchange_strong(&watch->pending_notice, &none, text))
        free(text);
}

static void show_notice(md_watch *watch) {
    char *text = atomic_exchange(&watch->pending_notice, NULL);
    if (text)
        watch->notice(watch->context, text);
    free(text);
}

static void *run_jobs(void *argument) {
    job_team *team = argument;
    md_error error;
    pthread_mutex_lock(&team->mutex);
    while (team->next < team->end) {
        size_t index = team->next++;
        pthread_mutex_unlock(&team->mutex);
        md_status status = md_watch_advance(team->watch, 0, &error);
        if (status == MD_OK)
            status = team->job(team->context, index, &error);
        pthread_mutex_lock(&team->mutex);
        if (status != MD_OK && index < team->end) {
            team->end = index;
            team->status = status;
            *team->error = error;
        }
    }
    team->finished_threads++;
    pthread_cond_signal(&team->left);
    pthread_mutex_unlock(&team->mutex);
    return NULL;
}

static void watch_threads(job_team *team, size_t threads) {
    md_watch *watch = team->watch;
    int64_t next_report = md_clock_now() + REPORT_INTERVAL;
    pthread_mutex_lock(&team->mutex);
    while (team->finished_threads < threads) {
        if (md_condition_wait_until(&team->left, &team->mutex, next_report))
            continue;
        pthread_mutex_unlock(&team->mutex);
        show_notice(watch);
        const char *activity = watch->activity;
        if (watch->progress && !watch->cancelled &&
            !watch->progress(watch->context, activity ? activity : "reading", watch->done,
                             watch->total))
            watch->cancelled = true;
        next_report = md_clock_now() + REPORT_INTERVAL;
        pthread_mutex_lock(&team->mutex);
    }
    pthread_mutex_unlock(&team->mutex);
}

md_status md_parallel_run(md_job_fn *job, void *context, size_t count, size_t threads,
                          md_watch *watch, md_error *error) {
    job_team team = {.job = job, .context = context, .watch = watch, .end = count, .error = error};
    pthread_mutex_init(&team.mutex, NULL);
    md_condition_init(&team.left);

    pthread_t handles[MAX_THREADS];
    size_t wanted = MD_MIN(MD_MIN(threads, count), MAX_THREADS), started = 0;
    md_error ignored; /* fewer threads do the same work */
    while (started + !watch < wanted &&
           md_thread_start(&handles[started], "md-scan", run_jobs, &team, &ignored) == MD_OK)
        started++;
    if (watch && started)
        watch_threads(&team, started);
    else
        run_jobs(&team);
    for (size_t i = 0; i < started; i++)
        pthread_join(handles[i], NULL);
    if (watch)
        show_notice(watch);

    pthread_cond_destroy(&team.left);
    pthread_mutex_destroy(&team.mutex);
    return team.status != MD_OK ? team.status : md_watch_advance(watch, 0, error);
}
