#include "loader/metrics.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "base/vector.h"
#include "loader/trace.h"
#include "storage/storage.h"

#include <stdlib.h>
#include <string.h>

/* Durations are counted in buckets, eight to each doubling. */
enum {
    STEP_BITS = 3,
    STEPS = 1 << STEP_BITS,
    BUCKETS = 62 * STEPS
};

/* Asking for a thread's CPU time is a system call, so it is done once for this much work. */
#define WORK_BETWEEN_CPU_READS MD_MILLISECOND

typedef struct histogram {
    int64_t count, total;
    int64_t buckets[BUCKETS];
} histogram;

typedef struct queue_history {
    int64_t peak, time_full, time_empty;
    double area; /* size times time */
} queue_history;

/* Everything after `refcount` is under md_lock. */
struct md_metrics {
    md_refcount refcount;
    int64_t started, stopped; /* 0 until they happen */
    histogram stages[MD_STAGE_COUNT];
    md_levels levels;
    int64_t levels_since;
    queue_history queues[MD_QUEUE_COUNT];
    md_traffic traffic;
    int64_t counters[MD_COUNTER_COUNT];
    int64_t fetch_threads, peak_bytes;
    int64_t blocked, fetch_cpu, work_cpu, python_cpu;
    bool has_callers_batches;
    md_trace trace;
    MD_VECTOR(int64_t) source_waits;
    size_t worker_count;
    md_worker_stats workers[];
};

md_status md_metrics_new(size_t workers, md_metrics **metrics, md_error *error) {
    workers = MD_MAX(workers, 1);
    *metrics = workers < UINT32_MAX
                   ? calloc(1, sizeof **metrics + workers * sizeof(md_worker_stats))
                   : NULL;
    if (!*metrics)
        return md_fail_memory(error);
    atomic_init(&(*metrics)->refcount, 1);
    (*metrics)->worker_count = workers;
    return MD_OK;
}

md_metrics *md_metrics_retain(md_metrics *metrics) {
    md_refcount_add(&metrics->refcount);
    return metrics;
}

void md_metrics_release(md_metrics *metrics) {
    if (!metrics || !md_refcount_drop(&metrics->refcount))
        return;
    md_trace_close(&metrics->trace);
    free(metrics->source_waits.items);
    free(metrics);
}

md_status md_metrics_expect_sources(md_metrics *metrics, size_t count, md_error *error) {
    md_status status = MD_OK;
    md_lock(metrics);
    while (status == MD_OK && metrics->source_waits.count < count)
        status = md_vector_push(&metrics->source_waits, 0, error);
    md_unlock(metrics);
    return status;
}

int64_t md_metrics_source_wait(const md_metrics *metrics, size_t source) {
    md_lock(metrics);
    int64_t wait = source < metrics->source_waits.count ? metrics->source_waits.items[source] : 0;
    md_unlock(metrics);
    return wait;
}

static size_t bucket_of(int64_t duration) {
    if (duration < STEPS)
        return (size_t)MD_MAX(duration, 0);
    int shift = 63 - __builtin_clzll((uint64_t)duration) - STEP_BITS;
    return (size_t)(shift * STEPS) + (size_t)(duration >> shift);
}

static int64_t middle_of(size_t bucket) {
    if (bucket < 2 * STEPS)
        return (int64_t)bucket;
    size_t shift = bucket / STEPS - 1;
    return (int64_t)((2 * (STEPS + bucket % STEPS) + 1) << (shift - 1));
}

static int64_t percentile(const histogram *times, int64_t percent) {
    int64_t wanted = md_divide_up(times->count * percent, 100);
    size_t bucket = 0;
    for (int64_t seen = times->buckets[0]; seen < wanted; seen += times->buckets[bucket])
        bucket++;
    return middle_of(bucket);
}

static void count_times(histogram *times, int64_t total, int64_t count) {
    times->count += count;
    times->total += total;
    times->buckets[bucket_of(count == 1 ? total : total / count)] += count;
}

/* The CPU time that the calling thread's work has taken since this last gave any. A thread that
 * does other things too is charged no more than the length of that work. */
static int64_t take_cpu_time(int64_t busy) {
    static _Thread_local struct { int64_t clock, busy; } last;
    last.busy += busy;
    struct timespec now;
    if (last.busy < WORK_BETWEEN_CPU_READS || clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) != 0)
        return 0;
    int64_t clock = md_nanoseconds(now);
    int64_t used = MD_CLAMP(clock - last.clock, 0, last.busy);
    last.clock = clock;
    last.busy = 0;
    return used;
}

static void trace_span(md_metrics *metrics, md_event_kind kind, int64_t who, int64_t duration,
                       int64_t count) {
    if (metrics->trace.events)
        md_trace_add(&metrics->trace,
                     (md_event){kind, who, md_clock_now() - duration, duration, count});
}

static void move_traffic(md_metrics *metrics) {
    md_traffic *own = md_storage_traffic();
    metrics->traffic.requests += own->requests;
    metrics->traffic.bytes += own->bytes;
    metrics->traffic.retries += own->retries;
    metrics->traffic.cache_hits += own->cache_hits;
    *own = (md_traffic){0};
}

void md_metrics_add_times(md_metrics *metrics, md_stage stage, const int64_t *durations,
                          size_t count) {
    md_lock(metrics);
    for (size_t i = 0; i < count; i++)
        count_times(&metrics->stages[stage], durations[i], 1);
    md_unlock(metrics);
}

void md_metrics_record(md_metrics *metrics, md_stage stage, int64_t duration) {
    md_lock(metrics);
    count_times(&metrics->stages[stage], duration, 1);
    if (stage == MD_STAGE_WAIT)
        trace_span(metrics, MD_EVENT_WAIT, 0, duration, 1);
    md_unlock(metrics);
}

static void add_python(md_metrics *metrics, md_event span, int64_t cpu) {
    md_lock(metrics);
    count_times(&metrics->stages[MD_STAGE_PYTHON], span.duration, span.count);
    metrics->python_cpu += cpu;
    md_trace_add(&metrics->trace, span);
    md_unlock(metrics);
}

void md_metrics_record_python(md_metrics *metrics, size_t worker, int64_t samples,
                              int64_t duration) {
    md_event span = {MD_EVENT_PYTHON, (int64_t)worker, md_clock_now() - duration, duration,
                     samples};
    if (samples > 0)
        add_python(metrics, span, take_cpu_time(duration));
}

void md_metrics_record_process(md_metrics *metrics, size_t worker, int64_t samples, int64_t start,
                               int64_t duration) {
    if (samples > 0)
        add_python(metrics, (md_event){MD_EVENT_PYTHON, (int64_t)worker, start, duration, samples},
                   0);
}

void md_metrics_add_work(md_metrics *metrics, size_t worker, int64_t samples, int64_t busy) {
    md_worker_stats *stats = &metrics->workers[worker % metrics->worker_count];
    int64_t cpu = take_cpu_time(busy);
    md_lock(metrics);
    stats->samples += samples;
    stats->busy += busy;
    metrics->work_cpu += cpu;
    trace_span(metrics, MD_EVENT_WORK, (int64_t)worker, busy, samples);
    md_unlock(metrics);
}

void md_metrics_add_reads(md_metrics *metrics, const int64_t *durations, size_t count,
                          int64_t blocked) {
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += durations[i];
    int64_t cpu = take_cpu_time(total);
    md_lock(metrics);
    for (size_t i = 0; i < count; i++)
        count_times(&metrics->stages[MD_STAGE_FETCH], durations[i], 1);
    metrics->blocked += blocked;
    metrics->fetch_cpu += cpu;
    move_traffic(metrics);
    trace_span(metrics, MD_EVENT_READ, (int64_t)(uintptr_t)pthread_self(), total, (int64_t)count);
    md_unlock(metrics);
}

void md_metrics_take_counters(md_metrics *metrics, int64_t *counters) {
    md_lock(metrics);
    for (int i = 0; i < MD_COUNTER_COUNT; i++) {
        metrics->counters[i] += counters[i];
        counters[i] = 0;
    }
    md_unlock(metrics);
}

void md_metrics_take_traffic(md_metrics *metrics) {
    md_lock(metrics);
    move_traffic(metrics);
    md_unlock(metrics);
}

/* Adds the time for which the current levels have held. */
static void add_held_time(const md_metrics *metrics, int64_t now, queue_history *queues) {
    if (!metrics->started || metrics->stopped)
        return;
    int64_t held = now - metrics->levels_since;
    for (int i = 0; i < MD_QUEUE_COUNT; i++) {
        const md_queue_level *level = &metrics->levels.queues[i];
        queues[i].peak = MD_MAX(queues[i].peak, level->size);
        queues[i].area += (double)level->size * (double)held;
        queues[i].time_empty += level->size == 0 ? held : 0;
        queues[i].time_full += level->size > 0 && level->is_full ? held : 0;
    }
}

static void change_levels(md_metrics *metrics, const md_levels *levels) {
    int64_t now = md_clock_now();
    add_held_time(metrics, now, metrics->queues);
    if (metrics->levels.is_source_awaited && metrics->started && !metrics->stopped)
        metrics->source_waits.items[metrics->levels.awaited_source] += now - metrics->levels_since;
    for (int i = 0; metrics->trace.events && i < MD_QUEUE_COUNT; i++)
        if (levels->queues[i].size != metrics->levels.queues[i].size)
            md_trace_add(&metrics->trace,
                         (md_event){MD_EVENT_QUEUE, i, now, 0, levels->queues[i].size});
    metrics->levels = *levels;
    metrics->levels_since = now;
}

void md_metrics_set_batches(md_metrics *metrics, int64_t size, int64_t capacity) {
    md_lock(metrics);
    md_levels levels = metrics->levels;
    levels.queues[MD_QUEUE_BATCH] = (md_queue_level){size, capacity, size >= capacity};
    metrics->has_callers_batches = true;
    change_levels(metrics, &levels);
    md_unlock(metrics);
}

void md_metrics_set_levels(md_metrics *metrics, const md_levels *levels) {
    md_levels own = *levels;
    md_lock(metrics);
    if (metrics->has_callers_batches)
        own.queues[MD_QUEUE_BATCH] = metrics->levels.queues[MD_QUEUE_BATCH];
    change_levels(metrics, &own);
    metrics->fetch_threads = MD_MAX(metrics->fetch_threads, levels->fetch_threads);
    metrics->peak_bytes = MD_MAX(metrics->peak_bytes, levels->held_bytes);
    md_unlock(metrics);
}

void md_metrics_start(md_metrics *metrics) {
    md_lock(metrics);
    if (!metrics->started)
        metrics->started = metrics->levels_since = md_clock_now();
    md_unlock(metrics);
}

void md_metrics_stop(md_metrics *metrics) {
    md_lock(metrics);
    int64_t now = md_clock_now();
    add_held_time(metrics, now, metrics->queues);
    if (!metrics->stopped)
        metrics->stopped = now;
    md_unlock(metrics);
}

void md_metrics_read(const md_metrics *metrics, md_metrics_snapshot *snapshot) {
    md_lock(metrics);
    int64_t now = metrics->stopped ? metrics->stopped : md_clock_now();
    *snapshot = (md_metrics_snapshot){
        .elapsed = metrics->started ? now - metrics->started : 0,
        .traffic = metrics->traffic,
        .fetch_threads = metrics->fetch_threads,
        .peak_bytes = metrics->peak_bytes,
        .blocked = metrics->blocked,
        .fetch_cpu = metrics->fetch_cpu,
        .work_cpu = metrics->work_cpu,
        .python_cpu = metrics->python_cpu,
    };
    memcpy(snapshot->counters, metrics->counters, sizeof metrics->counters);
    for (int i = 0; i < MD_STAGE_COUNT; i++) {
        const histogram *times = &metrics->stages[i];
        snapshot->stages[i] = (md_stage_stats){times->count, times->total, percentile(times, 50),
                                               percentile(times, 99)};
    }
    queue_history queues[MD_QUEUE_COUNT];
    memcpy(queues, metrics->queues, sizeof queues);
    add_held_time(metrics, now, queues);
    for (int i = 0; i < MD_QUEUE_COUNT; i++)
        snapshot->queues[i] = (md_queue_stats){
            .size = metrics->levels.queues[i].size,
            .capacity = metrics->levels.queues[i].capacity,
            .peak = queues[i].peak,
            .mean = snapshot->elapsed > 0 ? queues[i].area / (double)snapshot->elapsed : 0,
            .time_full = queues[i].time_full,
            .time_empty = queues[i].time_empty,
        };
    md_unlock(metrics);
}

bool md_metrics_read_worker(const md_metrics *metrics, size_t index, md_worker_stats *stats) {
    if (index >= metrics->worker_count)
        return false;
    md_lock(metrics);
    *stats = metrics->workers[index];
    md_unlock(metrics);
    return true;
}

md_status md_metrics_trace(md_metrics *metrics, md_error *error) {
    md_lock(metrics);
    bool is_open = md_trace_open(&metrics->trace);
    md_unlock(metrics);
    return is_open ? MD_OK : md_fail_memory(error);
}

size_t md_metrics_take_events(md_metrics *metrics, md_event *events, size_t capacity) {
    md_lock(metrics);
    size_t taken = md_trace_take(&metrics->trace, events, capacity);
    md_unlock(metrics);
    return taken;
}
