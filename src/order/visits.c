#include "order/visits.h"

#include "base/arena.h"
#include "base/numbers.h"

/* A block's draws after the one at hand, up to the next read of it. */
typedef struct visit {
    int64_t end_of_first; /* 0 if there is none */
    int64_t cycle;        /* the earliest */
    bool is_kept;
} visit;

/* A later cycle reads the block again, or it would hold all its source. */
static void link_draws(md_draw *draws, int64_t count, const md_block_list *blocks, visit *visits,
                       bool *is_follower) {
    for (int64_t position = count; position-- > 0;) {
        md_draw *draw = &draws[position];
        if (draw->block_needed_until >= MD_NEEDED_THROUGHOUT)
            continue;
        visit *later = &visits[blocks->find(blocks->context, draw->index).block];
        bool joins = later->end_of_first && later->cycle <= draw->cycle;
        draw->block_needed_until = joins ? later->end_of_first : position + 1;
        if (joins)
            is_follower[later->end_of_first - 1] = true;
        later->cycle = joins ? later->cycle : draw->cycle;
        later->end_of_first = position + 1;
    }
}

static bool fits(const md_draw *draws, int64_t count, const md_block_list *blocks, visit *visits,
                 const bool *is_follower, uint64_t budget) {
    uint64_t held = 0;
    for (int64_t position = 0; position < count && held <= budget; position++) {
        int64_t until = draws[position].block_needed_until;
        if (until == MD_NEEDED_ALWAYS)
            continue;
        md_block_row row = blocks->find(blocks->context, draws[position].index);
        if (until == MD_NEEDED_THROUGHOUT) {
            held += visits[row.block].is_kept ? 0 : blocks->bytes(blocks->context, row.block);
            visits[row.block].is_kept = true;
        } else if (is_follower[position]) {
            held -= row.bytes;
        } else {
            for (int64_t at = position; draws[at].block_needed_until > at + 1; held += row.bytes)
                at = draws[at].block_needed_until - 1;
        }
    }
    return held <= budget;
}

md_status md_visits_link(md_draw *draws, int64_t count, const md_block_list *blocks,
                         uint64_t budget, bool *is_linked, md_error *error) {
    MD_SCOPED_ARENA arena = {0};
    visit *visits = md_arena_zeroed(&arena, blocks->count, sizeof *visits);
    bool *is_follower = md_arena_zeroed(&arena, (size_t)count, sizeof *is_follower);
    if (!visits || !is_follower)
        return md_fail_memory(error);
    link_draws(draws, count, blocks, visits, is_follower);
    *is_linked = fits(draws, count, blocks, visits, is_follower, budget);
    for (int64_t position = 0; !*is_linked && position < count; position++)
        draws[position].block_needed_until = MD_NEEDED_ALWAYS;
    return MD_OK;
}
