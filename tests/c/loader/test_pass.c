/* Passes over a made-up format, with seeded threads, budgets, faults and stops. */
#include "../format/temp_dir.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "loader/loader.h"
#include "made_up.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

typedef struct trial {
    md_loader *loader;
    md_pass_options options;
    bool follows_blocks;
} trial;

static trial begin_trial(uint64_t seed) {
    md_random random = {.key = seed};
    source.access = (md_access)(seed % 3);
    source.has_bad_rows = false;
    source.failing_row = -1;
    source.rows_read = 0;
    trial made = {.follows_blocks = seed % 2};
    md_view *view = open_view();
    md_order_options order = {.length = ROWS, .shuffle = true, .seed = seed, .view = view};
    order.window = made.follows_blocks ? 6 * BLOCK_BYTES : 0;
    made.options = (md_pass_options){
        .batch_size = 1 + (int64_t)md_random_below(&random, 70),
        .workers = md_random_below(&random, 6),
        .prefetch = md_random_below(&random, 4),
        .memory_budget = seed % 5 == 0   ? 1
                         : seed % 5 == 1 ? 1 << 30
                                         : 8 * BLOCK_BYTES,
        .is_speculative = seed % 7 == 0,
    };
    CHECK_OK(md_order_new(&order, &made.options.order, &check_error));
    CHECK_OK(md_metrics_new(made.options.workers, &made.options.metrics, &check_error));
    CHECK_OK(md_loader_new(view, &made.loader, &check_error));
    md_view_release(view);
    return made;
}

static void end_trial(trial *over) {
    md_metrics_release(over->options.metrics);
    md_order_release(over->options.order);
    md_loader_release(over->loader);
}

static md_pass *start(const trial *of) {
    md_pass *pass;
    CHECK_OK(md_pass_start(of->loader, &of->options, &pass, &check_error));
    return pass;
}

static md_batch *next_batch(md_pass *pass) {
    md_batch *batch = md_pass_next(pass, 100000 * MD_MILLISECOND);
    CHECK(batch);
    return batch;
}

/* Returns the position after it. */
static int64_t check_batch(const trial *of, md_batch *batch, int64_t position) {
    CHECK_OK(md_batch_check(batch, &check_error));
    const int64_t *values = md_batch_column(batch, 0)->data;
    const int64_t *indices = md_batch_column(batch, 1)->data;
    size_t replaced = 0;
    for (int64_t slot = 0; slot < md_batch_length(batch); slot++) {
        int64_t meant = md_order_at(of->options.order, position++).index;
        CHECK(values[slot] == 3 * indices[slot] && !is_bad(indices[slot]));
        CHECK(meant ==
              (is_bad(meant) ? md_batch_bad_sample(batch, replaced++)->index : indices[slot]));
    }
    CHECK(!md_batch_bad_sample(batch, replaced));
    md_batch_free(batch);
    return position;
}

static void run_whole_pass(const trial *of) {
    md_pass *pass = start(of);
    int64_t position = of->options.start;
    while (md_pass_remaining(pass) > 0) {
        position = check_batch(of, next_batch(pass), position);
        md_metrics_read(of->options.metrics, &(md_metrics_snapshot){0});
    }
    CHECK(position == ROWS && md_pass_is_idle(pass) && !md_pass_next(pass, 0));
    md_pass_free(pass);
}

static void test_batches_follow_the_order_within_the_budget(uint64_t seed) {
    trial made = begin_trial(seed);
    run_whole_pass(&made);
    md_metrics_snapshot metrics;
    md_metrics_read(made.options.metrics, &metrics);
    if (made.options.memory_budget > 1 && source.access == MD_ACCESS_BLOCKS)
        CHECK((uint64_t)metrics.peak_bytes <= made.options.memory_budget);
    if (made.follows_blocks ? made.options.memory_budget > 1 : source.access != MD_ACCESS_BLOCKS)
        CHECK(source.rows_read == ROWS);
    made.options.start = (int64_t)seed;
    run_whole_pass(&made);
    end_trial(&made);
}

static void test_bad_rows_are_replaced(uint64_t seed) {
    trial made = begin_trial(seed);
    source.has_bad_rows = made.options.replace_bad_samples = true;
    run_whole_pass(&made);
    end_trial(&made);
}

static void test_a_failed_read_is_reported_and_never_kept(uint64_t seed) {
    trial made = begin_trial(seed);
    made.options.replace_bad_samples = true;
    source.failing_row = (int64_t)seed;
    md_pass *pass = start(&made);
    md_batch *batch = next_batch(pass);
    int64_t at = 0;
    for (; md_batch_check(batch, &check_error) == MD_OK; batch = next_batch(pass))
        at = check_batch(&made, batch, at);
    CHECK_FAILS(md_batch_check(batch, &check_error), MD_ERROR_STORAGE, "the disk is gone");
    md_batch_free(batch);
    if (seed % 4 == 0)
        CHECK(md_pass_stop(pass, 100000 * MD_MILLISECOND));
    source.failing_row = -1;
    while (seed % 4 && at < ROWS) { /* a read that was under way may fail yet */
        batch = next_batch(pass);
        if (md_batch_check(batch, &check_error) == MD_OK)
            at = check_batch(&made, batch, at);
        else
            md_batch_free(batch);
    }
    md_pass_free(pass);
    run_whole_pass(&made);
    end_trial(&made);
}

static void test_batches_outlive_passes_that_overlap_and_stop(uint64_t seed) {
    trial made = begin_trial(seed);
    md_pass *first = start(&made), *second = start(&made);
    md_batch *kept = next_batch(first);
    CHECK(md_pass_stop(first, 100000 * MD_MILLISECOND));
    md_pass_free(first);
    run_whole_pass(&made);
    CHECK(md_pass_stop(second, 100000 * MD_MILLISECOND));
    md_pass_free(second);
    md_loader_release(made.loader);
    made.loader = NULL;
    check_batch(&made, kept, 0);
    end_trial(&made);
}

static void test_a_copy_is_read_in_place_of_blocks_and_is_mended(uint64_t seed) {
    trial made = begin_trial(6 * seed + MD_ACCESS_BLOCKS); /* with an exact shuffle */
    source.has_bad_rows = made.options.replace_bad_samples = seed % 2;
    made.options.memory_budget = (uint64_t)8 * BLOCK_BYTES; /* or it would keep the blocks */
    md_copy_options options = {"copy", .memory_budget = seed % 3 ? 1 << 30 : 1};
    CHECK(mkdir(options.folder, 0700) == 0);
    source.failing_row = (int64_t)seed;
    CHECK_FAILS(md_loader_copy(made.loader, &options, &check_error), MD_ERROR_STORAGE, "is gone");
    source.failing_row = -1;
    CHECK_OK(md_loader_copy(made.loader, &options, &check_error));
    run_whole_pass(&made);
    CHECK(source.rows_read == ROWS);

    CHECK(unlink("copy/3") == 0 && truncate("copy/4", 200) == 0 && rename("copy/5", "copy/6") == 0);
    run_whole_pass(&made);
    CHECK(source.rows_read == ROWS + 4 * BLOCK_ROWS);
    temp_dir_remove(options.folder);
    run_whole_pass(&made);
    temp_dir_remove(options.folder);
    end_trial(&made);
}

static void test_a_stuck_read_holds_up_neither_next_nor_stop(void) {
    trial made = begin_trial(1);
    source.is_stuck = true;
    md_pass *pass = start(&made);
    CHECK(!md_pass_next(pass, 200 * MD_MILLISECOND));
    md_pass_stop(pass, MD_MILLISECOND);
    source.is_stuck = false;
    CHECK(md_pass_stop(pass, 100000 * MD_MILLISECOND));
    md_pass_free(pass);
    end_trial(&made);
}

static void test_a_few_slow_local_reads_get_more_threads_than_there_are_workers(void) {
    trial made = begin_trial(6);
    md_metrics_release(made.options.metrics);
    CHECK_OK(md_metrics_new(made.options.workers = 2, &made.options.metrics, &check_error));
    made.options.batch_size = 2;
    source.slow_every = 299;
    md_pass *pass = start(&made);
    while (md_pass_remaining(pass))
        md_batch_free(next_batch(pass));
    md_pass_free(pass);
    source.slow_every = 0;
    CHECK(made.loader->fetch_limit > 2);
    end_trial(&made);
}

/* Replaces the C library's, so that every worker runs at once, however few the cores are. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int sched_getaffinity(pid_t process, size_t size, cpu_set_t *allowed) {
    (void)process;
    memset(allowed, 0xff, size);
    return 0;
}

int main(void) {
    temp_dir_begin();
    for (uint64_t seed = 0; seed < 30; seed++) {
        test_batches_follow_the_order_within_the_budget(seed);
        test_bad_rows_are_replaced(seed);
        test_a_failed_read_is_reported_and_never_kept(seed);
        test_batches_outlive_passes_that_overlap_and_stop(seed);
        test_a_copy_is_read_in_place_of_blocks_and_is_mended(seed);
    }
    test_a_stuck_read_holds_up_neither_next_nor_stop();
    test_a_few_slow_local_reads_get_more_threads_than_there_are_workers();
    temp_dir_end();
    return 0;
}
