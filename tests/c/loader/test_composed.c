/* Passes over selections, mixtures and groups of a made-up format, with seeded threads and budgets.
 * tests/python/composing has their orders' laws. */
#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "made_up.h"
#include "order/interleave.h"
#include "order/shares.h"

enum {
    CHOSEN = ROWS / 3,
    SAMPLES = ROWS + CHOSEN,
    GROUPS = 7
};

/* All the rows as source 0, and every third as source 1. */
static md_view *open_sources(void) {
    uint8_t mask[ROWS];
    for (int row = 0; row < ROWS; row++)
        mask[row] = row % 3 == 1;
    md_part_options options[2] = {[1].source = 1};
    CHECK_OK(md_selection_new(NULL, 0, mask, ROWS, &options[1].selection, &check_error));
    md_view *plain = open_view(), *view;
    md_dataset *parts[] = {plain->parts[0], plain->parts[0]};
    CHECK_OK(
        md_view_new(&(md_view_options){parts, 2, .part_options = options}, &view, &check_error));
    md_selection_release(options[1].selection);
    md_view_release(plain);
    return view;
}

static int64_t row_of(int64_t index) {
    return index < ROWS ? index : 3 * (index - ROWS) + 1;
}

static void check_pass(md_loader *loader, const md_pass_options *options, const int64_t *groups) {
    md_pass *pass;
    CHECK_OK(md_pass_start(loader, options, &pass, &check_error));
    for (int64_t position = 0; md_pass_remaining(pass) > 0;) {
        md_batch *batch = md_pass_next(pass, 100 * MD_SECOND);
        CHECK(batch);
        CHECK_OK(md_batch_check(batch, &check_error));
        const int64_t *values = md_batch_column(batch, 0)->data, *indices = md_batch_indices(batch);
        for (int64_t slot = 0; slot < md_batch_length(batch); slot++) {
            int64_t meant = md_order_at(options->order, position++).index, index = indices[slot];
            CHECK(values[slot] == 3 * row_of(index) && (index == meant) != is_bad(row_of(meant)));
            CHECK(groups ? groups[index] == groups[indices[0]] : (index < ROWS) == (meant < ROWS));
        }
        md_batch_free(batch);
    }
    md_pass_free(pass);
}

static void test_batches_follow_a_composed_order(uint64_t seed) {
    md_random random = {.key = seed};
    source.access = (md_access)(seed % 3);
    source.has_bad_rows = seed % 5 == 0;
    source.failing_row = -1;
    int64_t groups[SAMPLES];
    for (int64_t i = 0; i < SAMPLES; i++)
        groups[i] =
            seed % 4 == 1 ? i * GROUPS / SAMPLES : (int64_t)md_random_below(&random, GROUPS);
    md_mix_source sources[] = {{ROWS, seed, 100, 700, .window = 4 * BLOCK_BYTES},
                               {CHOSEN, 0, 0, 500, md_random_below(&random, 2) * 4 * BLOCK_BYTES,
                                .is_kept = seed % 7 == 0}};
    md_view *view = open_sources();
    md_order_options order = {1200,
                              .shuffle = seed % 11 > 0,
                              .seed = seed,
                              .rank = (int64_t)md_random_below(&random, 3),
                              .world_size = 3,
                              .window = 8 * BLOCK_BYTES,
                              .view = view,
                              .history = &(md_epoch_phase){2, 40, 10},
                              .history_count = md_random_below(&random, 2),
                              .sources = sources,
                              .source_count = 2,
                              .groups = seed % 2 ? groups : NULL,
                              .sample_count = SAMPLES,
                              .batch_size = 8,
                              .memory_budget = 1 << 20};
    md_pass_options options = {.batch_size = order.batch_size,
                               .replace_bad_samples = true,
                               .workers = md_random_below(&random, 5),
                               .memory_budget = md_random_below(&random, 12) * BLOCK_BYTES + 1};
    md_loader *loader;
    CHECK_OK(md_order_new(&order, &options.order, &check_error));
    CHECK_OK(md_loader_new(view, &loader, &check_error));
    md_view_release(view);
    options.batch_ends = md_order_batch_ends(options.order, &options.batch_count);
    for (int passes = 0; passes < 2; passes++)
        check_pass(loader, &options, order.groups);
    md_order_release(options.order);
    md_loader_release(loader);
}

static void test_a_scan_gives_each_number_or_flags_it(md_access access) {
    source.access = access;
    source.has_bad_rows = true;
    md_view *all = open_view(), *view;
    md_dataset *dataset;
    md_part_options part = {0};
    int64_t rows[] = {5 * BAD_EVERY, 599, 3, 3, 4, 5, 6, 7};
    CHECK_OK(md_selection_new(rows, MD_COUNT_OF(rows), NULL, ROWS, &part.selection, &check_error));
    CHECK_OK(md_dataset_new(all->parts[0]->table, &(md_output){.field = "value"}, 1, ROWS, &dataset,
                            &check_error));
    CHECK_OK(
        md_view_new(&(md_view_options){&dataset, 1, .part_options = &part}, &view, &check_error));
    md_array results[2];
    CHECK_OK(md_view_numbers(view, NULL, NULL, results, &check_error));
    for (size_t i = 0; i < MD_COUNT_OF(rows); i++)
        CHECK(((int64_t *)results[0].data)[i] == (i ? 3 * rows[i] : 0) &&
              ((bool *)results[1].data)[i] == !i);
    md_buffer_release(results[0].owner);
    md_buffer_release(results[1].owner);
    md_selection_release(part.selection);
    md_dataset_release(dataset);
    md_view_release(view);
    md_view_release(all);
}

static void test_the_interleaving_agrees_with_counting(uint64_t seed) {
    md_random random = {.key = seed};
    int64_t starts[8] = {0}, counts[7] = {0}, ranks = 1 + (int64_t)(seed % 5);
    md_interleaving pattern = {starts, 1 + seed % 7, ranks, (int64_t)(seed / 5) % ranks};
    for (size_t i = 0; i < pattern.sources; i++)
        starts[i + 1] =
            starts[i] + (int64_t)md_random_below(&random, 1 << md_random_below(&random, 9));
    int64_t length = md_share_size(starts[pattern.sources], ranks, pattern.rank);
    for (int64_t position = 0, turn; position < length; position++) {
        size_t drawn = md_interleave_at(&pattern, position, &turn);
        CHECK(turn == counts[drawn]++ && md_interleave_count(&pattern, drawn, position) == turn);
        CHECK(md_interleave_reach(&pattern, drawn, turn + 1) == position + 1);
    }
    for (size_t i = 0; i < pattern.sources; i++)
        CHECK(counts[i] == md_share_size(starts[i + 1], ranks, pattern.rank) -
                               md_share_size(starts[i], ranks, pattern.rank));
}

int main(void) {
    for (uint64_t seed = 0; seed < 90; seed++)
        test_batches_follow_a_composed_order(seed);
    for (md_access access = 0; access <= MD_ACCESS_BLOCKS; access++)
        test_a_scan_gives_each_number_or_flags_it(access);
    for (uint64_t seed = 0; seed < 300; seed++)
        test_the_interleaving_agrees_with_counting(seed);
    return 0;
}
