/* A pixel depends on the one to its left and on the two above those, so a row has no parallel work.
 * But rows that each lag a pixel behind the one above do, and a vector holds a pixel of each. */
#include "image/png/unfilter.h"

#include "image/cpu.h"

typedef uint8_t bytes __attribute__((vector_size(MD_BAND_ROWS * MD_PIXEL_VALUES)));
typedef uint32_t pixels __attribute__((vector_size(sizeof(bytes))));

/* Compilers make one instruction of each such loop. */
#define DEFINE_BY_LANE(name, expression)                                                           \
    MD_INLINE bytes name(bytes a, bytes b) {                                                       \
        uint8_t first[sizeof a], second[sizeof a], result[sizeof a];                               \
        memcpy(first, &a, sizeof a);                                                               \
        memcpy(second, &b, sizeof a);                                                              \
        _Pragma("GCC unroll 1") for (size_t i = 0; i < sizeof a; i++) result[i] =                  \
            (uint8_t)expression(first[i], second[i]);                                              \
        memcpy(&a, result, sizeof a);                                                              \
        return a;                                                                                  \
    }
DEFINE_BY_LANE(least, MD_MIN)
DEFINE_BY_LANE(greatest, MD_MAX)

MD_INLINE bytes distance(bytes a, bytes b) {
    return greatest(a, b) - least(a, b);
}

MD_INLINE bytes choose(bytes condition, bytes chosen, bytes otherwise) {
    return (chosen & condition) | (otherwise & ~condition);
}

/* In 8 bits. The estimate's distance from the corner is the sum of the other two, and so never the
 * least, if both neighbours lie on one side of the corner. Otherwise it is their difference. */
MD_INLINE bytes paeth(bytes left, bytes above, bytes corner) {
    bytes to_left = distance(above, corner), to_above = distance(left, corner);
    bytes same_side = (bytes)((least(left, corner) == corner) == (least(above, corner) == corner));
    bytes to_corner = distance(to_left, to_above) | same_side, nearest = least(to_left, to_above);
    return choose((bytes)(least(nearest, to_corner) == nearest),
                  choose((bytes)(nearest == to_left), left, above), corner);
}

/* Each pixel to the lane of the next row, and zeros to the first. */
MD_INLINE pixels move_down(pixels all) {
#ifdef __clang__
    return __builtin_shufflevector((pixels){0}, all, 3, 4, 5, 6);
#else
    return __builtin_shuffle((pixels){0}, all, (pixels){3, 4, 5, 6});
#endif
}

MD_INLINE uint32_t load(const uint8_t *row, ptrdiff_t x) {
    uint32_t pixel;
    memcpy(&pixel, row + x * MD_PIXEL_VALUES, sizeof pixel);
    return pixel;
}

/* Paeth's predictor gives those of None, Sub and Up too, if what they ignore is zeroed. */
void md_unfilter_band(const md_picture *picture, int top, const md_png_filter filters[MD_BAND_ROWS],
                      uint32_t opaque) {
    const pixels filter = {filters[0], filters[1], filters[2], filters[3]};
    const bytes uses_corner = (bytes)(filter == MD_FILTER_PAETH);
    const bytes uses_left = uses_corner | (bytes)(filter == MD_FILTER_SUB);
    const bytes uses_above = uses_corner | (bytes)(filter == MD_FILTER_UP);
    const bytes averages = (bytes)(filter == MD_FILTER_AVERAGE);
    const uint8_t *finished = md_picture_row(picture, top - 1);
    uint8_t *rows[MD_BAND_ROWS];
    for (int i = 0; i < MD_BAND_ROWS; i++)
        rows[i] = md_picture_row(picture, top + i) - i * MD_PIXEL_VALUES;
    bytes left = {0}, corner = {0};
    for (ptrdiff_t x = 0, end = picture->width + MD_BAND_MARGIN; x < end; x++) {
        bytes above = (bytes)(move_down((pixels)left) | (pixels){load(finished, x)});
        bytes value =
            (bytes)(pixels){load(rows[0], x), load(rows[1], x), load(rows[2], x), load(rows[3], x)};
        value += ((left & above) + ((left ^ above) >> 1)) & averages;
        left = value + paeth(left & uses_left, above & uses_above, corner & uses_corner);
        corner = above;
        pixels results = (pixels)left | opaque;
#pragma GCC unroll 4
        for (int i = 0; i < MD_BAND_ROWS; i++)
            memcpy(rows[i] + x * MD_PIXEL_VALUES, &(uint32_t){results[i]}, MD_PIXEL_VALUES);
    }
}
