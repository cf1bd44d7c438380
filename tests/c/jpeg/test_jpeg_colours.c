/* The vector tiers round chroma's products in ways of their own, so every pair is checked. */
#include "../check.h"
#include "image/jpeg/kernels.h"

int main(void) {
    _Alignas(MD_ROW_ALIGNMENT) uint8_t planes[MD_CHANNELS][MD_LEVELS];
    uint8_t pixels[MD_TIER_COUNT][MD_LEVELS * MD_PIXEL_VALUES];
    const uint8_t *const ycc[MD_CHANNELS] = {planes[0], planes[1], planes[2]};
    md_jpeg_kernels kernels[MD_TIER_COUNT];
    for (md_tier tier = 0; tier < MD_TIER_COUNT; tier++)
        kernels[tier] = md_jpeg_kernels_for(md_cpu_flags_up_to(tier));
    for (int i = 0; i < MD_LEVELS; i++)
        planes[2][i] = (uint8_t)i;
    /* At one of these lumas, no product is hidden by clamping. */
    for (int luma = 0; luma < MD_LEVELS; luma += MD_LEVELS - 1) {
        memset(planes[0], luma, MD_LEVELS);
        for (int cb = 0; cb < MD_LEVELS; cb++) {
            memset(planes[1], cb, MD_LEVELS);
            for (md_tier tier = 0; tier < MD_TIER_COUNT; tier++) {
                kernels[tier].convert(ycc, MD_LEVELS, pixels[tier]);
                CHECK(memcmp(pixels[tier], pixels[MD_TIER_C], sizeof pixels[tier]) == 0);
            }
        }
    }
    return 0;
}
