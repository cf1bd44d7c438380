#include "../check.h"
#include "base/clock.h"
#include "base/thread.h"
#include "loader/metrics.h"

enum {
    THREADS = 3,
    TASKS = 5000,
    AT_ONCE = 100
};

static void check_percentiles(void) {
    for (int64_t unit = 1; unit < INT64_C(1) << 40; unit = unit * 7 + 3) {
        md_metrics *metrics;
        CHECK_OK(md_metrics_new(1, &metrics, &check_error));
        for (int64_t i = 100; i > 0; i--)
            md_metrics_record(metrics, MD_STAGE_DECODE, i * unit);
        md_metrics_snapshot snapshot;
        md_metrics_read(metrics, &snapshot);
        md_stage_stats stats = snapshot.stages[MD_STAGE_DECODE];
        CHECK(stats.count == 100 && stats.total == 5050 * unit);
        CHECK(llabs(stats.p50 - 50 * unit) * 100 <= 50 * unit * 7);
        CHECK(llabs(stats.p99 - 99 * unit) * 100 <= 99 * unit * 7);
        md_metrics_release(metrics);
    }
}

static void check_that_a_full_trace_counts_what_it_loses(void) {
    md_metrics *metrics;
    md_event events[AT_ONCE];
    CHECK_OK(md_metrics_new(1, &metrics, &check_error));
    md_metrics_record(metrics, MD_STAGE_WAIT, 1);
    CHECK(md_metrics_take_events(metrics, events, AT_ONCE) == 0);
    CHECK_OK(md_metrics_trace(metrics, &check_error));

    int64_t added = 0, taken = 0, lost = 0;
    while (added < MD_MOST_EVENTS)
        md_metrics_record(metrics, MD_STAGE_WAIT, added++);
    taken += (int64_t)md_metrics_take_events(metrics, events, AT_ONCE);
    while (added < MD_MOST_EVENTS + AT_ONCE + 7) /* around the end of the ring, and then too many */
        md_metrics_record(metrics, MD_STAGE_WAIT, added++);
    for (size_t count; (count = md_metrics_take_events(metrics, events, AT_ONCE)) > 0;)
        for (size_t i = 0; i < count; i++) {
            if (events[i].kind == MD_EVENT_LOST)
                lost += events[i].count;
            else
                CHECK(events[i].kind == MD_EVENT_WAIT && events[i].duration == taken++);
        }
    CHECK(taken == MD_MOST_EVENTS + AT_ONCE && lost == 7);
    md_metrics_release(metrics);
}

static void *do_tasks(void *metrics) {
    for (int64_t i = 0; i < TASKS; i++) {
        md_metrics_add_reads(metrics, (int64_t[]){5, 6}, 2, 1);
        md_metrics_set_levels(metrics, &(md_levels){.queues[MD_QUEUE_STAGING].size = i});
        md_metrics_add_work(metrics, 0, 2, MD_MILLISECOND / 10);
    }
    return NULL;
}

static void check_reading_while_threads_add(void) {
    md_metrics *metrics;
    CHECK_OK(md_metrics_new(1, &metrics, &check_error));
    CHECK_OK(md_metrics_trace(metrics, &check_error));
    md_metrics_start(metrics);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(md_thread_start(&threads[i], "test", do_tasks, metrics, &check_error));
    md_metrics_snapshot snapshot;
    for (int64_t samples = 0; samples < 2 * THREADS * TASKS;) {
        md_event events[AT_ONCE];
        size_t count = md_metrics_take_events(metrics, events, AT_ONCE);
        for (size_t i = 0; i < count; i++)
            samples += events[i].kind == MD_EVENT_WORK ? events[i].count : 0;
        md_metrics_read(metrics, &snapshot);
        CHECK(snapshot.stages[MD_STAGE_FETCH].total == 11 * snapshot.blocked);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK(snapshot.blocked == THREADS * TASKS);
    CHECK(snapshot.queues[MD_QUEUE_STAGING].peak == TASKS - 1);
    CHECK(snapshot.work_cpu > 0);
    md_metrics_release(metrics);
}

int main(void) {
    check_percentiles();
    check_that_a_full_trace_counts_what_it_loses();
    check_reading_while_threads_add();
    return 0;
}
