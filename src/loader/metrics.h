/* Adding to an md_metrics. Any thread may make these calls; each takes md_lock once. */
#ifndef MD_LOADER_METRICS_H
#define MD_LOADER_METRICS_H

#include "base/error.h"

typedef struct md_queue_level {
    int64_t size, capacity;
    bool is_full;
} md_queue_level;

/* How a pass stands at one moment. */
typedef struct md_levels {
    md_queue_level queues[MD_QUEUE_COUNT];
    int64_t fetch_threads, held_bytes;
    bool is_source_awaited; /* by starved workers */
    int64_t awaited_source;
} md_levels;

md_metrics *md_metrics_retain(md_metrics *metrics);

/* Before any levels name one of so many. */
md_status md_metrics_expect_sources(md_metrics *metrics, size_t count, md_error *error);

void md_metrics_add_times(md_metrics *metrics, md_stage stage, const int64_t *durations,
                          size_t count);

/* Moves all MD_COUNTER_COUNT of them into the metrics. */
void md_metrics_take_counters(md_metrics *metrics, int64_t *counters);

/* For work that the calling thread has just done. Reads take its storage traffic along. */
void md_metrics_add_work(md_metrics *metrics, size_t worker, int64_t samples, int64_t busy);
void md_metrics_add_reads(md_metrics *metrics, const int64_t *durations, size_t count,
                          int64_t blocked);

/* Moves the calling thread's storage traffic, since the last such call, into the metrics. */
void md_metrics_take_traffic(md_metrics *metrics);

/* The levels hold from now until the next call. */
void md_metrics_set_levels(md_metrics *metrics, const md_levels *levels);

#endif
