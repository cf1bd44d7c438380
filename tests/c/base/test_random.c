#include "base/random.h"
#include "check.h"

static void permutations_reach_every_index_once(void) {
    for (int64_t count = 1; count < 600; count += 1 + count / 16) {
        bool seen[600] = {0};
        for (int64_t index = 0; index < count; index++) {
            int64_t place = md_permute((uint64_t)count, count, index);
            CHECK(place >= 0 && place < count && !seen[place]);
            seen[place] = true;
        }
    }
}

/* Chi-squared over where two neighbours land, which shows both bias and correlation. */
static void pairs_land_uniformly(int count) {
    enum {
        EXPECTED = 40
    };
    int cells = count * (count - 1);
    int *hits = calloc((size_t)count * (size_t)count, sizeof *hits);
    CHECK(hits);
    for (uint64_t key = 0; key < (uint64_t)cells * EXPECTED; key++)
        hits[md_permute(key, count, 0) * count + md_permute(key, count, 1)]++;
    double excess = -(cells - 1);
    for (int i = 0; i < count * count; i++)
        if (i / count != i % count)
            excess += (double)(hits[i] - EXPECTED) * (hits[i] - EXPECTED) / EXPECTED;
    CHECK(excess * excess < 16.0 * 2 * (cells - 1)); /* four standard deviations */
    free(hits);
}

int main(void) {
    permutations_reach_every_index_once();
    pairs_land_uniformly(5);
    pairs_land_uniformly(33);
    pairs_land_uniformly(64);
    pairs_land_uniformly(100);
    return 0;
}
