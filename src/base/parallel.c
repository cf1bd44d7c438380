#include "base/parallel.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/stop.h"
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
    const md_stop *callers_stop;
    atomic_bool is_cancelled;
    pthread_mutex_t mutex;
    pthread_cond_t left;
    size_t next;
    atomic_size_t end; /* falls to the index of the first failure */
    size_t finished_threads;
    md_status status;
    md_error *error;
} job_team;

typedef struct running_job {
    const job_team *team;
    size_t index;
} running_job;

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

static bool is_unwanted(const void *context) {
    const running_job *job = context;
    const job_team *team = job->team;
    return job->index > team->end || team->is_cancelled || (team->watch && team->watch->cancelled);
}

static md_status run_job(job_team *team, size_t index, md_error *error) {
    MD_TRY(md_watch_advance(team->watch, 0, error));
    const md_stop *before = md_stop_get();
    running_job job = {team, index};
    md_stop stop = {.is_due = is_unwanted, .context = &job, .outer = team->callers_stop};
    md_stop_set(&stop);
    md_status status = team->job(team->context, index, error);
    md_stop_set(before);
    return status;
}

static void *run_jobs(void *argument) {
    job_team *team = argument;
    md_error error;
    pthread_mutex_lock(&team->mutex);
    while (team->next < team->end) {
        size_t index = team->next++;
        pthread_mutex_unlock(&team->mutex);
        md_status status = run_job(team, index, &error);
        pthread_mutex_lock(&team->mutex);
        if (status != MD_OK && index < team->end) {
            team->end = index;
            if (status == MD_ERROR_CANCELLED)
                team->is_cancelled = true;
            team->status = status;
            *team->error = error;
        }
    }
    team->finished_threads++;
    pthread_cond_signal(&team->left);
    pthread_mutex_unlock(&team->mutex);
    return NULL;
}

static void report(md_watch *watch) {
    show_notice(watch);
    const char *activity = watch->activity;
    if (watch->progress && !watch->cancelled &&
        !watch->progress(watch->context, activity ? activity : "reading", watch->done,
                         watch->total))
        watch->cancelled = true;
}

static void watch_threads(job_team *team, size_t threads) {
    int64_t next_report = md_clock_now() + REPORT_INTERVAL;
    md_error ignored;
    pthread_mutex_lock(&team->mutex);
    while (team->finished_threads < threads) {
        if (md_condition_wait_until(&team->left, &team->mutex, next_report))
            continue;
        pthread_mutex_unlock(&team->mutex);
        if (team->watch)
            report(team->watch);
        else if (md_stop_check(&ignored) != MD_OK)
            team->is_cancelled = true;
        next_report = md_clock_now() + REPORT_INTERVAL;
        pthread_mutex_lock(&team->mutex);
    }
    pthread_mutex_unlock(&team->mutex);
}

md_status md_parallel_run(md_job_fn *job, void *context, size_t count, size_t threads,
                          md_watch *watch, md_error *error) {
    job_team team = {job, context, watch, md_stop_get(), .end = count, .error = error};
    pthread_mutex_init(&team.mutex, NULL);
    md_condition_init(&team.left);

    pthread_t handles[MAX_THREADS];
    size_t wanted = MD_MIN(MD_MIN(threads, count), MAX_THREADS), started = 0;
    md_error ignored; /* fewer threads do the same work */
    while (started + !watch < wanted &&
           md_thread_start(&handles[started], "md-scan", run_jobs, &team, &ignored) == MD_OK)
        started++;
    bool takes_part = !watch || !started;
    if (takes_part)
        run_jobs(&team);
    watch_threads(&team, started + takes_part);
    for (size_t i = 0; i < started; i++)
        pthread_join(handles[i], NULL);
    if (watch)
        show_notice(watch);

    pthread_cond_destroy(&team.left);
    pthread_mutex_destroy(&team.mutex);
    if (team.is_cancelled && team.status == MD_OK)
        return md_fail(error, MD_ERROR_CANCELLED, "cancelled");
    return team.status != MD_OK ? team.status : md_watch_advance(watch, 0, error);
}
