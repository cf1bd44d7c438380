/* The kernels in plain C, which define what the other tiers must give. */
#include "base/numbers.h"
#include "image/jpeg/kernels.h"

static void burst(md_huffman_state states[MD_LANES], const md_huffman_tables *tables,
                  const uint8_t *data) {
    md_huffman_burst(states, tables, data);
}

/* Transforms eight lines at once. They are the columns of `to`; `from` has their frequencies in
 * interleaved pairs. */
static inline void idct_pass(const int16_t from[MD_BLOCK_SIZE], int shift,
                             int16_t to[MD_BLOCK_SIDE][MD_BLOCK_SIDE]) {
    for (int i = 0; i < MD_BLOCK_SIDE / 2; i++) {
        for (int line = 0; line < MD_BLOCK_SIDE; line++) {
            int32_t parts[2] = {1 << (shift - 1), 0};
            for (int pair = 0; pair < 4; pair++) {
                const int16_t *both = from + 2 * (pair * MD_BLOCK_SIDE + line);
                const int16_t *weights = md_idct_weights[i][pair];
                parts[pair / 2] += both[0] * weights[0] + both[1] * weights[1];
            }
            int32_t sum = (parts[0] + parts[1]) >> shift, rest = (parts[0] - parts[1]) >> shift;
            to[i][line] = (int16_t)MD_CLAMP(sum, INT16_MIN, INT16_MAX);
            to[MD_BLOCK_SIDE - 1 - i][line] = (int16_t)MD_CLAMP(rest, INT16_MIN, INT16_MAX);
        }
    }
}

static bool idct_block(const int16_t *block, const md_quantiser *by, uint8_t *to, size_t stride) {
    int16_t pairs[MD_BLOCK_SIZE], lines[MD_BLOCK_SIDE][MD_BLOCK_SIDE];
    for (int i = 0; i < MD_BLOCK_SIZE; i++)
        pairs[i] = (int16_t)(MD_CLAMP(block[i], -by->limits[i], by->limits[i]) * by->steps[i]);
    idct_pass(pairs, MD_IDCT_COLUMN_SHIFT, lines);
    for (int pair = 0; pair < 4; pair++)
        for (int y = 0; y < MD_BLOCK_SIDE; y++)
            memcpy(pairs + 2 * (pair * MD_BLOCK_SIDE + y), &lines[y][2 * pair], 2 * sizeof *pairs);
    idct_pass(pairs, MD_IDCT_ROW_SHIFT, lines);
    bool is_outside = false;
    for (int y = 0; y < MD_BLOCK_SIDE; y++) {
        for (int x = 0; x < MD_BLOCK_SIDE; x++) {
            is_outside |= lines[x][y] < -MD_IDCT_RANGE || lines[x][y] > MD_IDCT_RANGE;
            to[y * stride + x] = (uint8_t)MD_CLAMP(lines[x][y] + MD_MID_LEVEL, 0, UINT8_MAX);
        }
    }
    return !is_outside;
}

static bool idct(const md_block_run *run, const md_quantiser *quantiser) {
    bool is_in_range = true;
    for (size_t i = 0; i < run->count; i++)
        is_in_range &= idct_block(run->blocks + i * run->block_step, quantiser,
                                  run->samples + i * run->sample_step, run->stride);
    return is_in_range;
}

static void upsample(const md_chroma_rows *rows, int width, uint8_t *restrict to) {
    const uint8_t *near = rows->near, *far = rows->far;
    for (ptrdiff_t i = 0; i < (width + 1) / 2; i++) {
        int middle = 3 * (3 * near[i] + far[i]);
        to[2 * i] = (uint8_t)((middle + 3 * near[i - 1] + far[i - 1] + rows->even_bias) >> 4);
        to[2 * i + 1] = (uint8_t)((middle + 3 * near[i + 1] + far[i + 1] + rows->odd_bias) >> 4);
    }
}

static inline uint8_t add_chroma(int luma, int32_t product) {
    int level = luma + ((product + (1 << (MD_COLOUR_BITS - 1))) >> MD_COLOUR_BITS);
    return (uint8_t)MD_CLAMP(level, 0, UINT8_MAX);
}

static void convert(const uint8_t *const ycc[MD_CHANNELS], int width, uint8_t *restrict to) {
    for (int x = 0; x < width; x++, to += MD_PIXEL_VALUES) {
        int luma = ycc[0][x], cb = ycc[1][x] - MD_MID_LEVEL, cr = ycc[2][x] - MD_MID_LEVEL;
        to[0] = add_chroma(luma, MD_RED_BY_CR * cr);
        to[1] = add_chroma(luma, MD_GREEN_BY_CB * cb + MD_GREEN_BY_CR * cr);
        to[2] = add_chroma(luma, MD_BLUE_BY_CB * cb);
        to[3] = UINT8_MAX;
    }
}

md_jpeg_kernels md_jpeg_kernels_for(md_cpu_flags cpu) {
    md_jpeg_kernels kernels = {burst, idct, upsample, convert};
#ifdef __x86_64__
    if ((cpu & MD_CPU_AVX2) && (cpu & MD_CPU_BMI2))
        md_jpeg_kernels_fill_avx2(&kernels);
    if (cpu & MD_CPU_AVX512)
        md_jpeg_kernels_fill_avx512(&kernels);
#elif defined __aarch64__
    if (cpu & MD_CPU_NEON)
        md_jpeg_kernels_fill_neon(&kernels);
#else
    (void)cpu;
#endif
    return kernels;
}
