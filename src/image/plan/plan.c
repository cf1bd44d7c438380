/* Goes forward through the steps to list the ops, then back to find what each of them needs. */
#include "image/plan/plan.h"

#include "image/plan/planner.h"
#include "image/remap.h"
#include "image/resample.h"
#include "image/steps.h"

static md_status plan_stage(md_planner *at, const md_typed_step *stage);

/* The stage after this one and all that it governs. */
static const md_typed_step *after(const md_typed_step *stage) {
    return stage + 1 + md_step_span(&stage->step);
}

static md_status plan_each(md_planner *at, const md_typed_step *first, const md_typed_step *end) {
    for (const md_typed_step *stage = first; stage < end; stage = after(stage))
        MD_TRY(plan_stage(at, stage));
    return MD_OK;
}

static int64_t count_members(const md_typed_step *group) {
    int64_t count = 0;
    for (const md_typed_step *member = group + 1; member < after(group); member = after(member))
        count++;
    return count;
}

static const md_typed_step *member_at(const md_typed_step *group, int64_t index) {
    const md_typed_step *member = group + 1;
    for (; index > 0; index--)
        member = after(member);
    return member;
}

static const md_typed_step *choose_member(md_planner *at, const md_typed_step *group) {
    const md_typed_step *chosen = NULL;
    double total = 0, passed = 0;
    for (const md_typed_step *member = group + 1; member < after(group); member = after(member))
        total += member->step.weight;
    if (total == 0)
        return member_at(group, md_draw_offset(at, (int)count_members(group) - 1));
    double point = md_draw_between(at, 0, total);
    for (const md_typed_step *member = group + 1; member < after(group); member = after(member)) {
        chosen = member->step.weight > 0 && passed <= point ? member : chosen;
        passed += member->step.weight;
    }
    return chosen;
}

static md_status plan_shuffled(md_planner *at, const md_typed_step *group) {
    uint64_t key = md_random_bits(&at->random);
    int64_t count = count_members(group);
    for (int64_t i = 0; i < count; i++)
        MD_TRY(plan_stage(at, member_at(group, md_permute(key, count, i))));
    return MD_OK;
}

static md_status plan_group(md_planner *at, const md_typed_step *group) {
    if (group->step.kind == MD_STEP_RANDOM_CHOICE)
        return plan_stage(at, choose_member(at, group));
    if (group->step.kind == MD_STEP_RANDOM_ORDER)
        return plan_shuffled(at, group);
    bool applies = md_random_unit(&at->random) < group->step.probability;
    return applies ? plan_each(at, group + 1, after(group)) : MD_OK;
}

static md_status plan_stage(md_planner *at, const md_typed_step *stage) {
    at->stage = stage;
    switch (md_step_family_of(stage->step.kind)) {
    case MD_FAMILY_SIZE:
        return md_plan_size(at, &stage->step);
    case MD_FAMILY_WARP:
        return md_plan_warp(at, &stage->step);
    case MD_FAMILY_EFFECT: {
        md_random before = at->random;
        MD_TRY(md_plan_effect(at, &stage->step));
        at->random = stage->step.is_unseen ? before : at->random;
        return MD_OK;
    }
    case MD_FAMILY_ERASURE:
        return md_plan_erasure(at, &stage->step);
    case MD_FAMILY_BOXES:
        return md_plan_add_same_size(at, (md_op){.kind = MD_OP_BOXES});
    case MD_FAMILY_GROUP:
        return plan_group(at, stage);
    case MD_FAMILY_VARIANT:
        at->random = (md_random){.key = md_key_derive(md_random_bits(&at->random), at->variant)};
        return MD_OK;
    default:
        return MD_OK;
    }
}

static md_span find_source(const md_op *op, int along) {
    const md_axis *axis = &op->axes[along];
    md_span wanted = axis->wanted;
    switch (op->kind) {
    case MD_OP_CROP:
        return (md_span){wanted.start + axis->offset, wanted.size};
    case MD_OP_FLIP:
        return axis->flips ? (md_span){axis->input - wanted.start - wanted.size, wanted.size}
                           : wanted;
    case MD_OP_TRANSPOSE:
        return op->axes[!along].wanted;
    case MD_OP_RESAMPLE:
        return md_resample_source(op->stage, axis);
    case MD_OP_WARP:
        return (md_span){0, axis->input};
    case MD_OP_BOXES:
    case MD_OP_ERASE:
    case MD_OP_EFFECT:
        return md_span_widen(wanted, axis->reach, axis->input);
    default:
        return md_remap_source(op, axis);
    }
}

static void find_regions(md_plan *plan) {
    for (int along = 0; along < MD_AXES; along++)
        plan->region[along] = (md_span){0, plan->size[along]};
    for (size_t i = plan->ops.count; i-- > 0;) {
        md_op *op = &plan->ops.items[i];
        for (int along = 0; along < MD_AXES; along++)
            op->axes[along].wanted = plan->region[along];
        for (int along = 0; along < MD_AXES; along++)
            plan->region[along] = op->axes[along].source = find_source(op, along);
    }
}

md_status md_plan_make(md_plan *plan, const md_transform *transform, int width, int height,
                       int orientation, uint64_t key, md_error *error) {
    plan->transform = transform;
    plan->ops.count = 0;
    md_planner at = {&plan->ops,  {width, height},        transform->variant,
                     plan->boxes, .random = {.key = key}, .error = error};
    MD_TRY(md_plan_upright(&at, orientation));
    MD_TRY(plan_each(&at, transform->stages, transform->stages + transform->count));
    memcpy(plan->size, at.size, sizeof at.size);
    find_regions(plan);
    return MD_OK;
}
