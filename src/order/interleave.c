#include "order/interleave.h"

#include "order/shares.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

__extension__ typedef __int128 wide;

/* The sources from `low` to before `high`, of which there are at least two, in halves. */
typedef struct split {
    size_t middle;
    int64_t all, left; /* the rank's draws of them, and of the first half */
    int64_t phase;     /* below `all` */
} split;

static split split_of(const md_interleaving *pattern, size_t low, size_t high) {
    size_t middle = (low + high) / 2;
    int64_t ranks = pattern->ranks, rank = pattern->rank;
    int64_t before = md_share_size(pattern->starts[low], ranks, rank);
    int64_t all = md_share_size(pattern->starts[high], ranks, rank) - before;
    uint64_t fraction = (UINT64_C(1) << 63) + (uint64_t)rank * GOLDEN_RATIO;
    return (split){middle, all, md_share_size(pattern->starts[middle], ranks, rank) - before,
                   (int64_t)((wide)fraction * all >> 64)};
}

/* Of its first `draws`, those of the first half. */
static int64_t on_left(split halves, int64_t draws) {
    return draws ? (int64_t)(((wide)draws * halves.left + halves.phase) / halves.all) : 0;
}

size_t md_interleave_at(const md_interleaving *pattern, int64_t position, int64_t *turn) {
    size_t low = 0, high = pattern->sources;
    while (high - low > 1) {
        split halves = split_of(pattern, low, high);
        int64_t before = on_left(halves, position);
        bool is_left = on_left(halves, position + 1) > before;
        position = is_left ? before : position - before;
        *(is_left ? &high : &low) = halves.middle;
    }
    *turn = position;
    return low;
}

int64_t md_interleave_count(const md_interleaving *pattern, size_t source, int64_t position) {
    for (size_t low = 0, high = pattern->sources; high - low > 1;) {
        split halves = split_of(pattern, low, high);
        int64_t before = on_left(halves, position);
        bool is_left = source < halves.middle;
        position = is_left ? before : position - before;
        *(is_left ? &high : &low) = halves.middle;
    }
    return position;
}

/* Among the draws of the sources from `low` to before `high`. It inverts on_left. */
static int64_t reach(const md_interleaving *pattern, size_t source, int64_t turns, size_t low,
                     size_t high) {
    if (high - low == 1)
        return turns;
    split halves = split_of(pattern, low, high);
    if (source < halves.middle) {
        wide draws = reach(pattern, source, turns, low, halves.middle);
        return (int64_t)((draws * halves.all - halves.phase - 1) / halves.left) + 1;
    }
    wide draws = reach(pattern, source, turns, halves.middle, high);
    return (int64_t)(((draws - 1) * halves.all + halves.phase) / (halves.all - halves.left)) + 1;
}

int64_t md_interleave_reach(const md_interleaving *pattern, size_t source, int64_t turns) {
    return reach(pattern, source, turns, 0, pattern->sources);
}
