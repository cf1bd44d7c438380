#include "../check.h"
#include "base/crc.h"
#include "base/random.h"

#include <zlib.h>

enum {
    LONGEST = 700
};

static void test_every_length_and_alignment_gives_zlibs_checksum(void) {
    uint8_t data[LONGEST + 16];
    md_random random = {.key = 1};
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)md_random_bits(&random);
    for (size_t size = 0; size <= LONGEST; size++) {
        uint32_t before = size % 2 ? (uint32_t)md_random_bits(&random) : 0;
        const uint8_t *start = data + md_random_below(&random, 16);
        CHECK(md_crc32(before, start, size) == crc32_z(before, start, size));
    }
}

int main(void) {
    CHECK(md_crc32(0, "123456789", 9) == 0xcbf43926);
    CHECK(md_crc32(7, NULL, 0) == 7);
    test_every_length_and_alignment_gives_zlibs_checksum();
    return 0;
}
