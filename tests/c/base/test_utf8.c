#include "../check.h"
#include "base/numbers.h"
#include "base/utf8.h"

int main(void) {
    const char *good[] = {"", "a", "\xc2\x80", "\xe0\xa0\x80", "\xed\x9f\xbf", "\xf4\x8f\xbf\xbf"};
    const char *bad[] = {"\x80",         "\xc2",         "\xc2z",           "\xc1\xbf",
                         "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < MD_COUNT_OF(good); i++)
        CHECK(md_is_utf8(good[i], strlen(good[i])));
    for (size_t i = 0; i < MD_COUNT_OF(bad); i++)
        CHECK(!md_is_utf8(bad[i], strlen(bad[i])));
    return 0;
}
