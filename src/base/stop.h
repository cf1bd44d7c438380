/* Giving up a wait. Whoever starts a thread says when its work is no longer wanted; code that may
 * wait for long, however deep below, asks. */
#ifndef MD_BASE_STOP_H
#define MD_BASE_STOP_H

#include "base/clock.h"
#include "base/error.h"

/* The longest that a wait should go without asking. */
#define MD_STOP_INTERVAL (50 * MD_MILLISECOND)

typedef struct md_stop {
    bool (*is_due)(const void *context); /* called on any thread that works under it */
    const void *context;
    const struct md_stop *outer; /* or NULL; it counts too */
} md_stop;

/* The calling thread's, or NULL. It must stay in place until another is set. */
const md_stop *md_stop_get(void);
void md_stop_set(const md_stop *stop);

/* MD_ERROR_CANCELLED if this thread's stop is due, or the program's md_interrupt_fn says so. That
 * is a callback, so hold no lock. */
md_status md_stop_check(md_error *error);

/* Sleeps until md_clock_now() reaches `deadline`, unless md_stop_check fails first. */
md_status md_stop_sleep_until(int64_t deadline, md_error *error);

#endif
