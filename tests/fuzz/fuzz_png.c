/* A libFuzzer target: our PNG decoder must give libpng's pixels, or leave the file to it. The last
 * bytes of an input, which follow a whole file's last chunk, choose the crop and the mode. */
#include "../c/png/maker.h"
#include "image/png/own.h"
#include "libfuzzer.h"

enum {
    MOST_PIXELS = 1 << 18,
    CHOICE_BYTES = 5,
};

static void mend_checksums(uint8_t *data, size_t size) {
    md_cursor file = md_cursor_over(data, size);
    md_cursor_take(&file, MD_PNG_SIGNATURE_SIZE);
    for (md_cursor chunk; chunk = md_png_take_chunk(&file, &(uint32_t){0}), !file.failed;)
        store_be32(data + (chunk.at - data) + chunk.left,
                   (uint32_t)crc32_z(0, chunk.at, chunk.left));
}

/* Few changes to compressed lines survive their checksum, so new files are made often. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    static const char *const extras[] = {NULL, NULL, NULL, "tRNS", "PLTE", "teXt"};
    md_random random = {.key = seed};
    if (size > CHOICE_BYTES && draw(&random, 0, 4)) {
        size = LLVMFuzzerMutate(data, size, room);
        mend_checksums(data, size);
        return size;
    }
    png_recipe by = draw_png_recipe(&random, 2 << draw(&random, 1, 5));
    by.extra = extras[draw(&random, 0, MD_COUNT_OF(extras) - 1)];
    md_byte_writer file = make_png(&by, &random);
    md_put_le(&file, md_random_bits(&random), CHOICE_BYTES);
    if (file.bytes.count <= room)
        memcpy(data, file.bytes.items, size = file.bytes.count);
    free(file.bytes.items);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    md_limit_set(MD_LIMIT_PIXELS, MOST_PIXELS);
    const char *kind = md_image_recognise(data, size);
    md_decoding header = {0};
    if (!kind || strcmp(kind, "PNG") != 0 ||
        md_decoding_begin(&header, data, size, false, &check_error) != MD_OK)
        return 0;
    const uint8_t *choices = data + size - CHOICE_BYTES;
    md_pixel_mode mode = choices[4] % 2 ? choices[4] % (MD_MODE_MASK + 1) : MD_MODE_RGB;
    md_span whole[MD_AXES] = {{0, header.width}, {0, header.height}};
    md_span crop[MD_AXES] = {span_from(choices, header.width),
                             span_from(choices + 2, header.height)};
    compare_with_libpng(data, size, mode, mode >= MD_MODE_RGBA ? whole : crop);
    return 0;
}
