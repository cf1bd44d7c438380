/* Preloaded by many_cores.py. It times how long each mutex is held, and claims MANY_CORES cores, so
 * that a loader divides its work as it would on such a machine. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MANY_CORES = 64,
    SLOTS = 65521,
    PREEMPTED = 20000, /* nanoseconds: a longer hold is taken to have lost its core */
};

/* Its mutex guards it. Of all the process's mutexes, few share one. */
static struct usage { int64_t since, held, count; } usages[SLOTS];

/* For ctypes: the nanoseconds and the holds of the mutex held longest since the last call. */
void take_busiest(int64_t figures[2]);

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int begin_hold(const pthread_mutex_t *mutex, int code) {
    usages[(uintptr_t)mutex % SLOTS].since = now();
    return code;
}

static void end_hold(const pthread_mutex_t *mutex) {
    struct usage *usage = &usages[(uintptr_t)mutex % SLOTS];
    int64_t held = now() - usage->since;
    usage->held += held < PREEMPTED ? held : usage->held / (usage->count + 1);
    usage->count++;
}

/* The C library's own function of that name. */
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *real;                                                             \
        real ? real : (real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                        \
    })

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    return begin_hold(mutex, REAL(pthread_mutex_lock)(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    end_hold(mutex);
    return REAL(pthread_mutex_unlock)(mutex);
}

int pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex) {
    end_hold(mutex);
    return begin_hold(mutex, REAL(pthread_cond_wait)(cond, mutex));
}

int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                           const struct timespec *abstime) {
    end_hold(mutex);
    return begin_hold(mutex, REAL(pthread_cond_timedwait)(cond, mutex, abstime));
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpuset) {
    (void)pid;
    memset(cpuset, 0, size);
    for (int i = 0; i < MANY_CORES; i++)
        CPU_SET_S(i, size, cpuset);
    return 0;
}

void take_busiest(int64_t figures[2]) {
    const struct usage *busiest = usages;
    for (int i = 0; i < SLOTS; i++)
        busiest = usages[i].held > busiest->held ? &usages[i] : busiest;
    figures[0] = busiest->held;
    figures[1] = busiest->count;
    memset(usages, 0, sizeof usages);
}
