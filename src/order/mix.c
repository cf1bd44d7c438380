/* A mixture. Each source is walked in cycles, which have all its samples in an order of their own.
 *
 * An epoch has a stretch of each walk, and so a piece of one cycle or of many. Every piece is
 * shared among the ranks in contiguous runs, so they all move on to the next cycle at about one
 * step. A piece is planned when it is reached, since there may be no end of them.
 *
 * Each set of ranks that has worked on the epoch is a level, whose draws are what the last left. */
#include "base/arena.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/thread.h"
#include "order/interleave.h"
#include "order/runs.h"
#include "order/shares.h"

typedef struct mix_level {
    md_epoch_phase phase;
    int64_t *starts; /* of each source's draws, as in md_interleaving */
    /* For each source: the fewest and the most of its draws that a rank took. */
    int64_t *fewest, *most;
} mix_level;

/* This rank's run of a piece. */
typedef struct piece_plan {
    int64_t number;
    int64_t first_turn;
    md_run_list runs;
} piece_plan;

typedef struct mix_source {
    md_mix_source given;
    int64_t first; /* of its samples, among all */
    md_block_list blocks;
    piece_plan plans[2]; /* the latest with an even and an odd number, under md_lock */
} mix_source;

typedef struct mix_order {
    md_order base;
    md_share share;
    bool shuffles;
    uint64_t key;
    mix_source *sources;
    size_t source_count;
    mix_level *levels;
    size_t level; /* the present one */
    md_arena arena;
} mix_order;

static md_interleaving pattern_of(const mix_order *order, size_t level, int64_t rank) {
    const mix_level *own = &order->levels[level];
    return (md_interleaving){own->starts, order->source_count, own->phase.world_size, rank};
}

/* A rank's part of the first so many draws that a source has at a level. */
static int64_t turns_in(const mix_level *level, size_t source, int64_t rank, int64_t draws) {
    int64_t ranks = level->phase.world_size, start = level->starts[source];
    return md_share_size(start + draws, ranks, rank) - md_share_size(start, ranks, rank);
}

static int64_t turns_taken(const mix_order *order, size_t level, size_t source, int64_t rank) {
    const mix_level *own = &order->levels[level];
    md_interleaving pattern = pattern_of(order, level, rank);
    int64_t length = md_share_size(own->starts[pattern.sources], pattern.ranks, rank);
    return md_interleave_count(&pattern, source, MD_MIN(own->phase.taken, length));
}

/* Of the first so many draws that a source has at a level, those that it leaves for the next. */
static int64_t draws_left(const mix_order *order, size_t level, size_t source, int64_t draws) {
    const mix_level *own = &order->levels[level], *next = own + 1;
    int64_t ranks = own->phase.world_size, left = 0;
    if (draws <= ranks * own->fewest[source])
        return 0;
    if (draws >= ranks * own->most[source])
        return draws - (own->starts[source + 1] - own->starts[source]) +
               (next->starts[source + 1] - next->starts[source]);
    for (int64_t rank = 0; rank < ranks; rank++) {
        int64_t turns =
            turns_in(own, source, rank, draws) - turns_taken(order, level, source, rank);
        left += MD_MAX(turns, 0);
    }
    return left;
}

typedef struct piece {
    const mix_order *order;
    size_t source;
    int64_t number;
} piece;

/* Among the draws that its source has at a level. */
static int64_t piece_start(piece at, size_t level) {
    const md_mix_source *source = &at.order->sources[at.source].given;
    int64_t start = MD_CLAMP(at.number * source->length - source->offset, 0, source->count);
    for (size_t i = 0; i < level; i++)
        start = draws_left(at.order, i, at.source, start);
    return start;
}

static int64_t piece_end(piece at, size_t level) {
    at.number++;
    return piece_start(at, level);
}

static md_run run_of(const void *context, size_t level, int64_t rank) {
    const piece *at = context;
    const mix_level *own = &at->order->levels[level];
    int64_t ranks = own->phase.world_size, base = own->starts[at->source];
    int64_t start = piece_start(*at, level), end = piece_end(*at, level);
    int64_t before = turns_in(own, at->source, rank, start);
    int64_t taken = turns_taken(at->order, level, at->source, rank) - before;
    return (md_run){md_share_start(base + end, ranks, rank) -
                        md_share_start(base + start, ranks, rank),
                    turns_in(own, at->source, rank, end) - before, MD_MAX(taken, 0)};
}

static int64_t first_turn(piece at) {
    const mix_order *order = at.order;
    return turns_in(&order->levels[order->level], at.source, order->share.rank,
                    piece_start(at, order->level));
}

static piece find_piece(const mix_order *order, size_t source, int64_t turn) {
    const md_mix_source *given = &order->sources[source].given;
    piece low = {order, source, 0}, middle = low;
    for (int64_t count = md_divide_up(given->offset + given->count, given->length); count > 1;) {
        middle.number = low.number + count / 2;
        low = first_turn(middle) <= turn ? middle : low;
        count -= count / 2;
    }
    return low;
}

static uint64_t cycle_key(piece at) {
    uint64_t cycle = at.order->sources[at.source].given.cycle + (uint64_t)at.number;
    return md_key_derive(md_key_derive(at.order->key, at.source), cycle);
}

/* Where it begins in its cycle. */
static int64_t piece_offset(piece at) {
    return at.number ? 0 : at.order->sources[at.source].given.offset;
}

static md_status plan_piece(piece at, piece_plan *plan, md_error *error) {
    const mix_order *order = at.order;
    const mix_source *source = &order->sources[at.source];
    *plan = (piece_plan){at.number, .first_turn = first_turn(at)};
    /* Its runs are those of the first ranks that took any of it. */
    md_run_levels levels = {run_of, .context = &at};
    int64_t size = piece_end(at, 0) - piece_start(at, 0);
    while (levels.first < order->level &&
           piece_end(at, levels.first + 1) - piece_start(at, levels.first + 1) == size)
        levels.first++;
    int64_t rank = order->share.rank, count = run_of(&at, order->level, rank).count;
    MD_TRY(md_runs_add(&plan->runs, &levels, order->level, rank, 0, count, error));
    if (!order->shuffles || !source->given.window)
        return MD_OK;
    md_shuffle_options shuffle = {cycle_key(at), cycle_key(at), piece_offset(at),
                                  .window_bytes = source->given.window,
                                  .starts_full = source->given.starts_full};
    return md_runs_shuffle(&plan->runs, &source->blocks, shuffle, error);
}

/* Finds a turn's place in a plan, if it has it. `needed_until` counts the source's turns. */
static bool look_up(const piece_plan *plan, int64_t turn, piece *at, md_run_place *place) {
    if (turn < plan->first_turn || turn >= plan->first_turn + plan->runs.length)
        return false;
    at->number = plan->number;
    *place = md_runs_at(&plan->runs, turn - plan->first_turn);
    place->needed_until += plan->first_turn;
    return true;
}

/* False when memory runs out. */
static bool find_place(piece *at, int64_t turn, md_run_place *place) {
    piece_plan *plans = at->order->sources[at->source].plans, plan;
    md_lock(plans);
    bool is_found = look_up(&plans[0], turn, at, place) || look_up(&plans[1], turn, at, place);
    md_unlock(plans);
    if (is_found)
        return true;
    md_error error;
    is_found = plan_piece(find_piece(at->order, at->source, turn), &plan, &error) == MD_OK &&
               look_up(&plan, turn, at, place);
    if (is_found) {
        md_lock(plans);
        piece_plan older = plans[plan.number % 2];
        plans[plan.number % 2] = plan;
        md_unlock(plans);
        plan = older;
    }
    md_runs_free(&plan.runs);
    return is_found;
}

static int64_t index_at(piece at, md_run_place place) {
    const mix_source *source = &at.order->sources[at.source];
    int64_t in_cycle = piece_offset(at) + place.position;
    if (!at.order->shuffles)
        return source->first + in_cycle;
    if (!source->given.window)
        return source->first + md_permute(cycle_key(at), source->given.length, in_cycle);
    return source->blocks.indices ? source->blocks.indices[place.sample] : place.sample;
}

static bool follows_blocks(const mix_order *order, const mix_source *source) {
    return source->given.window && (order->shuffles || !source->blocks.indices);
}

static int64_t all_turns(const mix_order *order, size_t source) {
    const mix_level *level = &order->levels[order->level];
    return turns_in(level, source, order->share.rank,
                    level->starts[source + 1] - level->starts[source]);
}

/* For the padding of a rank that has nothing else. */
static int64_t any_index(const mix_order *order) {
    const mix_source *source = order->sources;
    while (!source->given.count)
        source++;
    return source->first;
}

static md_draw mix_at(const md_order *base, int64_t position) {
    const mix_order *order = (const mix_order *)base;
    const md_share *share = &order->share;
    if (!share->own)
        return md_share_draw(share, position, 0, any_index(order));
    md_interleaving pattern = pattern_of(order, order->level, share->rank);
    int64_t turn;
    piece at = {order,
                .source = md_interleave_at(&pattern, MD_MIN(position, share->own - 1), &turn)};
    md_run_place place;
    if (!find_place(&at, turn, &place) || place.sample < 0)
        return (md_draw){.index = -1};
    int64_t overall = order->levels->starts[at.source] + piece_start(at, 0) + place.position;
    md_draw draw = md_share_draw(share, position, overall, index_at(at, place));
    draw.cycle = at.number;
    const mix_source *source = &order->sources[at.source];
    if (!follows_blocks(order, source))
        return draw;
    /* In stored order, a block has to outlast the other sources' draws before its next. */
    int64_t turns = MD_MIN(place.needed_until + !order->shuffles, all_turns(order, at.source));
    draw.block_needed_until = source->given.is_kept
                                  ? MD_NEEDED_THROUGHOUT
                                  : md_interleave_reach(&pattern, at.source, turns);
    return draw;
}

/* Of the same source, so that the shares hold. */
static int64_t mix_replacement(const md_order *base, int64_t position, int64_t attempt) {
    const mix_order *order = (const mix_order *)base;
    if (!order->share.own)
        return md_order_any_replacement(base, position, attempt);
    md_interleaving pattern = pattern_of(order, order->level, order->share.rank);
    int64_t turn;
    size_t number = md_interleave_at(&pattern, MD_MIN(position, order->share.own - 1), &turn);
    uint64_t key = mix_at(base, position).key;
    if (attempt < MD_NEAR_REPLACEMENTS) {
        int64_t near = md_order_near(key, attempt, turn, all_turns(order, number));
        return mix_at(base, md_interleave_reach(&pattern, number, near + 1) - 1).index;
    }
    const mix_source *source = &order->sources[number];
    int64_t far = md_order_far(key, attempt, source->given.length);
    return far < 0 ? far : source->first + far;
}

static void mix_clear(md_order *base) {
    mix_order *order = (mix_order *)base;
    for (size_t i = 0; i < order->source_count; i++)
        for (size_t parity = 0; parity < 2; parity++)
            md_runs_free(&order->sources[i].plans[parity].runs);
    md_arena_free(&order->arena);
}

static md_status take_source(mix_order *order, const md_mix_source *given,
                             const md_block_list *blocks, md_error *error) {
    int64_t first = order->base.domain, end = first + MD_CLAMP(given->length, 0, MD_LONGEST_MIX);
    if (given->count < 0 || given->count > MD_LONGEST_MIX || end > MD_LONGEST_MIX ||
        given->offset < 0 || given->offset >= MD_MAX(given->length, !given->count))
        return md_fail(error, MD_ERROR_ARGUMENT, "a source of the mixture is out of range");
    mix_source *source = &order->sources[order->source_count++];
    *source = (mix_source){*given, .first = first};
    order->base.domain = order->base.choices = end;
    if (!given->window || !given->count)
        return MD_OK;
    if (!blocks || md_blocks_end(blocks) < end)
        return md_fail(error, MD_ERROR_ARGUMENT, "a window needs a view of all the sources");
    source->blocks = *blocks;
    if (!md_blocks_narrow(&source->blocks, first, end))
        return md_fail(error, MD_ERROR_ARGUMENT, "two sources of the mixture share a block");
    order->base.follows_blocks |= follows_blocks(order, source);
    return MD_OK;
}

/* Counts what its ranks took, which gives the next level's draws. */
static void close_level(mix_order *order, size_t number) {
    mix_level *level = &order->levels[number], *next = level + 1;
    for (size_t i = 0; i < order->source_count; i++) {
        int64_t left = level->starts[i + 1] - level->starts[i];
        level->fewest[i] = left;
        for (int64_t rank = 0; rank < level->phase.world_size; rank++) {
            int64_t taken = turns_taken(order, number, i, rank);
            level->fewest[i] = MD_MIN(level->fewest[i], taken);
            level->most[i] = MD_MAX(level->most[i], taken);
            left -= taken;
        }
        next->starts[i + 1] = next->starts[i] + left;
    }
}

static md_status plan(mix_order *order, const md_order_options *options,
                      const md_block_list *blocks, md_error *error) {
    MD_TRY(md_share_plan(options, &order->share, error));
    order->base.length = order->share.length;
    size_t count = options->source_count;
    order->sources = md_arena_zeroed(&order->arena, count, sizeof *order->sources);
    order->levels = md_arena_zeroed(&order->arena, order->level + 1, sizeof *order->levels);
    int64_t *counts = md_arena_zeroed(&order->arena, order->level + 1, (3 * count + 1) * 8);
    if (!order->sources || !order->levels || !counts)
        return md_fail_memory(error);
    for (size_t i = 0; i <= order->level; i++, counts += 3 * count + 1)
        order->levels[i] =
            (mix_level){md_share_phase(options, i), counts + 2 * count, counts, counts + count};
    int64_t *starts = order->levels->starts;
    for (size_t i = 0; i < count; i++) {
        MD_TRY(take_source(order, &options->sources[i], blocks, error));
        starts[i + 1] = MD_MIN(starts[i] + options->sources[i].count, MD_LONGEST_MIX + 1);
    }
    if (starts[count] != options->length || options->length > MD_LONGEST_MIX)
        return md_fail(error, MD_ERROR_ARGUMENT, "the sources' counts must add up to the length");
    for (size_t i = 0; i < order->level; i++)
        close_level(order, i);
    return MD_OK;
}

md_status md_order_mixed(const md_order_options *options, const md_block_list *blocks,
                         md_order **order, md_error *error) {
    static const md_order_kind kind = {mix_at, mix_replacement, .clear = mix_clear};
    mix_order *made = md_order_allocate(&kind, sizeof *made, 0);
    if (!made)
        return md_fail_memory(error);
    made->shuffles = options->shuffle;
    made->key = md_key_derive(~options->seed, MD_KEY_SHUFFLE);
    made->level = options->history_count;
    return md_order_finish(&made->base, plan(made, options, blocks, error), order);
}
