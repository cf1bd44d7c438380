/* A damaged file gets the same pixels, or the same error, whichever path it takes. */
#include "whole.h"

static paths all;
static md_random draws = {.key = 11};

static size_t find_marker(jpeg_file file, uint8_t marker) {
    const uint8_t *found = memmem(file.data, file.size, (uint8_t[]){0xff, marker}, 2);
    CHECK(found);
    return (size_t)(found - file.data);
}

static void damage(jpeg_file *file) {
    const uint8_t start_of_scan = 0xda;
    int first = draw(&draws, 0, 3) ? (int)find_marker(*file, start_of_scan) : 3;
    int at = draw(&draws, first, (int)file->size - 3);
    int longest = 1 << draw(&draws, 0, 8);
    int length = draw(&draws, 1, MD_MIN((int)file->size - 2 - at, longest));
    switch (draw(&draws, 0, 3)) {
    case 0:
        memset(file->data + at, draw(&draws, 0, UINT8_MAX), (size_t)length);
        break;
    case 1:
        file->size -= (size_t)length;
        memmove(file->data + at, file->data + at + length, file->size - (size_t)at);
        break;
    default:
        file->data[at] ^= (uint8_t)(1 << draw(&draws, 0, 7));
    }
}

static void test_random_damage(int count, int longest_side) {
    int outcomes[OUTCOME_COUNT] = {0};
    for (int i = 0; i < count; i++) {
        recipe by = draw_recipe(&draws, longest_side);
        jpeg_file file = make_jpeg(&by, &draws);
        damage(&file);
        int sides[MD_AXES];
        if (paths_measure(&all, file.data, file.size, sides)) {
            md_span region[MD_AXES] = {draw_span(&draws, sides[MD_X])};
            region[MD_Y] = draw_span(&draws, sides[MD_Y]);
            outcomes[paths_compare(&all, file.data, file.size, region)]++;
        }
        free(file.data);
    }
    CHECK(outcomes[OUTCOME_OWN] && outcomes[OUTCOME_LIBRARY] && outcomes[OUTCOME_REFUSED]);
}

/* Each cut of the scan, closed with an end marker, against a crop that ends at each row. */
static void test_short_scans(bool is_grey, int down, int restart_interval) {
    recipe by = {16, 40, is_grey, 2, down, 20, restart_interval, .noise = 60};
    jpeg_file file = make_jpeg(&by, &draws);
    int outcomes[OUTCOME_COUNT] = {0};
    for (size_t scan = find_marker(file, 0xda) + 16; file.size > scan;) {
        memcpy(file.data + --file.size - 2, (uint8_t[]){0xff, JPEG_EOI}, 2);
        for (int rows = 13; rows <= 17; rows++)
            outcomes[paths_compare(&all, file.data, file.size,
                                   (md_span[]){{0, 1}, {rows - 1, 1}})]++;
    }
    CHECK(outcomes[OUTCOME_OWN] && outcomes[OUTCOME_REFUSED]);
    free(file.data);
}

/* libjpeg reads every scan whole, and smooths what the last ones would have refined. */
static void test_short_progressions(void) {
    jpeg_file file =
        make_jpeg(&(recipe){16, 24, false, 2, 2, 60, .noise = 60, .scans = SCANS_USUAL}, &draws);
    int outcomes[OUTCOME_COUNT] = {0};
    for (size_t scan = find_marker(file, 0xda) + 16; file.size > scan;) {
        memcpy(file.data + --file.size - 2, (uint8_t[]){0xff, JPEG_EOI}, 2);
        outcomes[paths_compare(&all, file.data, file.size, (md_span[]){{0, 8}, {0, 8}})]++;
    }
    CHECK(!outcomes[OUTCOME_OWN] && outcomes[OUTCOME_LIBRARY] && outcomes[OUTCOME_REFUSED]);
    free(file.data);
}

static void test_a_short_progression_that_claims_many_pixels_keeps_no_memory(void) {
    const uint8_t progressive_frame = 0xc2, sides[] = {1, 244, 1, 244};
    jpeg_file file = make_jpeg(&(recipe){16, 16, false, 1, 1, 60, .scans = SCANS_USUAL}, &draws);
    memcpy(file.data + find_marker(file, progressive_frame) + 5, sides, sizeof sides);
    CHECK(paths_compare(&all, file.data, file.size, (md_span[]){{0, 500}, {0, 500}}) ==
          OUTCOME_REFUSED);
    CHECK(!all.own->scratch.tables);
    free(file.data);
}

static void test_wrong_restart_marker(void) {
    jpeg_file file = make_jpeg(&(recipe){64, 64, false, 1, 1, 80, 8, .noise = 99}, &draws);
    file.data[find_marker(file, JPEG_RST0 + 3) + 1]++;
    CHECK(paths_compare(&all, file.data, file.size, (md_span[]){{0, 64}, {0, 32}}) == OUTCOME_OWN);
    CHECK(paths_compare(&all, file.data, file.size, (md_span[]){{0, 64}, {56, 8}}) ==
          OUTCOME_REFUSED);
    free(file.data);
}

static outcome decode_blocks(JBLOCK *blocks, int count, int step) {
    jpeg_file file = make_jpeg_of_blocks(blocks, count, step, SCANS_ONE);
    md_span last_block[MD_AXES] = {{(count - 1) * DCTSIZE, DCTSIZE}, {0, DCTSIZE}};
    outcome result = paths_compare(&all, file.data, file.size, last_block);
    free(file.data);
    return result;
}

/* There, libjpeg-turbo's own tiers disagree with each other, so its answer is the only right one.
 */
static void test_samples_out_of_range_go_to_libjpeg(void) {
    CHECK(decode_blocks(&(JBLOCK){1000}, 1, 4) == OUTCOME_OWN);
    CHECK(decode_blocks(&(JBLOCK){1002}, 1, 4) == OUTCOME_LIBRARY);
    CHECK(decode_blocks(&(JBLOCK){-1002}, 1, 4) == OUTCOME_LIBRARY);
    for (int k = 0; k < DCTSIZE2; k++) {
        JBLOCK block = {0};
        block[k] = k % 2 ? 512 : -512; /* whose product is 0 in 16 bits */
        CHECK(decode_blocks(&block, 1, 128) == OUTCOME_LIBRARY);
    }
    CHECK(decode_blocks(&(JBLOCK){0}, 1, INT16_MAX) == OUTCOME_OWN);
    CHECK(decode_blocks(&(JBLOCK){0}, 1, INT16_MAX + 1) == OUTCOME_LIBRARY);

    int outcomes[OUTCOME_COUNT] = {0};
    for (int i = 0; i < 300; i++) {
        JBLOCK block = {0};
        for (int left = draw(&draws, 1, 6); left; left--)
            block[draw(&draws, 0, DCTSIZE2 - 1)] = (JCOEF)draw(&draws, -1023, 1023);
        outcomes[decode_blocks(&block, 1, draw(&draws, 1, 4))]++;
    }
    CHECK(outcomes[OUTCOME_OWN] > 50 && outcomes[OUTCOME_LIBRARY] > 50);
}

int main(void) {
    md_limit_set(MD_LIMIT_PIXELS, 1 << 18); /* damage may enlarge an image */
    paths_open(&all);
    test_random_damage(600, 48);
    test_random_damage(60, 200);
    test_short_scans(false, 2, 0);
    test_short_scans(false, 1, 1);
    test_short_scans(true, 2, 0);
    test_short_progressions();
    test_a_short_progression_that_claims_many_pixels_keeps_no_memory();
    test_wrong_restart_marker();
    test_samples_out_of_range_go_to_libjpeg();
    paths_close(&all);
    return 0;
}
