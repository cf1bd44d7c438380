/* Long work on several threads, watched by the one that asked for it. */
#ifndef MD_BASE_PARALLEL_H
#define MD_BASE_PARALLEL_H

#include "base/error.h"

#include <stdatomic.h>

/* What working threads tell the watching one. The caller sets the callbacks, which may be NULL,
 * and zeroes the rest. */
typedef struct md_watch {
    md_progress_fn *progress;
    md_notice_fn *notice;
    void *context;
    _Atomic(const char *) activity; /* a string literal */
    _Atomic uint64_t done, total;
    atomic_bool cancelled;
    _Atomic(char *) pending_notice;
} md_watch;

/* Any thread may call these three, and `watch` may be NULL. */

/* Adds `amount` to the work that `activity` has ahead of it. */
void md_watch_expect(md_watch *watch, const char *activity, uint64_t amount);

/* Counts finished work. Fails once the work is cancelled, so call it often. */
md_status md_watch_advance(md_watch *watch, uint64_t amount, md_error *error);

/* Leaves a notice for the user. One that comes while another waits to be shown is dropped. */
void md_watch_notice(md_watch *watch, const char *format, ...) MD_PRINTF(2);

typedef md_status md_job_fn(void *context, size_t index, md_error *error);

/* Runs job(context, 0) to job(context, count - 1) on up to `threads` threads, and returns the
 * failure with the lowest index, after which no more are begun. If `watch` is not NULL, the calling
 * thread runs no job and makes its callbacks; so a job that nests another call passes NULL.
 * A job's md_stop is due once its result is not wanted, or the caller's own is. */
md_status md_parallel_run(md_job_fn *job, void *context, size_t count, size_t threads,
                          md_watch *watch, md_error *error);

#endif
