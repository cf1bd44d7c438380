#include "loader/metrics.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "storage/storage.h"

#include <stdlib.h>
#include <string.h>

/* Durations are counted in buckets, eight to each doubling. */
enum {
    STEP_BITS = 3,
    STEPS = 1 << STEP_BITS,
    BUCKETS = 62 * STEPS
};

typedef struct histogram {
    int64_t count, total;
    int64_t buckets[BUCKETS];
} histogram;

typedef struct queue_history {
    int64_t peak, time_full, time_empty;
    double area; /* size times time */
} queue_history;

/* Everything after `holders` is under md_lock. */
struct md_metrics {
    md_refcount holders;
    int64_t started, stopped; /* 0 until they happen */
    histogram stages[MD_STAGE_COUNT];
    md_levels levels;
    int64_t levels_since;
    queue_history queues[MD_QUEUE_COUNT];
    md_traffic traffic;
    md_jpeg_counts jpeg;
    int64_t fetch_threads, peak_bytes;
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
    atomic_init(&(*metrics)->holders, 1);
    (*metrics)->worker_count = workers;
    return MD_OK;
}

md_metrics *md_metrics_retain(md_metrics *metrics) {
    md_refcount_add(&metrics->holders);
    return metrics;
}

void md_metrics_release(md_metrics *metrics) {
    if (metrics && md_refcount_drop(&metrics->holders))
        free(metrics);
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

void md_metrics_add_times(md_metrics *metrics, md_stage stage, const int64_t *durations,
                          size_t count) {
    histogram *times = &metrics->stages[stage];
    md_lock(metrics);
    for (size_t i = 0; i < count; i++) {
        times->count++;
        times->total += durations[i];
        times->buckets[bucket_of(durations[i])]++;
    }
    md_unlock(metrics);
}

void md_metrics_record(md_metrics *metrics, md_stage stage, int64_t duration) {
    md_metrics_add_times(metrics, stage, &duration, 1);
}

void md_metrics_add_work(md_metrics *metrics, size_t worker, int64_t samples, int64_t busy) {
    md_worker_stats *stats = &metrics->workers[worker % metrics->worker_count];
    md_lock(metrics);
    stats->samples += samples;
    stats->busy += busy;
    md_unlock(metrics);
}

void md_metrics_add_jpegs(md_metrics *metrics, md_jpeg_counts counts) {
    md_lock(metrics);
    metrics->jpeg.own += counts.own;
    metrics->jpeg.libjpeg += counts.libjpeg;
    md_unlock(metrics);
}

void md_metrics_take_traffic(md_metrics *metrics) {
    md_traffic *own = md_storage_traffic();
    md_lock(metrics);
    metrics->traffic.requests += own->requests;
    metrics->traffic.bytes += own->bytes;
    metrics->traffic.retries += own->retries;
    metrics->traffic.cache_hits += own->cache_hits;
    md_unlock(metrics);
    *own = (md_traffic){0};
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

void md_metrics_set_levels(md_metrics *metrics, const md_levels *levels) {
    md_lock(metrics);
    int64_t now = md_clock_now();
    add_held_time(metrics, now, metrics->queues);
    metrics->levels = *levels;
    metrics->levels_since = now;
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
        .jpeg = metrics->jpeg,
        .fetch_threads = metrics->fetch_threads,
        .peak_bytes = metrics->peak_bytes,
    };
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
