/* Choosing the kernels, once, by the CPU and MD_CPU. */
#include "image/kernels/kernels.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_once_t chosen = PTHREAD_ONCE_INIT;
static md_tier cap;
static md_kernels in_use;
static md_error bad_setting;

md_kernels md_kernels_up_to(md_tier tier) {
    md_kernels kernels;
    md_kernels_fill_plain(&kernels);
#ifdef __x86_64__
    if (tier >= MD_TIER_AVX2)
        md_kernels_fill_avx2(&kernels);
    if (tier >= MD_TIER_AVX512)
        md_kernels_fill_avx512(&kernels);
#else
    (void)tier;
#endif
    return kernels;
}

static md_tier read_cap(void) {
    static const char *const names[MD_TIER_COUNT] = {"c", "avx2", "avx512"};
    const char *setting = getenv("MD_CPU");
    if (!setting || !*setting)
        return MD_TIER_COUNT - 1;
    for (md_tier tier = 0; tier < MD_TIER_COUNT; tier++)
        if (strcmp(setting, names[tier]) == 0)
            return tier;
    md_error_set(&bad_setting, MD_ERROR_ARGUMENT,
                 "MD_CPU is \"%.64s\"; set it to c, avx2 or avx512, or unset it", setting);
    return MD_TIER_C;
}

static void choose(void) {
    cap = read_cap();
    in_use = md_kernels_up_to(cap);
}

md_tier md_tier_cap(void) {
    pthread_once(&chosen, choose);
    return cap;
}

md_status md_kernels_get(const md_kernels **kernels, md_error *error) {
    pthread_once(&chosen, choose);
    *kernels = &in_use;
    if (bad_setting.status != MD_OK)
        *error = bad_setting;
    return bad_setting.status;
}

const char *md_cpu_name(void) {
    pthread_once(&chosen, choose);
    return in_use.name;
}
