/* A convolution with the arithmetic of torch's on a CPU, where each channel has its own kernel. */
#include "base/error.h"
#include "base/numbers.h"
#include "image/cpu.h"

#include <math.h>
#include <string.h>

enum {
    RUN = MD_NARROWEST_CONVOLUTION /* as many sums as the vector registers hold */
};

MD_INLINE void convolve(md_convolution job) {
    size_t width = job.width - (job.kernel_width - 1) * job.step;
    for (size_t y = 0; y + job.kernel_height <= job.height; y++) {
        for (size_t next = 0; next < width; next += RUN) {
            size_t x = MD_MIN(next, width - RUN);
            const float *weight = job.kernel;
            float sums[RUN] = {0};
            for (size_t down = 0; down < job.kernel_height; down++) {
                const float *from = job.input + (y + down) * job.width + x;
                for (size_t k = 0; k < job.kernel_width; k++, weight++, from += job.step) {
                    for (int i = 0; i < RUN; i++)
                        sums[i] = fmaf(from[i], *weight, sums[i]);
                }
            }
            memcpy(job.output + y * width + x, sums, sizeof sums);
        }
    }
}

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static void convolve_avx2(const md_convolution *job) {
    convolve(*job);
}

__attribute__((target("avx512f"))) static void convolve_avx512(const md_convolution *job) {
    convolve(*job);
}
#endif

md_status md_convolve(const md_convolution *job, md_error *error) {
    md_cpu_flags cpu;
    MD_TRY(md_cpu_flags_get(&cpu, error));
    if (!job->kernel_width || !job->kernel_height || !job->step || job->width < RUN ||
        job->kernel_width - 1 > (job->width - RUN) / job->step)
        return md_fail(error, MD_ERROR_ARGUMENT, "the kernel is empty, or the result too narrow");
#ifdef __x86_64__
    if (cpu & (MD_CPU_AVX2 | MD_CPU_AVX512)) {
        (cpu & MD_CPU_AVX512 ? convolve_avx512 : convolve_avx2)(job);
        return MD_OK;
    }
#endif
    convolve(*job);
    return MD_OK;
}
