/* MD_CPU caps the flags. It is read once, so each case has a process. */
#include "../check.h"
#include "image/cpu.h"

#include <sys/wait.h>
#include <unistd.h>

/* With MD_TIER_COUNT, the setting must be refused. */
static void check_setting(const char *setting, md_tier tier) {
    pid_t child = fork();
    if (child == 0) {
        setenv("MD_CPU", setting, true);
        md_cpu_flags flags;
        if (tier < MD_TIER_COUNT)
            CHECK_OK(md_cpu_flags_get(&flags, &check_error));
        else
            CHECK_FAILS(md_cpu_flags_get(&flags, &check_error), MD_ERROR_ARGUMENT,
                        "set it to c, neon, avx2 or avx512");
        CHECK(flags == (tier < MD_TIER_COUNT ? md_cpu_flags_up_to(tier) : 0));
        CHECK(strcmp(md_cpu_name(), md_cpu_flags_name(flags)) == 0);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
    CHECK(md_cpu_flags_up_to(MD_TIER_C) == 0);
    CHECK(!(md_cpu_flags_up_to(MD_TIER_AVX2) & MD_CPU_AVX512));
    CHECK(strcmp(md_cpu_flags_name(MD_CPU_BMI2), "c") == 0);
    CHECK(strcmp(md_cpu_flags_name(MD_CPU_AVX2), "avx2") == 0);
    CHECK(strcmp(md_cpu_flags_name(MD_CPU_AVX2 | MD_CPU_AVX512), "avx512") == 0);
    CHECK(strcmp(md_cpu_flags_name(MD_CPU_NEON), "neon") == 0);
    check_setting("c", MD_TIER_C);
    check_setting("neon", MD_TIER_NEON);
    check_setting("avx2", MD_TIER_AVX2);
    check_setting("avx512", MD_TIER_AVX512);
    check_setting("", MD_TIER_AVX512);
    check_setting("sse", MD_TIER_COUNT);
    return 0;
}
