/* From bytes to a tensor's elements, with AVX-512. */
#include "base/numbers.h"
#include "base/type.h"
#include "image/kernels/avx512.h"
#include "image/kernels/lanes.h"

/* An md_lanes and an md_formula, in registers. */
typedef struct converter {
    __m512i pixel, byte_shuffle;
    __m512 gain, gain_rest, mean, std, inverse;
    bool rounds_each_step;
} converter;

INLINE converter converter_for(const md_formula *formula, int vector, bool mirrored,
                               bool channels_last) {
    md_lanes lanes;
    md_lanes_fill(&lanes, LANES, vector, mirrored, channels_last, formula);
    __m512 std = _mm512_loadu_ps(lanes.std);
    return (converter){
        .pixel = _mm512_loadu_si512(lanes.pixel),
        .byte_shuffle = _mm512_loadu_si512(lanes.byte_shuffle),
        .gain = _mm512_set1_ps(formula->gain),
        .gain_rest = _mm512_set1_ps(formula->gain_rest),
        .mean = _mm512_loadu_ps(lanes.mean),
        .std = std,
        .inverse = _mm512_div_ps(_mm512_set1_ps(1), std),
        .rounds_each_step = formula->rounds_each_step,
    };
}

/* In the low half of each lane; ties go to even. */
INLINE __m512i to_bfloat16(__m512 values) {
    __m512i bits = _mm512_castps_si512(values);
    __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1));
    bits = _mm512_add_epi32(bits, _mm512_add_epi32(odd, _mm512_set1_epi32(INT16_MAX)));
    return _mm512_srli_epi32(bits, 16);
}

INLINE __m512 round_step(const converter *by, __m512 values, md_type type) {
    if (type == MD_TYPE_FLOAT32 || !by->rounds_each_step)
        return values;
    if (type == MD_TYPE_FLOAT16)
        return _mm512_cvtph_ps(_mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    return _mm512_castsi512_ps(_mm512_slli_epi32(to_bfloat16(values), 16));
}

INLINE __m512 convert(const converter *by, __m512i levels, md_type type) {
    __m512 values = _mm512_cvtepi32_ps(levels);
    values = _mm512_fmadd_ps(values, by->gain, _mm512_mul_ps(values, by->gain_rest));
    values = round_step(by, _mm512_sub_ps(round_step(by, values, type), by->mean), type);
    /* A quotient by the inverse, corrected by its remainder, rounds as a division does. */
    __m512 quotient = _mm512_mul_ps(values, by->inverse);
    return _mm512_fmadd_ps(_mm512_fnmadd_ps(quotient, by->std, values), by->inverse, quotient);
}

INLINE void store_vector(const converter *by, __m512i pixels, md_type type, bool streams,
                         void *to) {
    __m512i levels =
        _mm512_shuffle_epi8(_mm512_permutexvar_epi32(by->pixel, pixels), by->byte_shuffle);
    if (type == MD_TYPE_UINT8)
        _mm_storeu_si128(to, _mm512_cvtepi32_epi8(levels));
    else if (type == MD_TYPE_FLOAT16)
        _mm256_storeu_si256(to,
                            _mm512_cvtps_ph(convert(by, levels, type), _MM_FROUND_TO_NEAREST_INT));
    else if (type == MD_TYPE_BFLOAT16)
        _mm256_storeu_si256(to, _mm512_cvtepi32_epi16(to_bfloat16(convert(by, levels, type))));
    else if (streams)
        _mm512_stream_ps(to, convert(by, levels, type));
    else
        _mm512_storeu_ps(to, convert(by, levels, type));
}

INLINE void store_as(md_type type, md_picture picture, const md_formula *formula,
                     bool channels_last, uint8_t *destination) {
    converter by[MD_CHANNELS];
    for (int i = 0; i < MD_CHANNELS; i++)
        by[i] = converter_for(formula, i, picture.mirrored, channels_last);
    md_layout layout = md_layout_of(&picture, channels_last);
    size_t element_size = md_type_size(type), pixel_size = layout.pixel_step * element_size;
    size_t vector_step = (channels_last ? LANES : layout.channel_step) * element_size;
    bool streams = md_store_can_stream(&picture, destination);
    int last = picture.width - LANES;
    for (int y = 0; y < picture.height; y++, destination += picture.width * pixel_size) {
        const uint8_t *row = md_picture_row(&picture, y);
        for (int next = 0; next < picture.width; next += LANES) {
            int x = MD_MIN(next, last); /* the last vector may overlap the one before */
            __m512i pixels =
                _mm512_loadu_si512(row + (picture.mirrored ? last - x : x) * MD_PIXEL_VALUES);
            for (int i = 0; i < MD_CHANNELS; i++)
                store_vector(&by[i], pixels, type, streams,
                             destination + x * pixel_size + i * vector_step);
        }
    }
}

TARGET void md_store_avx512(const md_picture *picture, const md_conversion *conversion,
                            bool channels_last, void *destination) {
    const md_formula *formula = &conversion->formula;
    if (conversion->type == MD_TYPE_UINT8)
        store_as(MD_TYPE_UINT8, *picture, formula, channels_last, destination);
    else if (conversion->type == MD_TYPE_FLOAT16)
        store_as(MD_TYPE_FLOAT16, *picture, formula, channels_last, destination);
    else if (conversion->type == MD_TYPE_BFLOAT16)
        store_as(MD_TYPE_BFLOAT16, *picture, formula, channels_last, destination);
    else
        store_as(MD_TYPE_FLOAT32, *picture, formula, channels_last, destination);
    _mm_sfence(); /* no lock or atomic orders streaming stores */
}
