/* Which source each position of a rank draws from, so that every stretch has each in its share.
 *
 * The sources' draws, end to end, are dealt to the ranks in turn, which gives each rank its counts.
 * A rank halves the list of sources again and again, and spreads each half's draws evenly among the
 * other's. Ranks do so out of phase, so that a rare source does not come to all at one step. */
#ifndef MD_ORDER_INTERLEAVE_H
#define MD_ORDER_INTERLEAVE_H

#include <stddef.h>
#include <stdint.h>

typedef struct md_interleaving {
    const int64_t *starts; /* each source's first draw, then the end of the last */
    size_t sources;
    int64_t ranks, rank;
} md_interleaving;

/* The source at a position. `*turn` counts that source's draws before it. */
size_t md_interleave_at(const md_interleaving *pattern, int64_t position, int64_t *turn);

/* The draws of a source before a position, which may be the end. */
int64_t md_interleave_count(const md_interleaving *pattern, size_t source, int64_t position);

/* The first position before which a source has had `turns` draws, from 1 to all that it has. */
int64_t md_interleave_reach(const md_interleaving *pattern, size_t source, int64_t turns);

#endif
