#include "../check.h"
#include "base/magic.h"

#define BYTES(text) text, sizeof(text) - 1

static bool is(const char *found, const char *expected) {
    return found && strcmp(found, expected) == 0;
}

int main(void) {
    CHECK(is(md_image_kind(BYTES("\xff\xd8\xff\xe0")), "JPEG"));
    CHECK(is(md_image_kind(BYTES("RIFF1234WEBPVP8 ")), "WebP"));
    CHECK(!md_image_kind(BYTES("\xff\xd8")) && !md_image_kind(NULL, 0));
    CHECK(!md_image_kind(BYTES("BMW parked in a street")));
    CHECK(is(md_image_kind(BYTES("P3 1 1 255")), "PPM") && !md_is_common_image(BYTES("P3 1 1")));
    CHECK(md_is_common_image(BYTES("GIF89a")) && !md_is_common_image(BYTES("qoif\0")));
    CHECK(is(md_other_kind(BYTES("%PDF-1.4")), "a PDF document"));
    CHECK(is(md_other_kind(BYTES("words")), "text") && !md_other_kind(BYTES("\1\2")));
    return 0;
}
