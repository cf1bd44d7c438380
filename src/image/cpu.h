/* What the CPU can do. Kernels are chosen by these flags, and by nothing else. Any thread. */
#ifndef MD_IMAGE_CPU_H
#define MD_IMAGE_CPU_H

#include "base/error.h"

typedef unsigned md_cpu_flags;

enum {
    MD_CPU_AVX2 = 1 << 0,   /* with FMA and F16C */
    MD_CPU_BMI2 = 1 << 1,   /* with BMI1 */
    MD_CPU_AVX512 = 1 << 2, /* F, BW, VL and VNNI */
    MD_CPU_NEON = 1 << 3,
};

/* The values of MD_CPU. Each stands for the flags that it allows. */
typedef enum md_tier {
    MD_TIER_C,
    MD_TIER_NEON,
    MD_TIER_AVX2,
    MD_TIER_AVX512,
    MD_TIER_COUNT,
} md_tier;

/* Those of this CPU's flags that `tier` allows. */
md_cpu_flags md_cpu_flags_up_to(md_tier tier);

/* Those that MD_CPU allows. Fails if it names no tier. */
md_status md_cpu_flags_get(md_cpu_flags *flags, md_error *error);

/* The name of the highest tier that the flags reach. */
const char *md_cpu_flags_name(md_cpu_flags flags);

/* For all that a kernel calls, so that it is compiled for the kernel's instructions. */
#define MD_INLINE static inline __attribute__((always_inline))

#endif
