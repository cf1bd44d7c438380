/* The promises of an order, over seeded random blocks, ranks and histories. */
#include "../check.h"
#include "base/numbers.h"
#include "base/random.h"
#include "order/order.h"

enum {
    MOST_BLOCKS = 150000,
    MOST_SAMPLES = 40000,
    ROW_BYTES = 100
};

static int64_t starts[MOST_BLOCKS + 1];
static md_shard_start shards[MOST_BLOCKS + 1];
static size_t looks; /* at blocks */

static uint64_t block_bytes(const void *context, size_t block) {
    (void)context;
    return (uint64_t)(starts[block + 1] - starts[block]) * ROW_BYTES;
}

static int64_t block_start(const void *context, size_t block) {
    (void)context;
    looks++;
    return starts[block];
}

static md_block_list blocks = {.start = block_start, .bytes = block_bytes};

static int64_t between(md_random *random, int64_t least, int64_t most) {
    return least + (int64_t)md_random_below(random, (uint64_t)(most - least + 1));
}

static int64_t make_blocks(md_random *random, size_t count, int64_t least, int64_t most) {
    blocks.count = count;
    blocks.shard_count = 0;
    for (size_t i = 0; i < count; i++)
        starts[i + 1] = starts[i] + between(random, least, most);
    return starts[count];
}

/* Of the blocks that were made, with up to so many in each. */
static void make_shards(md_random *random, int64_t most) {
    blocks.shards = shards;
    for (size_t block = 0; block < blocks.count; block += (size_t)between(random, 0, most))
        shards[blocks.shard_count++] = (md_shard_start){block, starts[block]};
    shards[blocks.shard_count] = (md_shard_start){blocks.count, starts[blocks.count]};
}

static md_order *make_order(const md_order_options *options) {
    md_order *order;
    CHECK_OK(options->window ? md_order_in_blocks(options, &blocks, &order, &check_error)
                             : md_order_exact(options, &order, &check_error));
    return order;
}

/* Every rank takes up to `steps` samples. */
static void take(md_order_options options, int64_t steps, uint8_t *seen) {
    int64_t shortest = INT64_MAX, longest = 0;
    for (options.rank = 0; options.rank < options.world_size; options.rank++) {
        md_order *order = make_order(&options);
        int64_t length = md_order_length(order);
        shortest = MD_MIN(shortest, length);
        longest = MD_MAX(longest, length);
        for (int64_t position = 0; position < MD_MIN(steps, length); position++) {
            md_draw draw = md_order_at(order, position);
            CHECK(draw.index >= 0 && draw.index < options.length);
            CHECK(!draw.is_padding || position == length - 1);
            seen[draw.index] += !draw.is_padding;
        }
        md_order_release(order);
    }
    CHECK(longest - shortest <= (options.remainder == MD_REMAINDER_UNEVEN));
}

static void test_each_sample_comes_once_through_any_changes_of_ranks(uint64_t seed, int64_t most) {
    md_random random = {.key = seed};
    md_epoch_phase history[4];
    md_order_options options = {
        .length = make_blocks(&random, (size_t)between(&random, most / 2, most), 0,
                              seed % 3 && most < 1000 ? 30 : 2),
        .shuffle = seed % 5 != 0,
        .seed = seed,
        .epoch = 2,
        .reshuffles = seed % 7 % 3,
        .starts_full = seed % 11 < 4,
        .remainder = (md_remainder)between(&random, 0, 2),
        .window = seed % 2 ? (uint64_t)1 << between(&random, 0, 20) : 0,
        .history = history,
    };
    make_shards(&random, 4);
    uint8_t *seen = calloc((size_t)options.length + 1, 1);
    CHECK(seen);
    for (size_t changes = (size_t)between(&random, 0, 4);; options.history_count++) {
        options.world_size = between(&random, 0, 20) ? between(&random, 1, 9) : 1024;
        if (options.history_count == changes)
            break;
        int64_t steps = between(&random, 0, options.length / options.world_size / 2 + 1);
        if (options.remainder == MD_REMAINDER_DROP)
            steps = MD_MIN(steps, options.length / options.world_size / 5);
        take(options, steps, seen);
        history[options.history_count] = (md_epoch_phase){options.world_size, .taken = steps};
    }
    take(options, INT64_MAX, seen);
    int64_t lost = 0;
    for (int64_t i = 0; i < options.length; i++) {
        CHECK(seen[i] <= 1);
        lost += !seen[i];
    }
    CHECK(lost < (options.remainder == MD_REMAINDER_DROP ? options.world_size : 1));
    free(seen);
}

/* A block is held from its first draw until the order lets it go. */
static void test_a_window_bounds_the_blocks_that_are_held(uint64_t seed) {
    md_random random = {.key = seed};
    md_order_options options = {
        .length = make_blocks(&random, 300, 1, 40),
        .shuffle = true,
        .seed = seed,
        .world_size = between(&random, 1, 3),
        .starts_full = seed % 2,
        .window = (uint64_t)between(&random, 80, 3000) * ROW_BYTES,
    };
    make_shards(&random, 1 + (int64_t)seed);
    md_order *order = make_order(&options);
    int64_t until[300] = {0};
    for (int64_t position = 0; position < md_order_length(order); position++) {
        md_draw draw = md_order_at(order, position);
        size_t block = md_find_run(starts, blocks.count, draw.index);
        CHECK(draw.block_needed_until > position);
        CHECK(until[block] == 0 || until[block] == draw.block_needed_until);
        if (until[block])
            continue;
        until[block] = draw.block_needed_until;
        uint64_t held = 0;
        for (size_t i = 0; i < blocks.count; i++)
            held += until[i] > position ? block_bytes(NULL, i) : 0;
        CHECK(held <= options.window);
    }
    md_order_release(order);
}

static void test_ranks_in_different_passes_do_not_overlap(uint64_t seed) {
    md_random random = {.key = seed};
    md_order_options options = {
        .length = make_blocks(&random, 100, 1, 40),
        .shuffle = true,
        .seed = seed,
        .world_size = between(&random, 2, 9),
        .remainder = MD_REMAINDER_UNEVEN,
        .window = seed % 2 * 200 * ROW_BYTES,
    };
    make_shards(&random, 1 + (int64_t)seed % 3);
    bool seen[MOST_SAMPLES] = {0};
    for (; options.rank < options.world_size; options.rank++) {
        options.epoch = 5, options.reshuffles = 0;
        md_order *dealt = make_order(&options);
        options.epoch += options.reshuffles = (uint64_t)options.rank + 1;
        md_order *order = make_order(&options);
        int64_t unmoved = 0;
        for (int64_t position = 0; position < md_order_length(order); position++) {
            md_draw draw = md_order_at(order, position), before = md_order_at(dealt, position);
            CHECK(!seen[draw.index] && draw.key != before.key);
            seen[draw.index] = true;
            unmoved += draw.index == before.index;
        }
        CHECK(unmoved < md_order_length(order) / 10);
        md_order_release(dealt);
        md_order_release(order);
    }
    for (int64_t i = 0; i < options.length; i++)
        CHECK(seen[i]);
}

static void test_a_rank_looks_at_few_blocks_but_its_own(void) {
    md_random random = {.key = 1};
    md_order_options options = {.length = make_blocks(&random, MOST_BLOCKS, 1, 3),
                                .shuffle = true,
                                .rank = 700,
                                .world_size = 1024,
                                .window = 50 * ROW_BYTES};
    make_shards(&random, 20);
    looks = 0;
    md_order *order = make_order(&options);
    for (int64_t position = 0; position < md_order_length(order); position++)
        md_order_at(order, position);
    CHECK(looks < MOST_BLOCKS / 20);
    md_order_release(order);
}

/* Saved states rest on these. A change needs a new MD_ORDER_VERSION. */
static void test_orders_are_pinned(void) {
    static const uint64_t expected[] = {0x9111fc861bbd8c17, 0x0d2c8ed0f1c12a87, 0x4c8941b91d9a9b53};
    for (size_t i = 0; i < MD_COUNT_OF(expected); i++) {
        md_order_options options = {
            .length = make_blocks(&(md_random){.key = 1}, 200, 1, 30),
            .shuffle = true,
            .seed = 2,
            .epoch = 3,
            .rank = 1,
            .world_size = 3,
            .window = i ? 700 * ROW_BYTES : 0,
            .history = &(md_epoch_phase){2, .taken = 100},
            .history_count = 1,
        };
        if (i == 2)
            make_shards(&(md_random){.key = 1}, 3);
        md_order *order = make_order(&options);
        uint64_t hash = 0;
        for (int64_t position = 0; position < md_order_length(order); position++) {
            md_draw draw = md_order_at(order, position);
            hash = md_key_derive(md_key_derive(hash, (uint64_t)draw.index), draw.key);
            hash =
                md_key_derive(hash, (uint64_t)md_order_replacement(order, position, position % 9));
        }
        md_order_release(order);
        CHECK(hash == expected[i]);
    }
}

int main(void) {
    test_orders_are_pinned();
    for (uint64_t seed = 0; seed < 400; seed++)
        test_each_sample_comes_once_through_any_changes_of_ranks(seed, 2 + (int64_t)seed);
    for (uint64_t seed = 1; seed < 8; seed += 6) /* in stretches */
        test_each_sample_comes_once_through_any_changes_of_ranks(seed, MOST_BLOCKS);
    test_a_rank_looks_at_few_blocks_but_its_own();
    for (uint64_t seed = 0; seed < 20; seed++)
        test_a_window_bounds_the_blocks_that_are_held(seed);
    for (uint64_t seed = 0; seed < 20; seed++)
        test_ranks_in_different_passes_do_not_overlap(seed);
    return 0;
}
