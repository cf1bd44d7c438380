/* IEEE 754 half-precision numbers, which C11 has no type for. */
#ifndef MD_BASE_HALF_H
#define MD_BASE_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    MD_HALF_FRACTION_BITS = 10,
    MD_HALF_DROPPED_BITS = 52 - MD_HALF_FRACTION_BITS, /* of a double's fraction */
    MD_HALF_INFINITY = 0x7c00,
    MD_HALF_NAN = 0x7e00,
    MD_HALF_SIGN = 0x8000,
};

#define MD_HALF_LARGEST 65504.0
#define MD_HALF_SMALLEST_NORMAL 0x1p-14
#define MD_HALF_SMALLEST 0x1p-24 /* which is the step of the subnormals */

static inline double md_half_value(uint16_t bits) {
    int magnitude = bits & ~MD_HALF_SIGN, binade = magnitude >> MD_HALF_FRACTION_BITS;
    int shift = binade ? binade - 1 : 0, steps = magnitude - (shift << MD_HALF_FRACTION_BITS);
    double size = magnitude < MD_HALF_INFINITY    ? ldexp(steps * MD_HALF_SMALLEST, shift)
                  : magnitude == MD_HALF_INFINITY ? INFINITY
                                                  : NAN;
    return bits & MD_HALF_SIGN ? -size : size;
}

static inline uint64_t md_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The nearest half, with ties to even. */
static inline double md_half_round(double value) {
    if (isnan(value))
        return NAN;
    if (fabs(value) < MD_HALF_SMALLEST_NORMAL)
        return rint(value / MD_HALF_SMALLEST) * MD_HALF_SMALLEST;
    /* A carry out of the fraction rightly raises the exponent. */
    uint64_t bits = md_double_bits(value), unit = UINT64_C(1) << MD_HALF_DROPPED_BITS;
    bits = (bits + unit / 2 - 1 + ((bits & unit) != 0)) & ~(unit - 1);
    memcpy(&value, &bits, sizeof value);
    return fabs(value) > MD_HALF_LARGEST ? copysign(INFINITY, value) : value;
}

/* Of md_half_round(value), with the sign of `value`. */
static inline uint16_t md_half_bits(double value) {
    double size = md_half_round(fabs(value));
    uint64_t bits = isnan(size) ? MD_HALF_NAN : MD_HALF_INFINITY;
    if (size < MD_HALF_SMALLEST_NORMAL)
        bits = (uint64_t)(size / MD_HALF_SMALLEST);
    else if (size <= MD_HALF_LARGEST) /* the exponent field is 0 one binade below the normals */
        bits = (md_double_bits(size) - md_double_bits(MD_HALF_SMALLEST_NORMAL / 2)) >>
               MD_HALF_DROPPED_BITS;
    return (uint16_t)(signbit(value) ? bits | MD_HALF_SIGN : bits);
}

#endif
