#include "order/balance.h"

#include "base/numbers.h"

#include <math.h>

enum {
    MOST_COUNTS = 1 << 22,
    MOST_SLACK = 128,      /* in batches, since each step goes through all that wait */
    BLOCKS_PER_SHARED = 8, /* of which one may be read by two ranks */
};

typedef struct md_group_balance {
    int64_t *waiting, *coming; /* of each rank */
    int64_t all_coming;
    int64_t mingled;     /* of those, the ones in blocks with other groups */
    int64_t ready_ranks; /* which have a batch waiting */
    int64_t slack;       /* more samples than a batch that may wait, for each rank */
} md_group_balance;

typedef struct md_block_balance {
    int64_t count;
    int64_t group, rank; /* of its first sample; the second changes where it is moved */
    int64_t partner;     /* the second rank that reads it, plus one; or 0 */
    bool is_mingled;     /* it has other groups, or other ranks */
} md_block_balance;

md_status md_balance_init(md_balance *balance, md_arena *arena, md_error *error) {
    size_t ranks = (size_t)balance->ranks, count = balance->group_count;
    if (count > MOST_COUNTS / ranks)
        return MD_OK;
    int64_t *counts = md_arena_zeroed(arena, 2 * count * ranks, sizeof *counts);
    balance->groups = md_arena_zeroed(arena, count, sizeof *balance->groups);
    balance->blocks = md_arena_zeroed(arena, balance->block_count, sizeof *balance->blocks);
    if (!counts || !balance->groups || !balance->blocks)
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++, counts += 2 * ranks)
        balance->groups[i] = (md_group_balance){counts, .coming = counts + ranks};
    return MD_OK;
}

void md_balance_expect(md_balance *balance, md_grouped_sample sample) {
    md_group_balance *group = &balance->groups[sample.group];
    group->coming[sample.rank]++;
    group->all_coming++;
    if (sample.block < 0)
        return;
    group->mingled++;
    md_block_balance *block = &balance->blocks[sample.block];
    if (block->count++ == 0)
        *block = (md_block_balance){1, sample.group, .rank = sample.rank};
    block->is_mingled |= block->group != sample.group || block->rank != sample.rank;
}

static int64_t stock_of(const md_group_balance *group, int64_t rank, bool with_coming) {
    return group->waiting[rank] + (with_coming ? group->coming[rank] : 0);
}

/* Of equals, the first from `rank` on. */
static int64_t poorest(const md_group_balance *group, int64_t ranks, int64_t rank,
                       bool with_coming) {
    int64_t found = rank;
    for (int64_t i = 1, other = rank; i < ranks; i++) {
        other = other + 1 < ranks ? other + 1 : 0;
        if (stock_of(group, other, with_coming) < stock_of(group, found, with_coming))
            found = other;
    }
    return found;
}

static void move_block(md_balance *balance, md_block_balance *block) {
    md_group_balance *group = &balance->groups[block->group];
    group->mingled -= block->count;
    if (group->coming[block->rank] <= group->all_coming / balance->ranks)
        return;
    int64_t other = poorest(group, balance->ranks, block->rank, true);
    if (group->coming[block->rank] - group->coming[other] <= block->count)
        return;
    group->coming[block->rank] -= block->count;
    group->coming[other] += block->count;
    block->rank = other;
}

/* By chance, ranks differ by about the root of a group's size. A block of one group is not read
 * while all its samples wait, so those take no memory. */
void md_balance_plan(md_balance *balance, int64_t slack) {
    for (size_t i = 0; i < balance->block_count; i++)
        if (balance->blocks[i].count && !balance->blocks[i].is_mingled)
            move_block(balance, &balance->blocks[i]);
    double total = 0, most = MOST_SLACK * (double)balance->batch_size;
    for (size_t i = 0; i < balance->group_count; i++)
        total += sqrt((double)balance->groups[i].mingled);
    for (size_t i = 0; i < balance->group_count; i++) {
        md_group_balance *group = &balance->groups[i];
        double mingled = (double)group->mingled, all = (double)group->all_coming;
        group->slack =
            (int64_t)(mingled > 0 ? fmin((double)slack * all / sqrt(mingled) / total, most) : most);
    }
}

static int64_t choose_rank(const md_balance *balance, md_grouped_sample sample) {
    const md_group_balance *group = &balance->groups[sample.group];
    md_block_balance *block = &balance->blocks[sample.block];
    /* Once the slack covers the chance in what is to come, it is the totals that must be equal. */
    bool is_ending =
        sqrt((double)group->all_coming / (double)balance->ranks) <= (double)group->slack;
    int64_t other = block->partner ? block->partner - 1
                                   : poorest(group, balance->ranks, sample.rank, is_ending);
    int64_t margin = block->partner || is_ending ? 0 : group->slack / 2;
    if (stock_of(group, sample.rank, is_ending) - stock_of(group, other, is_ending) <= margin)
        return sample.rank;
    block->partner = other + 1;
    return other;
}

int64_t md_balance_place(md_balance *balance, md_grouped_sample sample) {
    if (!balance->groups)
        return sample.rank;
    md_group_balance *group = &balance->groups[sample.group];
    bool is_whole = sample.block >= 0 && !balance->blocks[sample.block].is_mingled;
    sample.rank = is_whole ? balance->blocks[sample.block].rank : sample.rank;
    group->coming[sample.rank]--;
    group->all_coming--;
    if (!is_whole && sample.is_packed && sample.block % BLOCKS_PER_SHARED == 0)
        sample.rank = choose_rank(balance, sample);
    group->ready_ranks += ++group->waiting[sample.rank] == balance->batch_size;
    return sample.rank;
}

bool md_balance_is_due(const md_balance *balance, int64_t group, int64_t waiting) {
    const md_group_balance *own = balance->groups ? &balance->groups[group] : NULL;
    return !own || own->ready_ranks == balance->ranks ||
           waiting / balance->ranks >= balance->batch_size + own->slack;
}

void md_balance_take(md_balance *balance, int64_t group, int64_t rank) {
    md_group_balance *own = balance->groups ? &balance->groups[group] : NULL;
    if (own)
        own->ready_ranks -= own->waiting[rank]-- == balance->batch_size;
}
