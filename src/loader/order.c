/* Sharing an epoch among ranks, and sharing out again what an earlier set of ranks left. */
#include "loader/order.h"

#include "base/numbers.h"
#include "base/random.h"
#include "loader/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    NEAR_STAND_INS = 8,
    NEAR_POSITIONS = 256,
    FAR_STAND_INS = 1000
};

/* What each key that is derived from the epoch's is for. */
enum {
    KEY_SHUFFLE,
    KEY_SAMPLES,
    KEY_PADDING,
    KEY_LISTS
};

typedef enum order_kind {
    TAKING_TURNS, /* rank r has positions r, r + world size, ... of the whole epoch */
    IN_RUNS,      /* each rank has a contiguous run of it */
    LISTED,
} order_kind;

/* Consecutive positions of one of the runs that the epoch began with. */
typedef struct segment {
    int64_t run_start, run_count;
    int64_t offset, count; /* in that run */
    md_shuffle window;
} segment;

struct md_order {
    md_refcount holders;
    order_kind kind;
    md_order_options options; /* without its history */
    uint64_t key, shuffle_key, sample_key;
    int64_t length;
    int64_t own;  /* of `length`, the samples that are not padding */
    int64_t done; /* positions of the whole epoch that the history took; a list's offset */
    MD_VECTOR(segment) segments;
    MD_VECTOR(int64_t) segment_starts;
    int64_t *list;
};

/* `total` samples, in runs that differ by at most one. */
static int64_t run_start(int64_t total, int64_t ranks, int64_t rank) {
    return total / ranks * rank + MD_MIN(rank, total % ranks);
}

static int64_t run_count(int64_t total, int64_t ranks, int64_t rank) {
    return total / ranks + (rank < total % ranks);
}

static int64_t left_after(int64_t total, md_stretch stretch) {
    return stretch.taken > total / stretch.world_size ? 0
                                                      : total - stretch.taken * stretch.world_size;
}

/* The samples that are shared out at each level: the epoch, then what each stretch left. */
typedef struct levels {
    const md_stretch *history;
    const int64_t *totals;
    int64_t first_world_size;
} levels;

/* Adds the segments behind some samples of `level`. Those of level 0 are the first runs, end to
 * end; those of a later level are the unread ends of the runs of the level before. */
static md_status add_segments(md_order *order, const levels *all, size_t level, int64_t start,
                              int64_t count, md_error *error) {
    int64_t ranks = level ? all->history[level - 1].world_size : all->first_world_size;
    int64_t taken = level ? all->history[level - 1].taken : 0;
    int64_t total = all->totals[level ? level - 1 : 0];
    for (int64_t rank = 0; rank < ranks && count > 0; rank++) {
        int64_t first = run_start(total, ranks, rank), size = run_count(total, ranks, rank);
        int64_t left = MD_MAX(size - taken, 0), used = MD_MIN(count, left - start);
        if (used <= 0) {
            start -= left;
            continue;
        }
        if (level > 1) {
            MD_TRY(add_segments(order, all, level - 1, first + taken + start, used, error));
        } else {
            segment part = {first, size, taken + start, used, .window = {0}};
            MD_TRY(md_vector_push(&order->segments, part, error));
        }
        start = 0;
        count -= used;
    }
    return MD_OK;
}

static md_status plan_runs(md_order *order, const levels *all, size_t level,
                           const md_block_list *blocks, md_error *error) {
    const md_order_options *options = &order->options;
    int64_t total = all->totals[level];
    int64_t start = run_start(total, options->world_size, options->rank);
    MD_TRY(add_segments(order, all, level, start, order->own, error));
    if (order->own == 0 && order->length > 0) /* it has only padding, and none of its own */
        MD_TRY(add_segments(order, all, level, options->rank % total, 1, error));
    int64_t position = 0;
    for (size_t i = 0; i < order->segments.count; i++) {
        segment *part = &order->segments.items[i];
        MD_TRY(md_vector_push(&order->segment_starts, position, error));
        position += part->count;
        if (options->shuffle)
            MD_TRY(md_shuffle_plan(&part->window, blocks, order->shuffle_key, part->run_start,
                                   part->run_count, options->window, error));
    }
    return MD_OK;
}

static md_status plan(md_order *order, const md_stretch *history, size_t level,
                      const md_block_list *blocks, md_error *error) {
    const md_order_options *options = &order->options;
    int64_t *totals = malloc((level + 1) * sizeof *totals);
    if (!totals)
        return md_fail_memory(error);
    totals[0] = options->length;
    for (size_t i = 0; i < level; i++)
        totals[i + 1] = left_after(totals[i], history[i]);
    int64_t total = totals[level], ranks = options->world_size;
    int64_t own = run_count(total, ranks, options->rank);
    order->length = options->remainder == MD_REMAINDER_PAD    ? md_divide_up(total, ranks)
                    : options->remainder == MD_REMAINDER_DROP ? total / ranks
                                                              : own;
    order->own = MD_MIN(own, order->length);
    order->done = options->length - total;
    levels all = {history, totals, level ? history[0].world_size : ranks};
    md_status status =
        order->kind == IN_RUNS ? plan_runs(order, &all, level, blocks, error) : MD_OK;
    free(totals);
    return status;
}

static md_order *new_order(const md_order_options *options, order_kind kind) {
    md_order *order = calloc(1, sizeof *order);
    if (!order)
        return NULL;
    atomic_init(&order->holders, 1);
    order->kind = kind;
    order->options = *options;
    order->options.history = NULL;
    order->options.world_size = MD_MAX(options->world_size, 1);
    order->options.view = kind == IN_RUNS && options->view ? md_view_retain(options->view) : NULL;
    order->key = md_key_derive(options->seed, options->epoch);
    order->shuffle_key = md_key_derive(order->key, KEY_SHUFFLE);
    order->sample_key = md_key_derive(order->key, KEY_SAMPLES);
    return order;
}

md_status md_order_over_blocks(const md_order_options *options, const md_block_list *blocks,
                               md_order **order, md_error *error) {
    if (options->length < 0 || options->rank < 0 || options->rank >= MD_MAX(options->world_size, 1))
        return md_fail(error, MD_ERROR_ARGUMENT, "the length or the rank is out of range");
    for (size_t i = 0; i < options->history_count; i++)
        if (options->history[i].world_size < 1 || options->history[i].taken < 0)
            return md_fail(error, MD_ERROR_ARGUMENT, "the history of the epoch is out of range");
    if (options->window && (!blocks || blocks->starts[blocks->count] != options->length))
        return md_fail(error, MD_ERROR_ARGUMENT, "a window needs a view of the same length");
    md_order *made = new_order(options, options->window ? IN_RUNS : TAKING_TURNS);
    if (!made)
        return md_fail_memory(error);
    md_status status = plan(made, options->history, options->history_count, blocks, error);
    if (status == MD_OK)
        *order = made;
    else
        md_order_release(made);
    return status;
}

static uint64_t view_block_bytes(const void *context, size_t block) {
    const md_view *view = context;
    return view->blocks.items[block].bytes;
}

md_status md_order_new(const md_order_options *options, md_order **order, md_error *error) {
    const md_view *view = options->view;
    if (!view)
        return md_order_over_blocks(options, NULL, order, error);
    md_block_list blocks = {view->blocks.count, view->member_starts, view_block_bytes, view};
    return md_order_over_blocks(options, &blocks, order, error);
}

md_status md_order_from_list(const md_order_options *options, const int64_t *indices, int64_t count,
                             int64_t offset, md_order **order, md_error *error) {
    for (int64_t i = 0; i < count; i++)
        if (indices[i] < 0 || indices[i] >= options->length)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "index %" PRId64 " is out of range for %" PRId64 " samples", indices[i],
                           options->length);
    md_order *made = new_order(options, LISTED);
    if (made)
        made->list = calloc((size_t)count + 1, sizeof *made->list);
    if (!made || !made->list) {
        md_order_release(made);
        return md_fail_memory(error);
    }
    if (count > 0)
        memcpy(made->list, indices, (size_t)count * sizeof *indices);
    made->length = made->own = count;
    made->done = offset;
    made->sample_key = md_key_derive(md_key_derive(made->key, KEY_LISTS), (uint64_t)options->rank);
    *order = made;
    return MD_OK;
}

md_order *md_order_retain(md_order *order) {
    md_refcount_add(&order->holders);
    return order;
}

void md_order_release(md_order *order) {
    if (!order || !md_refcount_drop(&order->holders))
        return;
    for (size_t i = 0; i < order->segments.count; i++)
        md_shuffle_free(&order->segments.items[i].window);
    free(order->segments.items);
    free(order->segment_starts.items);
    free(order->list);
    md_view_release(order->options.view);
    free(order);
}

int64_t md_order_length(const md_order *order) {
    return order->length;
}

int64_t md_order_domain(const md_order *order) {
    return order->options.length;
}

static bool is_scattered(const md_order *order) {
    return !order->options.shuffle && order->options.view && order->options.view->places;
}

bool md_order_follows_blocks(const md_order *order) {
    return order->kind == IN_RUNS && !is_scattered(order);
}

/* Each of these sets the draw's index, and returns its position in the whole epoch. */

static int64_t draw_in_turn(const md_order *order, int64_t position, md_draw *draw) {
    const md_order_options *options = &order->options;
    int64_t turn = position * options->world_size + options->rank;
    int64_t overall = order->done + turn % (options->length - order->done);
    draw->index =
        options->shuffle ? md_permute(order->shuffle_key, options->length, overall) : overall;
    return overall;
}

static int64_t draw_from_run(const md_order *order, int64_t position, md_draw *draw) {
    position = MD_MIN(position, MD_MAX(order->own - 1, 0)); /* padding repeats the last sample */
    size_t number = md_find_run(order->segment_starts.items, order->segments.count, position);
    const segment *part = &order->segments.items[number];
    int64_t shift = part->offset - order->segment_starts.items[number];
    int64_t overall = part->run_start + position + shift;
    const md_view *view = order->options.view;
    if (!order->options.shuffle) {
        draw->index = overall;
        if (!is_scattered(order))
            draw->block_needed_until = position + 1;
        return overall;
    }
    int64_t until, sample = md_shuffle_at(&part->window, position + shift, &until);
    draw->index = view && view->by_block ? view->by_block[sample] : sample;
    draw->block_needed_until = MD_MIN(until, part->offset + part->count) - shift;
    return overall;
}

md_draw md_order_at(const md_order *order, int64_t position) {
    md_draw draw = {.is_padding = position >= order->own, .block_needed_until = MD_NEEDED_ALWAYS};
    int64_t overall = order->done + position;
    if (order->kind == LISTED)
        draw.index = order->list[position];
    else if (order->kind == IN_RUNS)
        overall = draw_from_run(order, position, &draw);
    else
        overall = draw_in_turn(order, position, &draw);
    draw.key = draw.is_padding ? md_key_derive(md_key_derive(order->key, KEY_PADDING),
                                               (uint64_t)order->options.rank)
                               : md_key_derive(order->sample_key, (uint64_t)overall);
    return draw;
}

int64_t md_order_stand_in(const md_order *order, int64_t position, int64_t attempt) {
    uint64_t key = md_order_at(order, position).key;
    if (attempt < NEAR_STAND_INS) {
        int64_t first = MD_MAX(position - NEAR_POSITIONS, 0);
        int64_t end = MD_MIN(position + NEAR_POSITIONS, order->length);
        md_random random = {.key = ~key, .counter = (uint64_t)attempt};
        int64_t near = first + (int64_t)md_random_below(&random, (uint64_t)(end - first));
        return md_order_at(order, near).index;
    }
    attempt -= NEAR_STAND_INS;
    int64_t choices = order->kind == LISTED ? order->length : order->options.length;
    if (attempt >= MD_MIN(choices, FAR_STAND_INS))
        return -1;
    int64_t choice = md_permute(key, choices, attempt);
    return order->kind == LISTED ? order->list[choice] : choice;
}
