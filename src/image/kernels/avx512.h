/* What the files of the AVX-512 tier share. */
#ifndef MD_IMAGE_KERNELS_AVX512_H
#define MD_IMAGE_KERNELS_AVX512_H

#include "image/kernels/kernels.h"

#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))
#define INLINE TARGET static inline __attribute__((always_inline))

enum {
    LANES = 16,
};

md_store_fn md_store_avx512;

#endif
