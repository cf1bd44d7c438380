#include "image/transform.h"

#include "base/type.h"
#include "image/steps.h"

#include <stdlib.h>
#include <string.h>

/* Right for one rescaling and one normalisation at most; formula_is_exact finds the rest out. */
static md_formula guess_formula(const md_transform *transform) {
    md_formula formula = {.gain = 1, .std = {1, 1, 1}};
    for (size_t i = 0; i < transform->count; i++) {
        const md_step *step = &transform->stages[i].step;
        md_type type = transform->stages[i].type;
        if (step->kind == MD_STEP_TO_DTYPE && step->rescale && type == MD_TYPE_UINT8) {
            formula.gain = (float)(1.0 / UINT8_MAX);
            formula.gain_rest = step->v1 ? (float)(1.0 / UINT8_MAX - formula.gain) : 0;
        }
        for (int c = 0; step->kind == MD_STEP_NORMALIZE && c < MD_CHANNELS; c++) {
            formula.mean[c] = md_element_round((float)step->mean[c], type);
            formula.std[c] = md_element_round((float)step->std[c], type);
            formula.rounds_each_step = type != MD_TYPE_FLOAT32;
        }
    }
    return formula;
}

/* Tries the kernel that will use the formula on every value. */
static bool formula_is_exact(const md_conversion *conversion, const md_kernels *kernels) {
    uint8_t ramp[MD_LEVELS * MD_PIXEL_VALUES + MD_ROW_ALIGNMENT];
    for (size_t i = 0; i < sizeof ramp; i++)
        ramp[i] = (uint8_t)(i / MD_PIXEL_VALUES);
    md_picture picture = {.data = ramp, .width = MD_LEVELS, .height = 1};
    uint32_t by_table[MD_CHANNELS * MD_LEVELS], by_formula[MD_CHANNELS * MD_LEVELS];
    md_store_by_table(&picture, conversion, &(md_target){.data = by_table});
    kernels->store(&picture, conversion, &(md_target){.data = by_formula});
    size_t size = md_type_size(conversion->type) * MD_CHANNELS * MD_LEVELS;
    return memcmp(by_table, by_formula, size) == 0;
}

static void prepare_conversion(md_transform *transform, md_type type, int channels) {
    md_conversion *conversion = &transform->conversion;
    conversion->type = type;
    conversion->channels = channels;
    for (int c = 0; c < MD_CHANNELS; c++)
        for (int level = 0; level < MD_LEVELS; level++)
            conversion->table[c][level] = md_element_bits(
                md_element_convert(transform->stages, transform->count, c, (float)level), type);
    conversion->formula = guess_formula(transform);
    conversion->has_formula =
        channels == MD_CHANNELS && formula_is_exact(conversion, &transform->kernels);
}

static md_status copy_lists(md_transform *transform, md_error *error) {
    md_arena *lists = &transform->lists;
    for (size_t i = 0; i < transform->count; i++) {
        md_step *step = &transform->stages[i].step;
        md_step_family family = md_step_family_of(step->kind);
        if (step->kind == MD_STEP_RESIZE_TO_BUCKET || step->kind == MD_STEP_RANDOM_SHORTEST_SIZE)
            step->sizes = (void *)md_arena_text(lists, step->sizes, step->size_count * sizeof(int));
        if (step->amount_count && (family == MD_FAMILY_WARP || family == MD_FAMILY_EFFECT ||
                                   step->kind == MD_STEP_RANDOM_IOU_CROP))
            step->amounts =
                (void *)md_arena_text(lists, step->amounts, step->amount_count * sizeof(double));
    }
    return lists->ran_short ? md_fail_memory(error) : MD_OK;
}

md_status md_transform_make(const md_step *steps, size_t count, md_typed_step form,
                            md_transform **transform, md_error *error) {
    md_cpu_flags cpu;
    MD_TRY(md_cpu_flags_get(&cpu, error));
    md_transform *made = calloc(1, sizeof *made + count * sizeof(md_typed_step));
    if (!made)
        return md_fail_memory(error);
    atomic_init(&made->refcount, 1);
    made->kernels = md_kernels_for(cpu);
    made->count = count;
    md_status status = md_steps_check(steps, count, &form, made->stages, error);
    if (status == MD_OK)
        status = copy_lists(made, error);
    if (status != MD_OK) {
        md_transform_release(made);
        return status;
    }
    prepare_conversion(made, form.type, form.channels);
    *transform = made;
    return MD_OK;
}

static const md_typed_step decoded = {.type = MD_TYPE_UINT8, .channels = MD_CHANNELS};

static size_t next_variant(const md_step *steps, size_t count, size_t from) {
    while (from < count && steps[from].kind != MD_STEP_VARIANT)
        from++;
    return from;
}

static md_status make_variants(md_transform *transform, const md_step *steps, md_error *error) {
    size_t count = transform->count, shared = next_variant(steps, count, 0);
    MD_SCOPED_ARENA arena = {0};
    for (size_t first = shared, end; first < count; first = end) {
        end = next_variant(steps, count, first + 1);
        md_step *list = md_arena_zeroed(&arena, shared + end - first, sizeof *list);
        if (!list)
            return md_fail_memory(error);
        memcpy(list, steps, shared * sizeof *list);
        memcpy(list + shared, steps + first, (end - first) * sizeof *list);
        MD_TRY(md_vector_reserve(&transform->variants, 1, error));
        md_transform **variant = &transform->variants.items[transform->variants.count];
        MD_TRY(md_transform_make(list, shared + end - first, decoded, variant, error));
        (*variant)->variant = transform->variants.count++;
    }
    return MD_OK;
}

md_status md_transform_new(const md_step *steps, size_t count, bool exif_rotate,
                           md_transform **transform, md_error *error) {
    md_transform *made;
    MD_TRY(md_transform_make(steps, count, decoded, &made, error));
    made->exif_rotate = exif_rotate;
    md_status status = make_variants(made, steps, error);
    if (status == MD_OK)
        *transform = made;
    else
        md_transform_release(made);
    return status;
}

md_status md_transform_new_deferring(bool exif_rotate, md_transform **transform, md_error *error) {
    MD_TRY(md_transform_make(NULL, 0, decoded, transform, error));
    (*transform)->exif_rotate = exif_rotate;
    (*transform)->defers = true;
    return MD_OK;
}

md_transform *md_transform_retain(md_transform *transform) {
    if (transform)
        md_refcount_add(&transform->refcount);
    return transform;
}

void md_transform_release(md_transform *transform) {
    if (!transform || !md_refcount_drop(&transform->refcount))
        return;
    for (size_t i = 0; i < transform->variants.count; i++)
        md_transform_release(transform->variants.items[i]);
    free(transform->variants.items);
    md_arena_free(&transform->lists);
    free(transform);
}
