/* The staging queue on one thread, with admissions, reads and work in seeded orders. */
#include "base/random.h"
#include "loader/fetch.h"
#include "made_up.h"

enum {
    BATCH_SIZE = 10,
    BUDGET = 8 * BLOCK_BYTES
};

static md_pass_config config;
static md_staging staging;

static void begin(md_access access, uint64_t window, md_pass_options options) {
    source.access = access;
    source.failing_row = -1;
    source.rows_read = 0;
    md_view *view = open_view();
    md_order_options order = {ROWS, .shuffle = true, .window = window, .view = view};
    md_loader *loader;
    CHECK_OK(md_order_new(&order, &options.order, &check_error));
    CHECK_OK(md_loader_new(view, &loader, &check_error));
    options.batch_size = BATCH_SIZE;
    config = (md_pass_config){0};
    CHECK_OK(md_pass_config_init(&config, loader, &options, &check_error));
    CHECK_OK(md_staging_init(&staging, &config, &check_error));
    md_loader_release(loader);
    md_order_release(options.order);
    md_view_release(view);
}

static void end(void) {
    md_staging_finish(&staging);
    CHECK(staging.admitted == 0 && staging.own_bytes == 0 && staging.ahead_bytes == 0);
    md_pass_config_free(&config);
}

static bool admit(void) {
    if (!md_staging_can_admit(&staging))
        return false;
    md_task *task, *drawn = staging.upcoming
                                ? NULL
                                : md_task_draw(&config, staging.next_batch, staging.next_position,
                                               staging.task_size);
    md_cached_block *dropped = NULL;
    CHECK_OK(md_staging_admit(&staging, drawn, &task, &dropped, &check_error));
    md_blocks_free(dropped);
    if (task && task->alone) /* as large as was expected */
        md_staging_samples_read(&staging, task, task->alone, task->own_bytes);
    return true;
}

static bool read_block(void) {
    if (!staging.first_read)
        return false;
    md_cached_block *block = md_staging_take_read(&staging);
    md_read_result result;
    md_fetch_block(&config, block, &result);
    md_staging_block_read(&staging, block, result);
    return true;
}

static bool work(bool *is_done) {
    md_task **link = md_staging_find(&staging, config.options.batch_count);
    if (!link)
        return false;
    md_task *task = md_staging_take(&staging, link);
    for (size_t i = 0; i < task->count; i++) {
        int64_t position = task->position + (int64_t)i;
        const md_staged_sample *sample = &task->samples[i];
        CHECK(!is_done[position] && position / BATCH_SIZE == task->batch);
        is_done[position] = true;
        int64_t index = md_order_at(config.options.order, position).index;
        CHECK(!sample->block ||
              md_rows_at(sample->block->read.rows, sample->location.row, 0)->integer == 3 * index);
    }
    md_staging_retire(&staging, task);
    return true;
}

static void test_each_position_comes_once_within_the_budget(uint64_t seed) {
    md_random random = {.key = seed};
    bool follows_blocks = seed % 2, is_done[ROWS] = {0};
    begin((md_access)(seed % 3), follows_blocks ? 6 * BLOCK_BYTES : 0,
          (md_pass_options){.memory_budget = BUDGET});
    for (bool has_moved = true; has_moved;) {
        uint64_t choice = md_random_below(&random, 4);
        has_moved = (choice == 0 && work(is_done)) || (choice == 1 && read_block()) || admit() ||
                    read_block() || work(is_done);
        CHECK(staging.own_bytes + staging.cache->bytes <= BUDGET);
        CHECK(staging.staged <= staging.admitted);
    }
    CHECK(!memchr(is_done, false, ROWS));
    if (follows_blocks && source.access != MD_ACCESS_FILES)
        CHECK(source.rows_read == ROWS);
    end();
}

static void test_a_block_over_the_budget_is_admitted_alone(void) {
    begin(MD_ACCESS_BLOCKS, 0, (md_pass_options){.memory_budget = 1});
    while (admit())
        continue;
    CHECK(staging.is_stalled && staging.admitted > 0 && staging.cache->bytes == BLOCK_BYTES);
    CHECK(!md_staging_find(&staging, 1) && read_block() && md_staging_find(&staging, 1));
    end();
}

static void test_a_speculative_pass_waits_after_two_batches(void) {
    begin(MD_ACCESS_BLOCKS, 0, (md_pass_options){.is_speculative = true});
    while (admit())
        continue;
    CHECK(staging.admitted == 2 * BATCH_SIZE);
    md_staging_confirm(&staging);
    while (admit())
        continue;
    CHECK(staging.admitted == ROWS);
    end();
}

int main(void) {
    for (uint64_t seed = 0; seed < 30; seed++)
        test_each_position_comes_once_within_the_budget(seed);
    test_a_block_over_the_budget_is_admitted_alone();
    test_a_speculative_pass_waits_after_two_batches();
    return 0;
}
