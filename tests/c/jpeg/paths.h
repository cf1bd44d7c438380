/* Decoding one file by every path, and requiring the same outcome of all. */
#ifndef MD_TESTS_JPEG_PATHS_H
#define MD_TESTS_JPEG_PATHS_H

#include "../check.h"
#include "image/decode/decoder.h"
#include "image/jpeg/dispatch.h"

typedef struct path {
    md_jpeg_dispatch dispatch;
    md_scratch scratch;
    md_decoding decoding;
    md_picture picture;
    md_error error;
    md_status status;
} path;

/* libjpeg-turbo, and our decoder at each tier. They are kept from file to file, as a worker's is.
 */
typedef struct paths {
    path reference, own[MD_TIER_COUNT];
    int tiers; /* that this CPU has */
} paths;

typedef enum outcome {
    OUTCOME_OWN,
    OUTCOME_LIBRARY,
    OUTCOME_REFUSED,
    OUTCOME_COUNT,
} outcome;

static inline void path_open(path *one, md_jpeg_dispatch dispatch) {
    *one = (path){dispatch, .decoding = {&one->scratch, .jpeg_dispatch = &one->dispatch}};
}

static inline void path_close(path *one) {
    md_decoding_free(&one->decoding);
    md_scratch_trim(&one->scratch, 0);
}

static inline void paths_open(paths *all) {
    path_open(&all->reference, (md_jpeg_dispatch){.tries_own = false});
    all->tiers = 0;
    for (md_tier tier = 0; tier < MD_TIER_COUNT; tier++)
        if (tier == 0 || md_cpu_flags_up_to(tier) != md_cpu_flags_up_to(tier - 1))
            path_open(&all->own[all->tiers++],
                      (md_jpeg_dispatch){.tries_own = true, .cpu = md_cpu_flags_up_to(tier)});
}

static inline void paths_close(paths *all) {
    path_close(&all->reference);
    for (int tier = 0; tier < all->tiers; tier++)
        path_close(&all->own[tier]);
}

/* False if the header is refused. */
static inline bool paths_measure(paths *all, const uint8_t *data, size_t size, int sides[MD_AXES]) {
    md_decoding *decoding = &all->reference.decoding;
    if (md_decoding_begin(decoding, data, size, false, &check_error) != MD_OK)
        return false;
    sides[MD_X] = decoding->width;
    sides[MD_Y] = decoding->height;
    return true;
}

static inline void path_decode(path *one, const uint8_t *data, size_t size,
                               const md_span region[MD_AXES]) {
    md_decoding *decoding = &one->decoding;
    CHECK_OK(md_decoding_begin(decoding, data, size, false, &check_error));
    one->status = decoding->decoder->read_pixels(decoding, region, &one->picture, &one->error);
}

static inline void check_same_pixels(const md_picture *a, const md_picture *b) {
    CHECK(a->width == b->width && a->height == b->height);
    for (int y = 0; y < a->height; y++)
        CHECK(memcmp(md_picture_row(a, y), md_picture_row(b, y), a->width * md_pixel_size(a)) == 0);
}

/* The pixels are then in all->reference.picture. */
static inline outcome paths_compare(paths *all, const uint8_t *data, size_t size,
                                    const md_span region[MD_AXES]) {
    const path *reference = &all->reference;
    path_decode(&all->reference, data, size, region);
    CHECK(!reference->decoding.is_own);
    for (path *own = all->own; own < all->own + all->tiers; own++) {
        path_decode(own, data, size, region);
        CHECK(own->status == reference->status);
        CHECK(own->decoding.is_own == all->own->decoding.is_own);
        if (own->status == MD_OK)
            check_same_pixels(&own->picture, &reference->picture);
        else
            CHECK(strcmp(own->error.message, reference->error.message) == 0);
    }
    if (reference->status != MD_OK)
        return OUTCOME_REFUSED;
    return all->own->decoding.is_own ? OUTCOME_OWN : OUTCOME_LIBRARY;
}

#endif
