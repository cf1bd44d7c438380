#include "order/deal.h"

#include "base/numbers.h"
#include "base/random.h"

enum {
    /* A window that starts full is for data in class order, where a shard may be one class. */
    SHARDS_IN_WIDE_PILE = 2048,
    STRETCH_BLOCKS = 1 << 16,
};

/* What each key that is derived here is for. */
enum {
    KEY_BLOCKS,
    KEY_RUN,
    KEY_SHARDS
};

size_t md_blocks_find(const md_block_list *blocks, int64_t sample) {
    size_t low = blocks->first;
    for (size_t count = blocks->count; count > 1; count -= count / 2)
        low += blocks->start(blocks->context, low + count / 2) <= sample ? count / 2 : 0;
    return low;
}

bool md_blocks_narrow(md_block_list *blocks, int64_t first, int64_t end) {
    size_t low = md_blocks_find(blocks, first);
    blocks->count = md_blocks_find(blocks, end - 1) + 1 - low;
    blocks->first = low;
    for (; blocks->shard_count && blocks->shards[1].sample <= first; blocks->shard_count--)
        blocks->shards++;
    while (blocks->shard_count && blocks->shards[blocks->shard_count - 1].sample >= end)
        blocks->shard_count--;
    return blocks->start(blocks->context, low) == first && md_blocks_end(blocks) == end;
}

static bool has_piles(const md_dealt_run *run) {
    return run->blocks.shard_count > MD_SHARDS_IN_PILE;
}

/* Piles differ by at most one shard. */
static size_t count_piles(const md_dealt_run *run) {
    int64_t most = run->options.starts_full ? SHARDS_IN_WIDE_PILE : MD_SHARDS_IN_PILE;
    return (size_t)md_divide_up((int64_t)run->blocks.shard_count, most);
}

/* The turn of its first shard. */
static size_t pile_start(const md_dealt_run *run, size_t pile) {
    return pile * run->blocks.shard_count / count_piles(run);
}

static const md_shard_start *shard_at(const md_dealt_run *run, size_t turn) {
    uint64_t key = md_key_derive(run->options.deal_key, KEY_SHARDS);
    return &run->blocks.shards[md_permute(key, (int64_t)run->blocks.shard_count, (int64_t)turn)];
}

static uint64_t run_key(const md_dealt_run *run) {
    return md_key_derive(md_key_derive(run->options.shuffle_key, KEY_RUN),
                         (uint64_t)run->options.start);
}

static bool is_reshuffled(const md_dealt_run *run) {
    return run->options.shuffle_key != run->options.deal_key;
}

/* ---- A stretch's window ---- */

/* A pile's blocks, numbered shard after shard. */
typedef struct pile {
    MD_VECTOR(int64_t) starts;
    MD_VECTOR(size_t) firsts; /* each shard's first block */
    uint64_t key;
} pile;

static void free_pile(pile *blocks) {
    free(blocks->starts.items);
    free(blocks->firsts.items);
}

static md_status gather(const md_dealt_run *run, size_t number, pile *made, md_error *error) {
    made->key = md_key_derive(run->options.deal_key, KEY_BLOCKS);
    MD_TRY(md_vector_push(&made->starts, 0, error));
    if (!has_piles(run))
        return md_vector_push(&made->firsts, run->blocks.first, error);
    made->key = md_key_derive(made->key, number);
    int64_t count = 0;
    for (size_t turn = pile_start(run, number); turn < pile_start(run, number + 1); turn++) {
        const md_shard_start *shard = shard_at(run, turn);
        count += (int64_t)(shard[1].block - shard->block);
        MD_TRY(md_vector_push(&made->firsts, shard->block, error));
        MD_TRY(md_vector_push(&made->starts, count, error));
    }
    return MD_OK;
}

static md_status add_hand(const md_dealt_run *run, const md_hand *hand, md_pieces *pieces,
                          md_error *error) {
    const md_block_list *blocks = &run->blocks;
    MD_SCOPED_BY(free_pile) pile own = {0};
    MD_TRY(gather(run, hand->pile, &own, error));
    int64_t passed = 0, end = hand->start + hand->count;
    for (int64_t i = 0; passed < end; i++) {
        int64_t number = md_permute(own.key, (int64_t)hand->blocks, i);
        size_t shard = md_find_run(own.starts.items, own.firsts.count, number);
        size_t block = own.firsts.items[shard] + (size_t)(number - own.starts.items[shard]);
        int64_t first = blocks->start(blocks->context, block);
        int64_t size = blocks->start(blocks->context, block + 1) - first;
        int64_t from = MD_MAX(passed, hand->start), to = MD_MIN(passed + size, end);
        if (from < to)
            MD_TRY(md_vector_push(pieces,
                                  ((md_piece){first + from - passed, to - from,
                                              blocks->bytes(blocks->context, block)}),
                                  error));
        passed += size;
    }
    return MD_OK;
}

static md_status plan_stretch(const md_dealt_run *run, size_t number, md_shuffle_window *window,
                              md_error *error) {
    const md_stretch *stretch = &run->stretches.items[number];
    uint64_t key = number ? md_key_derive(run_key(run), number) : run_key(run);
    MD_SCOPED md_pieces all = {0};
    for (size_t i = stretch->first_hand; i < stretch->end_hand; i++) {
        MD_SCOPED md_pieces own = {0};
        MD_TRY(add_hand(run, &run->hands.items[i], &own, error));
        for (int64_t k = 0, count = (int64_t)own.count; k < count; k++) {
            int64_t turn = is_reshuffled(run) ? md_permute(~key + i, count, k) : k;
            MD_TRY(md_vector_push(&all, own.items[turn], error));
        }
    }
    return md_shuffle_plan(window, &all, key, run->options.window_bytes, run->options.starts_full,
                           error);
}

static void free_window(md_shuffle_window *window) {
    if (window)
        md_shuffle_free(window);
    free(window);
}

/* Or NULL, if memory ran out. */
static const md_shuffle_window *window_of(const md_dealt_run *run, size_t number) {
    md_shuffle_window *known = run->stretches.items[number].window;
    if (known)
        return known;
    md_error ignored;
    md_shuffle_window *made = calloc(1, sizeof *made);
    if (made && plan_stretch(run, number, made, &ignored) == MD_OK &&
        atomic_compare_exchange_strong(&run->stretches.items[number].window, &known, made))
        return made;
    free_window(made);
    return known;
}

int64_t md_dealt_at(const md_dealt_run *run, int64_t position, int64_t *needed_until) {
    size_t number = md_find_run(run->starts.items, run->starts.count, position);
    const md_shuffle_window *window = window_of(run, number);
    int64_t start = run->starts.items[number], until = 0;
    int64_t sample = window ? md_shuffle_at(window, position - start, &until) : -1;
    *needed_until = start + until;
    return sample;
}

/* ---- The run ---- */

static md_status find_hands(md_dealt_run *run, md_error *error) {
    int64_t start = run->options.start, end = start + run->options.count, passed = 0;
    if (!has_piles(run))
        return md_vector_push(&run->hands, ((md_hand){0, run->blocks.count, start, end - start}),
                              error);
    for (md_hand hand = {0}; passed < end; hand.pile++) {
        int64_t size = 0;
        hand.blocks = 0;
        for (size_t turn = pile_start(run, hand.pile), last = pile_start(run, hand.pile + 1);
             turn < last; turn++) {
            const md_shard_start *shard = shard_at(run, turn);
            size += shard[1].sample - shard->sample;
            hand.blocks += shard[1].block - shard->block;
        }
        hand.start = MD_MAX(start - passed, 0);
        hand.count = MD_MIN(size, end - passed) - hand.start;
        if (hand.count > 0)
            MD_TRY(md_vector_push(&run->hands, hand, error));
        passed += size;
    }
    return MD_OK;
}

static void reshuffle_hands(md_dealt_run *run) {
    md_random random = {.key = md_key_derive(~run_key(run), KEY_SHARDS)};
    for (size_t i = 1; i < run->hands.count; i++) {
        md_hand *other = &run->hands.items[md_random_below(&random, i + 1)], held = *other;
        *other = run->hands.items[i];
        run->hands.items[i] = held;
    }
}

md_status md_deal(md_dealt_run *run, const md_block_list *blocks, const md_shuffle_options *options,
                  md_error *error) {
    run->blocks = *blocks;
    run->options = *options;
    MD_TRY(find_hands(run, error));
    if (is_reshuffled(run))
        reshuffle_hands(run);
    int64_t position = 0;
    for (size_t first = 0, end = 0; first < run->hands.count; first = end) {
        MD_TRY(md_vector_push(&run->starts, position, error));
        for (size_t size = 0; end < run->hands.count && size < STRETCH_BLOCKS; end++) {
            size += run->hands.items[end].blocks;
            position += run->hands.items[end].count;
        }
        MD_TRY(md_vector_push(&run->stretches, ((md_stretch){first, end, NULL}), error));
    }
    return run->stretches.count > 1 || window_of(run, 0) ? MD_OK : md_fail_memory(error);
}

void md_dealt_free(md_dealt_run *run) {
    for (size_t i = 0; i < run->stretches.count; i++)
        free_window(run->stretches.items[i].window);
    free(run->hands.items);
    free(run->stretches.items);
    free(run->starts.items);
}
