#include "base/thread.h"

#include "base/clock.h"

#include <signal.h>
#include <string.h>

enum {
    LOCK_COUNT = 31,
    CACHE_LINE = 64
};

static struct { _Alignas(CACHE_LINE) pthread_mutex_t mutex; } locks[LOCK_COUNT];

md_status md_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                          md_error *error) {
    /* A new thread inherits the mask. Faults stay open, for crash reporters. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int code = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code != 0) {
        char text[128];
        return md_fail(error, MD_ERROR_MEMORY, "cannot start a thread: %s",
                       strerror_r(code, text, sizeof text));
    }
    pthread_setname_np(*thread, name);
    return MD_OK;
}

void md_condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool md_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline) {
    struct timespec until = {.tv_sec = deadline / MD_SECOND, .tv_nsec = deadline % MD_SECOND};
    return pthread_cond_timedwait(condition, mutex, &until) == 0;
}

static void lock_all(void) {
    for (int i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_lock(&locks[i].mutex);
}

static void unlock_all(void) {
    for (int i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_unlock(&locks[i].mutex);
}

__attribute__((constructor)) static void prepare_locks(void) {
    for (int i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_init(&locks[i].mutex, NULL);
    pthread_atfork(lock_all, unlock_all, unlock_all);
}

void md_lock(const void *object) {
    pthread_mutex_lock(&locks[(uintptr_t)object % LOCK_COUNT].mutex);
}

void md_unlock(const void *object) {
    pthread_mutex_unlock(&locks[(uintptr_t)object % LOCK_COUNT].mutex);
}
