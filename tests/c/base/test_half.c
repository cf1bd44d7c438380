#include "../check.h"
#include "base/half.h"

static void test_half_floats_round_to_nearest_even(void) {
    CHECK(md_half_value(0x3c00) == 1 && md_half_value(0xfbff) == -65504);
    CHECK(md_half_value(1) == 0x1p-24 && isnan(md_half_value(md_half_bits(NAN))));
    CHECK(md_half_bits(65519.9) == 0x7bff && md_half_bits(65520) == MD_HALF_INFINITY);
    CHECK(md_half_bits(-1e300) == 0xfc00 && md_half_bits(-0.0) == MD_HALF_SIGN);
    for (int bits = 0; bits < 0x7bff; bits++) {
        double low = md_half_value((uint16_t)bits), high = md_half_value((uint16_t)(bits + 1));
        CHECK(md_half_bits(low) == bits && md_half_bits((low + high) / 2) == bits + bits % 2);
        CHECK(md_half_round(-(low + high) / 2) == -(bits % 2 ? high : low));
    }
}

int main(void) {
    test_half_floats_round_to_nearest_even();
    return 0;
}
