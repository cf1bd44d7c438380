/* A libFuzzer target: every JPEG path must give the same pixels, or the same error. The last bytes
 * of an input, which follow a whole file's end marker, choose the crop. `make fuzz` runs it. */
#include "../c/jpeg/maker.h"
#include "../c/jpeg/paths.h"
#include "libfuzzer.h"

enum {
    MOST_PIXELS = 1 << 18,
    CROP_BYTES = 4,
};

/* Now and then an input is replaced by a valid file, so no seeds need to be kept. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    md_random random = {.key = seed};
    if (size > CROP_BYTES && draw(&random, 0, 50))
        return LLVMFuzzerMutate(data, size, room);
    recipe by = draw_recipe(&random, 8 << draw(&random, 1, 6));
    jpeg_file file = make_jpeg(&by, &random);
    if (file.size + CROP_BYTES <= room) {
        memcpy(data, file.data, file.size);
        memcpy(data + file.size, &seed, CROP_BYTES);
        size = file.size + CROP_BYTES;
    }
    free(file.data);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static paths all;
    if (!all.reference.decoding.scratch) {
        md_limit_set(MD_LIMIT_PIXELS, MOST_PIXELS);
        paths_open(&all);
    }
    const char *kind = md_image_recognise(data, size);
    int sides[MD_AXES];
    if (!kind || strcmp(kind, "JPEG") != 0 || !paths_measure(&all, data, size, sides))
        return 0;
    const uint8_t *crop = data + size - CROP_BYTES;
    paths_compare(&all, data, size,
                  (md_span[]){span_from(crop, sides[MD_X]), span_from(crop + 2, sides[MD_Y])});
    /* Buffers kept from a larger image would hide an overrun. */
    for (int tier = 0; tier < all.tiers; tier++)
        md_scratch_trim(&all.own[tier].scratch, 0);
    return 0;
}
