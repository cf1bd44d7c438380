/* IEEE 754 half-precision numbers, which C11 has no type for. */
#ifndef MD_FORMAT_PARQUET_HALF_H
#define MD_FORMAT_PARQUET_HALF_H

#include <math.h>
#include <stdint.h>

enum {
    MD_HALF_FRACTION_BITS = 10,
    MD_HALF_LEAST_EXPONENT = -24, /* of the smallest number, which is the step of the subnormals */
    MD_HALF_INFINITY = 0x7c00,
    MD_HALF_NAN = 0x7e00,
    MD_HALF_SIGN = 0x8000,
};

static inline double md_half_value(uint16_t bits) {
    int magnitude = bits & ~MD_HALF_SIGN, binade = magnitude >> MD_HALF_FRACTION_BITS;
    int shift = binade ? binade - 1 : 0, steps = magnitude - (shift << MD_HALF_FRACTION_BITS);
    double size = magnitude < MD_HALF_INFINITY    ? ldexp(steps, MD_HALF_LEAST_EXPONENT + shift)
                  : magnitude == MD_HALF_INFINITY ? INFINITY
                                                  : NAN;
    return bits & MD_HALF_SIGN ? -size : size;
}

/* Rounds to nearest, ties to even. */
static inline uint16_t md_half_bits(double value) {
    int magnitude = isnan(value) ? MD_HALF_NAN : MD_HALF_INFINITY;
    if (fabs(value) < 0x1p16) {
        int shift = ilogb(fmax(fabs(value), 0x1p-14)) + 14;
        double steps = rint(ldexp(fabs(value), -MD_HALF_LEAST_EXPONENT - shift));
        magnitude = (shift << MD_HALF_FRACTION_BITS) + (int)steps;
    }
    return (uint16_t)(signbit(value) ? magnitude | MD_HALF_SIGN : magnitude);
}

#endif
