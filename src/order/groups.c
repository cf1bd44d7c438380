/* Batches of one group each, made from the orders that the ranks would have had without groups.
 *
 * Every rank works out all ranks' steps, and lists its own. Those orders, end to end, number the
 * epoch's draws: their "ids". A later set of ranks shares out the ids that the earlier ones left.
 */
#include "base/arena.h"
#include "base/numbers.h"
#include "order/kinds.h"
#include "order/shares.h"
#include "order/step_maker.h"
#include "order/visits.h"

#include <inttypes.h>

enum {
    /* Of a window, one part in so many is for samples that wait, and the rest shuffles blocks. */
    WAITING_SHARE = 4,
    MOST_BUFFERED = 1 << 20, /* samples of all ranks */
    FEWEST_BUFFERED = 4,     /* steps */
    MOST_SPARES = 8,
};

typedef struct group_order {
    md_order base;
    MD_VECTOR(md_draw) draws;
    MD_VECTOR(int64_t) step_starts; /* then the end */
    MD_VECTOR(int64_t) step_groups;
    /* For replacements, so many of each group's samples from any rank: index + 1, or 0. */
    int64_t *spares;
    int64_t spares_each;
} group_order;

typedef struct grouping {
    const md_order_options *options;
    const md_block_list *blocks;
    group_order *order;
    MD_VECTOR(md_order *) lanes; /* the first ranks' orders */
    MD_VECTOR(int64_t) lane_starts;
    uint8_t *is_taken; /* a bit for each id */
    int64_t left;      /* ids */
    size_t group_count;
    bool is_by_source; /* no source of a mixture has two groups */
    int64_t steps_to_take;
    md_arena arena;
} grouping;

static md_status draw_of(const grouping *work, int64_t id, md_draw *draw, md_error *error) {
    size_t lane = md_find_run(work->lane_starts.items, work->lanes.count, id);
    *draw = md_order_at(work->lanes.items[lane], id - work->lane_starts.items[lane]);
    return draw->index < 0 ? md_fail_memory(error) : MD_OK;
}

/* A step of an earlier set of ranks. */
static md_status skip_step(void *context, const md_training_step *step, md_error *error) {
    (void)error;
    grouping *work = context;
    if (work->steps_to_take == 0)
        return MD_OK;
    work->steps_to_take--;
    work->left -= (int64_t)step->samples.count;
    for (size_t i = 0; i < step->samples.count; i++)
        work->is_taken[step->samples.items[i].id / 8] |= 1 << step->samples.items[i].id % 8;
    return MD_OK;
}

static md_status keep_spares(const grouping *work, const md_training_step *step, md_error *error) {
    int64_t each = work->order->spares_each;
    if (step->group < 0 || work->order->spares[step->group * each])
        return MD_OK;
    for (int64_t i = 0; i < MD_MIN(each, (int64_t)step->samples.count); i++) {
        md_draw draw;
        MD_TRY(draw_of(work, step->samples.items[i].id, &draw, error));
        work->order->spares[step->group * each + i] = draw.index + 1;
    }
    return MD_OK;
}

static md_status list_step(void *context, const md_training_step *step, md_error *error) {
    const grouping *work = context;
    const md_order_options *options = work->options;
    group_order *order = work->order;
    int64_t start = (int64_t)order->draws.count, last = step->samples.items[0].id;
    order->base.step_count++;
    MD_TRY(keep_spares(work, step, error));
    md_draw draw;
    for (size_t i = 0; i < step->samples.count; i++) {
        if (step->samples.items[i].rank != options->rank)
            continue;
        MD_TRY(draw_of(work, last = step->samples.items[i].id, &draw, error));
        MD_TRY(md_vector_push(&order->draws, draw, error));
    }
    int64_t size = md_divide_up((int64_t)step->samples.count, MD_MAX(options->world_size, 1));
    if (options->remainder == MD_REMAINDER_PAD && (int64_t)order->draws.count < start + size) {
        MD_TRY(draw_of(work, last, &draw, error));
        draw.key = md_key_derive(draw.key, (uint64_t)options->rank);
        draw.is_padding = true;
        MD_TRY(md_vector_push(&order->draws, draw, error));
    }
    if ((int64_t)order->draws.count == start)
        return MD_OK;
    MD_TRY(md_vector_push(&order->step_groups, step->group, error));
    return md_vector_push(&order->step_starts, (int64_t)order->draws.count, error);
}

/* That a part of the window has room for. */
static int64_t rows_in(const grouping *work, uint64_t share) {
    return (int64_t)(work->options->window / share / MD_MAX(work->blocks->row_bytes, 1));
}

static md_step_maker new_maker(grouping *work, size_t level) {
    const md_order_options *options = work->options;
    md_epoch_phase phase = md_share_phase(options, level);
    uint64_t key = md_key_derive(md_key_derive(options->seed, options->epoch), MD_KEY_STEPS);
    int64_t buffered = MOST_BUFFERED / (phase.world_size * phase.batch_size);
    if (options->window)
        buffered = MD_MIN(buffered, rows_in(work, 2 * WAITING_SHARE) / phase.batch_size);
    /* Where a step is of one source, to shuffle many would spoil the shares. */
    buffered = MD_MAX(work->is_by_source ? 0 : buffered, FEWEST_BUFFERED);
    return (md_step_maker){{phase.world_size, phase.batch_size, .group_count = work->group_count},
                           options->remainder,
                           options->shuffle ? (size_t)buffered : 0,
                           {.key = md_key_derive(key, level)},
                           level < options->history_count ? skip_step : list_step,
                           .context = work};
}

/* The first that no earlier set of ranks took, from `id` on. */
static int64_t next_left(const grouping *work, int64_t id) {
    while (work->is_taken[id / 8] >> id % 8 & 1)
        id++;
    return id;
}

/* Each rank has a contiguous run of the ids that are left. At the first level that is its lane. */
static void find_runs(const grouping *work, int64_t ranks, int64_t *firsts) {
    for (int64_t rank = 0, id = 0; rank < ranks; rank++) {
        firsts[rank] = id;
        for (int64_t size = md_share_size(work->left, ranks, rank); size > 0; size--)
            id = next_left(work, id) + 1;
    }
}

static md_status sample_of(const grouping *work, const md_balance *balance, int64_t id,
                           int64_t rank, md_grouped_sample *sample, md_error *error) {
    md_draw draw;
    MD_TRY(draw_of(work, id, &draw, error));
    *sample = (md_grouped_sample){work->options->groups[draw.index], rank, .block = -1};
    if (balance->groups && draw.block_needed_until < MD_NEEDED_THROUGHOUT) {
        md_block_row row = work->blocks->find(work->blocks->context, draw.index);
        sample->block = row.bytes ? (int64_t)row.block : -1;
        sample->is_packed = row.is_packed;
    }
    return MD_OK;
}

static md_status begin_balancing(grouping *work, md_balance *balance, md_error *error) {
    balance->block_count = work->blocks->count;
    MD_TRY(md_balance_init(balance, &work->arena, error));
    if (!balance->groups)
        return MD_OK;
    for (int64_t rank = 0, id = 0; rank < balance->ranks; rank++) {
        for (int64_t size = md_share_size(work->left, balance->ranks, rank); size > 0;
             size--, id++) {
            md_grouped_sample sample;
            MD_TRY(sample_of(work, balance, id = next_left(work, id), rank, &sample, error));
            md_balance_expect(balance, sample);
        }
    }
    md_balance_plan(balance, rows_in(work, WAITING_SHARE));
    return MD_OK;
}

static md_status make_steps(grouping *work, size_t level, md_error *error) {
    MD_SCOPED_BY(md_step_maker_free) md_step_maker maker = new_maker(work, level);
    int64_t ranks = maker.balance.ranks, total = work->left;
    int64_t *next = md_arena_zeroed(&work->arena, (size_t)ranks, sizeof *next);
    if (!next)
        return md_fail_memory(error);
    if (ranks > 1 && work->lanes.items[0]->follows_blocks)
        MD_TRY(begin_balancing(work, &maker.balance, error));
    find_runs(work, ranks, next);
    bool is_past = level < work->options->history_count;
    work->steps_to_take = md_share_phase(work->options, level).taken / maker.balance.batch_size;
    for (int64_t i = 0; i < total && (!is_past || work->steps_to_take > 0); i++) {
        int64_t rank = i % ranks, id = next_left(work, next[rank]);
        next[rank] = id + 1;
        md_grouped_sample sample;
        MD_TRY(sample_of(work, &maker.balance, id, rank, &sample, error));
        MD_TRY(md_step_maker_put(&maker, id, sample, error));
    }
    return md_step_maker_finish(&maker, error);
}

static md_status count_groups(grouping *work, int64_t samples, md_error *error) {
    const int64_t *groups = work->options->groups;
    if (work->options->sample_count != (size_t)samples)
        return md_fail(error, MD_ERROR_ARGUMENT, "each sample needs one group");
    for (int64_t i = 0; i < samples; i++) {
        if (groups[i] < 0 || groups[i] >= samples)
            return md_fail(error, MD_ERROR_ARGUMENT, "the group %" PRId64 " is out of range",
                           groups[i]);
        work->group_count = MD_MAX(work->group_count, (size_t)groups[i] + 1);
    }
    work->is_by_source = work->options->source_count > 0;
    for (size_t i = 0; i < work->options->source_count;
         groups += work->options->sources[i++].length)
        for (int64_t j = 1; j < work->options->sources[i].length; j++)
            work->is_by_source &= groups[j] == groups[0];
    return MD_OK;
}

static md_status make_lanes(grouping *work, md_error *error) {
    md_order_options lane = *work->options;
    md_mix_source *sources = md_arena_zeroed(&work->arena, lane.source_count, sizeof *sources);
    if (!sources)
        return md_fail_memory(error);
    for (size_t i = 0; i < lane.source_count; i++) {
        sources[i] = lane.sources[i];
        sources[i].window -= sources[i].window / WAITING_SHARE;
    }
    lane.sources = sources;
    lane.window -= lane.window / WAITING_SHARE;
    lane.world_size = md_share_phase(work->options, 0).world_size;
    lane.remainder = MD_REMAINDER_UNEVEN;
    lane.history_count = lane.reshuffles = 0;
    for (lane.rank = 0; lane.rank < lane.world_size; lane.rank++) {
        MD_TRY(md_vector_push(&work->lane_starts, work->left, error));
        MD_TRY(md_vector_reserve(&work->lanes, 1, error));
        MD_TRY(md_order_ungrouped(&lane, work->blocks, &work->lanes.items[lane.rank], error));
        work->left += work->lanes.items[work->lanes.count++]->length;
    }
    return MD_OK;
}

static void end_grouping(grouping *work) {
    for (size_t i = 0; i < work->lanes.count; i++)
        md_order_release(work->lanes.items[i]);
    free(work->lanes.items);
    free(work->lane_starts.items);
    md_arena_free(&work->arena);
}

static md_status plan(group_order *order, const md_order_options *options,
                      const md_block_list *blocks, md_error *error) {
    MD_TRY(md_share_plan(options, &(md_share){0}, error));
    for (size_t level = 0; level <= options->history_count; level++) {
        md_epoch_phase phase = md_share_phase(options, level);
        if (phase.batch_size < 1 || phase.batch_size > MD_LONGEST_MIX / phase.world_size)
            return md_fail(error, MD_ERROR_ARGUMENT, "the batch size is out of range");
    }
    MD_SCOPED_BY(end_grouping) grouping work = {options, blocks, .order = order};
    MD_TRY(make_lanes(&work, error));
    order->base.domain = work.lanes.items[0]->domain;
    MD_TRY(count_groups(&work, order->base.domain, error));
    work.is_taken = md_arena_zeroed(&work.arena, (size_t)work.left / 8 + 1, 1);
    order->spares_each =
        MD_MIN(order->base.domain / (int64_t)MD_MAX(work.group_count, 1) + 1, MOST_SPARES);
    order->spares =
        calloc(work.group_count * (size_t)order->spares_each + 1, sizeof *order->spares);
    if (!work.is_taken || !order->spares)
        return md_fail_memory(error);
    MD_TRY(md_vector_push(&order->step_starts, 0, error));
    for (size_t level = 0; level <= options->history_count; level++)
        MD_TRY(make_steps(&work, level, error));

    md_order *base = &order->base;
    base->length = (int64_t)order->draws.count;
    base->batch_ends = order->step_starts.items + 1;
    base->batch_count = (int64_t)order->step_groups.count;
    if (work.lanes.items[0]->follows_blocks)
        MD_TRY(md_visits_link(order->draws.items, base->length, blocks, options->memory_budget,
                              &base->links_blocks, error));
    base->follows_blocks = base->links_blocks;
    return MD_OK;
}

static md_draw group_at(const md_order *base, int64_t position) {
    return ((const group_order *)base)->draws.items[position];
}

static int64_t group_choice(const md_order *base, int64_t number) {
    return group_at(base, number).index;
}

/* Of the same group: from the steps after its own in turn, then from that, then from other ranks.
 * Where all those are bad so is its whole batch, whose slots then all get one sample of any group.
 */
static int64_t group_replacement(const md_order *base, int64_t position, int64_t attempt) {
    const group_order *order = (const group_order *)base;
    const int64_t *starts = order->step_starts.items, *groups = order->step_groups.items;
    size_t steps = order->step_groups.count, own = md_find_run(starts, steps, position);
    if (groups[own] < 0)
        return md_order_any_replacement(base, position, attempt);
    if (attempt >= MD_FAR_REPLACEMENTS)
        return -1;
    for (size_t i = 1; i <= steps; i++) {
        size_t step = (own + i) % steps;
        int64_t size = groups[step] == groups[own] ? starts[step + 1] - starts[step] : 0;
        if (attempt < size)
            return group_choice(base, starts[step] +
                                          md_permute(group_at(base, position).key, size, attempt));
        attempt -= size;
    }
    const int64_t *spares = order->spares + groups[own] * order->spares_each;
    for (int64_t i = 0; i < order->spares_each && spares[i]; i++)
        if (attempt-- == 0)
            return spares[i] - 1;
    return md_order_any_replacement(base, starts[own], attempt);
}

static void group_clear(md_order *base) {
    group_order *order = (group_order *)base;
    free(order->draws.items);
    free(order->step_starts.items);
    free(order->step_groups.items);
    free(order->spares);
}

md_status md_order_grouped(const md_order_options *options, const md_block_list *blocks,
                           md_order **order, md_error *error) {
    static const md_order_kind kind = {group_at, group_replacement, group_choice, group_clear};
    group_order *made = md_order_allocate(&kind, sizeof *made, 0);
    if (!made)
        return md_fail_memory(error);
    md_status status = plan(made, options, blocks, error);
    made->base.choices = made->base.length;
    return md_order_finish(&made->base, status, order);
}
