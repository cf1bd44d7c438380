/* Threads, waiting, and locks that survive a fork. */
#ifndef MD_BASE_THREAD_H
#define MD_BASE_THREAD_H

#include "base/error.h"

#include <pthread.h>

/* Starts a thread that gets no asynchronous signals. `name`, of at most 15 bytes, shows in top. */
md_status md_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                          md_error *error);

/* Prepares a condition for md_condition_wait_until. */
void md_condition_init(pthread_cond_t *condition);

/* Waits for a signal or for md_clock_now() to reach `deadline`; false in the second case. */
bool md_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);

/* Guards an object that the child of a fork may use: no thread holds such a lock across a fork.
 * Objects share these locks, so hold one at a time, briefly, and never over I/O or a callback. */
void md_lock(const void *object);
void md_unlock(const void *object);

#endif
