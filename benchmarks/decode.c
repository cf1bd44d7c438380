/* Times the JPEG paths against each other on one core, from memory: decode_benchmark FOLDER.
 * They take turns, on the same crops, and the figures are medians of the thread's CPU time. */
#include "base/clock.h"
#include "base/numbers.h"
#include "image/decode/decoder.h"
#include "image/jpeg/dispatch.h"
#include "image/plan/plan.h"

#include "check.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 7,
    MOST_FILES = 4096,
    OPEN_FOLDERS = 16,
};

static const struct path {
    const char *name;
    bool is_own;
    md_tier tier;
} paths[] = {
    {"libjpeg-turbo", false, MD_TIER_C}, {"c", true, MD_TIER_C},
    {"neon", true, MD_TIER_NEON},        {"avx2", true, MD_TIER_AVX2},
    {"avx512", true, MD_TIER_AVX512},
};

static const struct workload {
    const char *name;
    size_t step_count;
    md_step steps[2];
} workloads[] = {
    {"train",
     1,
     {{.kind = MD_STEP_RANDOM_RESIZED_CROP,
       .height = 224,
       .width = 224,
       .scale = {0.08, 1},
       .ratio = {3.0 / 4, 4.0 / 3}}}},
    {"eval",
     2,
     {{.kind = MD_STEP_RESIZE, .short_side = 256},
      {.kind = MD_STEP_CENTER_CROP, .height = 224, .width = 224}}},
    {"whole", 0, {{0}}},
};

static md_buffer *files[MOST_FILES];
static size_t file_count;

static int keep_if_jpeg(const char *path, const struct stat *about, int kind, struct FTW *walk) {
    (void)walk;
    FILE *file = kind == FTW_F ? fopen(path, "rb") : NULL;
    if (!file)
        return 0;
    md_buffer *bytes = md_buffer_new((size_t)about->st_size);
    bool is_read = bytes && fread(bytes->data, 1, bytes->size, file) == bytes->size;
    fclose(file);
    const char *format = is_read ? md_image_recognise(bytes->data, bytes->size) : NULL;
    if (format && strcmp(format, "JPEG") == 0)
        files[file_count++] = bytes;
    else
        md_buffer_release(bytes);
    return file_count == MOST_FILES;
}

static double thread_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)(now.tv_sec * MD_SECOND + now.tv_nsec) / 1000;
}

typedef struct timing {
    double microseconds; /* for an image */
    size_t own;          /* how many images our decoder took */
} timing;

static timing decode_all(md_decoding *decoding, const md_transform *transform, size_t round) {
    md_plan plan = {0};
    size_t own = 0;
    double start = thread_microseconds();
    for (size_t i = 0; i < file_count; i++) {
        md_picture picture;
        check(md_decoding_begin(decoding, files[i]->data, files[i]->size, false, &error));
        check(md_plan_make(&plan, transform, decoding->width, decoding->height, 1,
                           round * file_count + i, &error));
        check(decoding->decoder->read_pixels(decoding, plan.region, &picture, &error));
        md_scratch_trim(decoding->scratch, SIZE_MAX);
        own += decoding->is_own;
    }
    double spent = thread_microseconds() - start;
    free(plan.ops.items);
    return (timing){spent / (double)file_count, own};
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool can_run(const struct path *path) {
    return !path->is_own ||
           strcmp(md_cpu_flags_name(md_cpu_flags_up_to(path->tier)), path->name) == 0;
}

static void run(const struct workload *workload, md_decoding *decodings) {
    md_transform *transform;
    check(md_transform_new(workload->steps, workload->step_count, false, &transform, &error));
    timing timings[MD_COUNT_OF(paths)][1 + ROUNDS] = {0}; /* the first round warms up */
    for (size_t round = 0; round <= ROUNDS; round++)
        for (size_t p = 0; p < MD_COUNT_OF(paths); p++)
            if (can_run(&paths[p]))
                timings[p][round] = decode_all(&decodings[p], transform, round);
    md_transform_release(transform);

    for (size_t p = 0; p < MD_COUNT_OF(paths); p++) {
        if (!can_run(&paths[p]))
            continue;
        double times[ROUNDS], ratios[ROUNDS];
        for (size_t i = 0; i < ROUNDS; i++) {
            times[i] = timings[p][1 + i].microseconds;
            ratios[i] = timings[0][1 + i].microseconds / times[i];
        }
        qsort(times, ROUNDS, sizeof *times, compare);
        qsort(ratios, ROUNDS, sizeof *ratios, compare);
        printf("%-6s %-14s %9.1f %6.2f (%.2f to %.2f) %6zu\n", workload->name, paths[p].name,
               times[ROUNDS / 2], ratios[ROUNDS / 2], ratios[0], ratios[ROUNDS - 1],
               timings[p][ROUNDS].own);
    }
}

int main(int argc, char **argv) {
    if (argc != 2 || nftw(argv[1], keep_if_jpeg, OPEN_FOLDERS, 0) < 0 || !file_count) {
        fprintf(stderr, "usage: decode_benchmark FOLDER, which holds JPEG files\n");
        return EXIT_FAILURE;
    }
    md_scratch scratch = {0};
    md_jpeg_dispatch dispatches[MD_COUNT_OF(paths)];
    md_decoding decodings[MD_COUNT_OF(paths)];
    for (size_t p = 0; p < MD_COUNT_OF(paths); p++) {
        dispatches[p] = (md_jpeg_dispatch){paths[p].is_own, md_cpu_flags_up_to(paths[p].tier)};
        decodings[p] = (md_decoding){&scratch, .jpeg_dispatch = &dispatches[p]};
    }
    printf("%zu files\n%-6s %-14s %9s %-21s %6s\n", file_count, "crop", "path", "us/image",
           " speed (range)", "ours");
    for (size_t i = 0; i < MD_COUNT_OF(workloads); i++)
        run(&workloads[i], decodings);
    for (size_t p = 0; p < MD_COUNT_OF(paths); p++)
        md_decoding_free(&decodings[p]);
    md_scratch_trim(&scratch, 0);
    return EXIT_SUCCESS;
}
