/* An input is a file in FORMAT, which the build names: one target for each. */
#include "base/crc.h"
#include "format/tar/header.h"
#include "target.h"

enum {
    MAGIC_AT = 257,
    CHECKSUM_AT = 148,
    CHECKSUM_BYTES = 8,
    /* The end of our index: three numbers, and its own magic. */
    TRAILER_WORDS = 4,
};

static void mend_header(uint8_t *block) {
    memset(block + CHECKSUM_AT, ' ', CHECKSUM_BYTES);
    unsigned sum = 0;
    for (size_t i = 0; i < MD_TAR_BLOCK; i++)
        sum += block[i];
    snprintf((char *)block + CHECKSUM_AT, CHECKSUM_BYTES, "%06o", sum);
}

static void mend_index(uint8_t *file, size_t end) {
    uint64_t words[TRAILER_WORDS];
    memcpy(words, file + end - sizeof words, sizeof words);
    if (words[0] > end - MD_TAR_BLOCK || words[1] > end - MD_TAR_BLOCK - words[0])
        return;
    words[2] = md_crc32(0, file + words[0] + MD_TAR_BLOCK, words[1]);
    memcpy(file + end - sizeof words, words, sizeof words);
}

/* A fuzzer cannot guess checksums, and would not get past them. */
static void mend_tar(uint8_t *file, size_t size) {
    for (size_t end = MD_TAR_BLOCK; end <= size; end += MD_TAR_BLOCK) {
        if (memcmp(file + end - MD_TAR_BLOCK + MAGIC_AT, "ustar", strlen("ustar")) == 0)
            mend_header(file + end - MD_TAR_BLOCK);
        else if (memcmp(file + end - strlen("MDTARIX1"), "MDTARIX1", strlen("MDTARIX1")) == 0)
            mend_index(file, end);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    target_begin();
    uint8_t *file = malloc(size + 1);
    CHECK(file);
    memcpy(file, data, size);
    if (strcmp(FORMAT, "tar") == 0)
        mend_tar(file, size);
    temp_dir_put("input", file, size);
    free(file);
    target_read("input", &(md_open_options){.format = FORMAT});
    return 0;
}
