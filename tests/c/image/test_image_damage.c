/* A damaged image is a bad sample, or has the right pixels; it never harms the images after it. */
#include "base/cursor.h"
#include "encode.h"
#include "image/decode/decoder.h"

#include <zlib.h>

enum {
    WIDTH = 45,
    HEIGHT = 37,
    ROUNDS = 400,
    PNG_SIGNATURE_SIZE = 8,
};

static md_transform *random_crop;

/* From memory of exactly that size, so that a sanitizer sees any read past it. */
static md_status decode(const md_transform *transform, const uint8_t *data, size_t size,
                        uint64_t key, md_array *result) {
    uint8_t *copy = malloc(size + !size);
    CHECK(copy);
    memcpy(copy, data, size);
    *result = (md_array){0};
    md_status status = md_transform_apply(transform, copy, size, key, true, result, &check_error);
    free(copy);
    return status;
}

static void every_truncation_fails_whatever_the_crop(encoded file) {
    for (size_t size = 0; size < file.size; size++) {
        md_array result;
        CHECK(decode(random_crop, file.data, size, size, &result) == MD_ERROR_SAMPLE);
    }
}

/* So that the damage reaches libpng. */
static void mend_png_checksums(uint8_t *data, size_t size) {
    md_cursor file = md_cursor_over(data, size);
    md_cursor_take(&file, PNG_SIGNATURE_SIZE);
    for (;;) {
        md_cursor chunk = md_cursor_split(&file, md_cursor_be(&file, 4) + 4);
        const uint8_t *checksum = md_cursor_take(&file, 4);
        if (file.failed)
            return;
        png_save_uint_32(data + (checksum - data), (png_uint_32)crc32_z(0, chunk.at, chunk.left));
    }
}

static void damage(md_random *random, uint8_t *data, size_t size) {
    static const uint8_t telling[] = {0x00, 0x01, 0x7f, 0x80, 0xd9, 0xff};
    for (int count = draw_from(random, 1, 4); count > 0; count--) {
        /* Headers decide the most, and come first. */
        size_t reach = draw_from(random, 0, 1) && size > 200 ? 200 : size;
        uint8_t *byte = data + md_random_below(random, reach);
        *byte = draw_from(random, 0, 1) ? telling[md_random_below(random, sizeof telling)]
                                        : (uint8_t)(*byte ^ 1 << draw_from(random, 0, 7));
    }
}

static bool are_equal(const md_array *a, const md_array *b) {
    return a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}

static void damage_is_refused_or_survived(md_random *random, encoded file, encoding kind) {
    md_array sound, result;
    CHECK_OK(decode(NULL, file.data, file.size, 0, &sound));
    uint8_t *data = malloc(file.size);
    CHECK(data);
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        damage(random, memcpy(data, file.data, file.size), file.size);
        bool is_checked = kind == ENCODING_PNG && round % 4 == 0;
        if (kind == ENCODING_PNG && !is_checked)
            mend_png_checksums(data, file.size);
        md_status status = decode(round % 2 ? random_crop : NULL, data, file.size, round, &result);
        CHECK(status == MD_OK || (status == MD_ERROR_SAMPLE && check_error.message[0]));
        CHECK(status != MD_OK || !is_checked || are_equal(&result, &sound));
        refused += status != MD_OK;
        md_buffer_release(result.owner);
    }
    CHECK(refused > ROUNDS / 20);
    CHECK_OK(decode(NULL, file.data, file.size, 0, &result));
    CHECK(are_equal(&result, &sound));
    md_buffer_release(result.owner);
    md_buffer_release(sound.owner);
    free(data);
}

static void damaged_exif_gives_some_orientation(md_random *random) {
    static const uint8_t sound[] = "Exif\0\0MM\0*\0\0\0\x08\0\x02"
                                   "\x01\x00\0\x03\0\0\0\x01\0\x40\0\0"
                                   "\x01\x12\0\x03\0\0\0\x01\0\x06\0\0";
    CHECK(md_exif_orientation(md_cursor_over(sound, sizeof sound)) == 6);
    for (int round = 0; round < 10 * ROUNDS; round++) {
        size_t size = (size_t)draw_from(random, 1, sizeof sound);
        uint8_t *data = malloc(size);
        CHECK(data);
        damage(random, memcpy(data, sound, size), size);
        int orientation = md_exif_orientation(md_cursor_over(data, size));
        CHECK(orientation >= 1 && orientation <= 8);
        free(data);
    }
}

int main(void) {
    md_limit_set(MD_LIMIT_PIXELS, 1 << 18); /* a damaged size would make the test slow */
    md_step step = {.kind = MD_STEP_RANDOM_RESIZED_CROP,
                    .height = 16,
                    .width = 16,
                    .scale = {0.02, 1},
                    .ratio = {0.5, 2}};
    CHECK_OK(md_transform_new(&step, 1, true, &random_crop, &check_error));
    md_random random = {.key = 1};
    for (encoding kind = 0; kind < ENCODING_COUNT; kind++) {
        encoded file = encode_noise(&random, WIDTH, HEIGHT, kind);
        every_truncation_fails_whatever_the_crop(file);
        damage_is_refused_or_survived(&random, file, kind);
        free(file.data);
    }
    damaged_exif_gives_some_orientation(&random);
    md_transform_release(random_crop);
    return 0;
}
