#include "image/cpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

static const struct {
    const char *name;
    md_cpu_flags needs, allows;
} tiers[MD_TIER_COUNT] = {
    [MD_TIER_C] = {"c", 0, 0},
    [MD_TIER_NEON] = {"neon", MD_CPU_NEON, MD_CPU_NEON},
    [MD_TIER_AVX2] = {"avx2", MD_CPU_AVX2, ~(md_cpu_flags)MD_CPU_AVX512},
    [MD_TIER_AVX512] = {"avx512", MD_CPU_AVX512, ~0U},
};

static pthread_once_t chosen = PTHREAD_ONCE_INIT;
static md_cpu_flags in_use;
static md_error bad_setting;

md_cpu_flags md_cpu_flags_up_to(md_tier tier) {
    md_cpu_flags flags = 0;
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx; /* not every compiler's __builtin_cpu_supports knows F16C */
    bool has_f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c)
        flags |= MD_CPU_AVX2;
    if (__builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        flags |= MD_CPU_BMI2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni"))
        flags |= MD_CPU_AVX512;
#elif defined __aarch64__
    flags |= MD_CPU_NEON;
#endif
    return flags & tiers[tier].allows;
}

/* With no setting, the highest tier, which allows every flag. */
static void choose(void) {
    const char *setting = getenv("MD_CPU");
    for (md_tier tier = MD_TIER_COUNT; tier-- > 0;) {
        if (!setting || !*setting || strcmp(setting, tiers[tier].name) == 0) {
            in_use = md_cpu_flags_up_to(tier);
            return;
        }
    }
    md_error_set(&bad_setting, MD_ERROR_ARGUMENT,
                 "MD_CPU is \"%.64s\"; set it to c, neon, avx2 or avx512, or unset it", setting);
}

md_status md_cpu_flags_get(md_cpu_flags *flags, md_error *error) {
    pthread_once(&chosen, choose);
    *flags = in_use;
    if (bad_setting.status != MD_OK)
        *error = bad_setting;
    return bad_setting.status;
}

const char *md_cpu_flags_name(md_cpu_flags flags) {
    md_tier tier = MD_TIER_COUNT - 1;
    while (tiers[tier].needs & ~flags)
        tier--;
    return tiers[tier].name;
}

const char *md_cpu_name(void) {
    pthread_once(&chosen, choose);
    return md_cpu_flags_name(in_use);
}
