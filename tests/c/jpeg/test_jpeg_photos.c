/* Real files, from MD_TEST_DATA, get libjpeg-turbo's pixels at every tier. */
#include "whole.h"

#include <ftw.h>

enum {
    SKIPPED = 77, /* to Meson */
    OPEN_FOLDERS = 16,
};

/* Sanitizers make a photograph cost a tenth of a second. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define PHOTO_STEP 30
#endif
#endif
#ifndef PHOTO_STEP
#define PHOTO_STEP 1
#endif

static paths all;
static md_random draws = {.key = 13};
static int photos;

static int check_file(const char *name, const struct stat *about, int kind, struct FTW *walk) {
    (void)walk;
    bool is_photo = strstr(name, "/photos/");
    if (kind != FTW_F || (is_photo && photos++ % PHOTO_STEP))
        return 0;
    jpeg_file file = {malloc((size_t)about->st_size), (size_t)about->st_size};
    FILE *stream = fopen(name, "rb");
    CHECK(file.data && stream && fread(file.data, 1, file.size, stream) == file.size);
    fclose(stream);
    const char *format = md_image_recognise(file.data, file.size);
    int sides[MD_AXES];
    if (format && strcmp(format, "JPEG") == 0) {
        CHECK(paths_measure(&all, file.data, file.size, sides));
        md_span corner[MD_AXES] = {{0, 1}, {0, 1}};
        outcome taken = is_photo ? OUTCOME_OWN : paths_compare(&all, file.data, file.size, corner);
        CHECK(taken != OUTCOME_REFUSED);
        if (taken == OUTCOME_OWN)
            check_crops(&all, file, 1, &draws, OUTCOME_OWN);
    }
    free(file.data);
    return 0;
}

int main(void) {
    const char *folder = getenv("MD_TEST_DATA");
    if (!folder || !*folder) {
        puts("MD_TEST_DATA names no folder of real images");
        return SKIPPED;
    }
    paths_open(&all);
    CHECK(nftw(folder, check_file, OPEN_FOLDERS, 0) == 0 && photos > 0);
    paths_close(&all);
    return 0;
}
