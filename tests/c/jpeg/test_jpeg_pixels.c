/* Our decoder takes every regular file, and gives libjpeg-turbo's pixels at every tier. */
#include "whole.h"

static paths all;
static md_random draws = {.key = 7};

static void check_recipe(recipe by, int crops, outcome expected) {
    jpeg_file file = make_jpeg(&by, &draws);
    check_crops(&all, file, crops, &draws, expected);
    free(file.data);
}

static void test_random_files(int count, int longest_side) {
    for (int i = 0; i < count; i++)
        check_recipe(draw_recipe(&draws, longest_side), 2, OUTCOME_OWN);
}

/* Upsampling looks across the edges of MCUs, and of the image. */
static void test_every_edge_of_a_crop(int width, int height, int down) {
    recipe by = {width, height, .across = 2, .down = down, .quality = 90, .noise = 255};
    jpeg_file file = make_jpeg(&by, &draws);
    md_picture whole = decode_whole(file);
    for (int i = 0; i < MD_MIN(width, height); i++) {
        check_region(&all, file, whole, (md_span[]){{i, 1}, {i, 1}}, OUTCOME_OWN);
        check_region(&all, file, whole, (md_span[]){{i, width - i}, {0, i + 1}}, OUTCOME_OWN);
    }
    free(whole.data);
    free(file.data);
}

/* Its bits repeat, so lanes that start out of step may stay so. */
static void test_flat_image(void) {
    for (tables kind = 0; kind < TABLES_KINDS; kind++)
        check_recipe((recipe){400, 300, .across = 2, .down = 2, .quality = 75, .tables = kind}, 0,
                     OUTCOME_OWN);
}

/* Long blocks use up a lane's marks, and short ones among them its blocks. */
static void test_lanes_that_fill_up(void) {
    enum {
        COUNT = 6000,
        LONG_BLOCKS = 700,
    };
    JBLOCK *blocks = calloc(COUNT, sizeof *blocks);
    CHECK(blocks);
    for (int first = 0; first < COUNT; first += COUNT - LONG_BLOCKS) {
        memset(blocks, 0, COUNT * sizeof *blocks);
        for (int i = 0; i < LONG_BLOCKS * DCTSIZE2; i++)
            blocks[first + i / DCTSIZE2][i % DCTSIZE2] = (JCOEF)draw(&draws, -40, 40);
        jpeg_file file = make_jpeg_of_blocks(blocks, COUNT, 1, SCANS_ONE);
        check_crops(&all, file, 0, &draws, OUTCOME_OWN);
        free(file.data);
    }
    free(blocks);
    recipe by = {.width = 512, .height = 384, .is_grey = true, .across = 1, .down = 1};
    by.quality = 100;
    by.noise = 255;
    by.restart_interval = 1000;
    check_recipe(by, 0, OUTCOME_OWN);
}

/* One symbol then ends thousands of blocks, or comes before 62 bits of correction. */
static void test_long_runs_in_a_progression(void) {
    enum {
        COUNT = 8000
    };
    JBLOCK *blocks = calloc(COUNT, sizeof *blocks);
    CHECK(blocks);
    for (int i = 0; i < 40 * DCTSIZE2; i++)
        blocks[i / DCTSIZE2 + i / (20 * DCTSIZE2) * (COUNT - 40)][i % DCTSIZE2] =
            (JCOEF)(i % (3 * DCTSIZE2) == DCTSIZE2 - 1 ? 1 : draw(&draws, 4, 9) * (i % 3 ? 1 : -1));
    jpeg_file file = make_jpeg_of_blocks(blocks, COUNT, 1, SCANS_USUAL);
    check_crops(&all, file, 2, &draws, OUTCOME_OWN);
    free(file.data);
    free(blocks);
}

static void test_other_kinds_go_to_libjpeg(void) {
    check_recipe((recipe){40, 40, false, 2, 2, 80, 3, .noise = 99, .scans = SCANS_USUAL}, 1,
                 OUTCOME_LIBRARY);
    static const int factors[][2] = {{1, 2}, {4, 1}, {3, 1}, {2, 4}};
    for (size_t i = 0; i < MD_COUNT_OF(factors); i++)
        check_recipe((recipe){40, 40, false, factors[i][0], factors[i][1], 80, .noise = 99}, 0,
                     OUTCOME_LIBRARY);
    for (int width = 1; width < 5; width++) {
        check_recipe((recipe){width, 20, false, 2, 2, 80, .noise = 99}, 1, OUTCOME_LIBRARY);
        check_recipe((recipe){width, 20, false, 1, 1, 80, .noise = 99}, 1, OUTCOME_OWN);
    }
}

int main(void) {
    paths_open(&all);
    test_random_files(220, 48);
    test_random_files(36, 320);
    for (int side = 32; side <= 35; side++)
        test_every_edge_of_a_crop(side, 67 - side, 1 + (side != 35));
    test_flat_image();
    test_lanes_that_fill_up();
    test_long_runs_in_a_progression();
    test_other_kinds_go_to_libjpeg();
    paths_close(&all);
    return 0;
}
