#include "format/columnar/decimal.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <stdio.h>

#define TEN_TO_THE_19 UINT64_C(10000000000000000000)

/* With no decimal point, which would depend on the locale. */
static double nearest_real(__int128 unscaled, int32_t scale) {
    /* Both are exact, so the quotient is rounded once. */
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};
    unsigned __int128 digits =
        unscaled < 0 ? 0 - (unsigned __int128)unscaled : (unsigned __int128)unscaled;
    if (digits >> 53 == 0 && (uint32_t)scale < MD_COUNT_OF(powers))
        return (double)(int64_t)unscaled / powers[scale];
    char text[64];
    snprintf(text, sizeof text, "%s%" PRIu64 "%019" PRIu64 "e%" PRId64, unscaled < 0 ? "-" : "",
             (uint64_t)(digits / TEN_TO_THE_19), (uint64_t)(digits % TEN_TO_THE_19),
             -(int64_t)scale);
    return strtod(text, NULL);
}

md_status md_decimal_read(const uint8_t *bytes, size_t size, bool is_big_endian, int32_t scale,
                          void *number, md_error *error) {
    __int128 unscaled = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[is_big_endian ? i : size - 1 - i];
        if (unscaled >> 119 != 0 && unscaled >> 119 != -1)
            return md_fail(error, MD_ERROR_FORMAT, "it has a decimal of over 38 digits");
        unscaled = i ? unscaled * 256 + byte : (int8_t)byte;
    }
    if (!scale && unscaled != (int64_t)unscaled)
        return md_fail(error, MD_ERROR_FORMAT, "it has a whole decimal that does not fit in int64");
    md_value value =
        scale ? md_value_real(nearest_real(unscaled, scale)) : md_value_integer((int64_t)unscaled);
    md_value_to_element(value, md_decimal_type(scale), number);
    return MD_OK;
}
