#include "order/step_maker.h"

#include "base/numbers.h"
#include "order/shares.h"

static md_status give(md_step_maker *maker, md_training_step step, md_error *error) {
    md_status status = maker->take(maker->context, &step, error);
    free(step.samples.items);
    return status;
}

static md_status give_any(md_step_maker *maker, md_error *error) {
    md_training_step *steps = maker->buffer.items;
    size_t number = md_random_below(&maker->random, maker->buffer.count);
    md_training_step step = steps[number];
    steps[number] = steps[--maker->buffer.count];
    return give(maker, step, error);
}

/* Moves `count` of a group's samples to `taken`, which has room. Each rank has its own earliest.
 * One that is short of those has the earliest that are left, which belong to ranks with many. */
static void deal(md_step_maker *maker, md_waiting_list *waiting, int64_t count,
                 md_waiting_list *taken) {
    int64_t *wants = maker->wants.items;
    for (int64_t rank = 0; rank < maker->ranks; rank++)
        wants[rank] = md_share_size(count, maker->ranks, rank);
    md_waiting_sample *samples = waiting->items;
    size_t seen = 0, kept = 0, lent = 0;
    for (; seen < waiting->count && (int64_t)taken->count < count; seen++) {
        bool is_wanted = wants[samples[seen].rank] > 0;
        wants[samples[seen].rank] -= is_wanted;
        *(is_wanted ? &taken->items[taken->count++] : &samples[kept++]) = samples[seen];
    }
    for (int64_t rank = 0; rank < maker->ranks; rank++)
        for (; wants[rank] > 0; wants[rank]--)
            taken->items[taken->count++] = (md_waiting_sample){samples[lent++].id, rank};
    memmove(samples, samples + lent, (kept - lent) * sizeof *samples);
    memmove(samples + kept - lent, samples + seen, (waiting->count - seen) * sizeof *samples);
    waiting->count -= (size_t)count;
}

static md_status make_step(md_step_maker *maker, int64_t group, int64_t count, md_error *error) {
    MD_TRY(md_vector_reserve(&maker->wants, (size_t)maker->ranks, error));
    MD_TRY(md_vector_reserve(&maker->buffer, 1, error));
    md_training_step *step = &maker->buffer.items[maker->buffer.count++];
    *step = (md_training_step){.group = group};
    MD_TRY(md_vector_reserve(&step->samples, (size_t)count, error));
    deal(maker, &maker->groups.items[group].samples, count, &step->samples);
    return maker->buffer.count > maker->buffered ? give_any(maker, error) : MD_OK;
}

static md_status make_due_steps(md_step_maker *maker, int64_t turn, md_error *error) {
    while (maker->made < maker->due.count && maker->due.items[maker->made].turn <= turn)
        MD_TRY(make_step(maker, maker->due.items[maker->made++].group,
                         maker->ranks * maker->batch_size, error));
    return MD_OK;
}

md_status md_step_maker_put(md_step_maker *maker, int64_t group, md_waiting_sample sample,
                            int64_t turn, md_error *error) {
    while (maker->groups.count <= (size_t)group)
        MD_TRY(md_vector_push(&maker->groups, (md_waiting_group){0}, error));
    md_waiting_group *waiting = &maker->groups.items[group];
    MD_TRY(md_vector_push(&waiting->samples, sample, error));
    if (++waiting->unpromised == maker->ranks * maker->batch_size) {
        waiting->unpromised = 0;
        MD_TRY(md_vector_push(&maker->due, ((md_due_step){group, turn + maker->delay}), error));
    }
    return make_due_steps(maker, turn, error);
}

/* Without padding, ranks cannot keep in step through these. They take them one by one, in turn. */
static md_status give_stragglers(md_step_maker *maker, md_error *error) {
    MD_SCOPED md_waiting_list all = {0};
    for (size_t i = 0; i < maker->groups.count; i++) {
        const md_waiting_list *waiting = &maker->groups.items[i].samples;
        for (size_t j = 0; j < waiting->count; j++) {
            md_waiting_sample sample = {waiting->items[j].id, (int64_t)all.count % maker->ranks};
            MD_TRY(md_vector_push(&all, sample, error));
        }
    }
    for (size_t first = 0; first < all.count; first += (size_t)maker->ranks) {
        size_t count = MD_MIN((size_t)maker->ranks, all.count - first);
        md_training_step step = {-1, {all.items + first, count, count}};
        MD_TRY(maker->take(maker->context, &step, error));
    }
    return MD_OK;
}

md_status md_step_maker_finish(md_step_maker *maker, md_error *error) {
    MD_TRY(make_due_steps(maker, INT64_MAX, error));
    int64_t fewest = maker->remainder == MD_REMAINDER_PAD      ? 1
                     : maker->remainder == MD_REMAINDER_UNEVEN ? maker->ranks
                                                               : INT64_MAX;
    uint64_t key = md_random_bits(&maker->random);
    for (int64_t i = 0, count = (int64_t)maker->groups.count; i < count; i++) {
        int64_t group = maker->buffered ? md_permute(key, count, i) : i;
        int64_t left = maker->groups.items[group].unpromised;
        if (left >= fewest)
            MD_TRY(make_step(maker, group, left, error));
    }
    while (maker->buffer.count)
        MD_TRY(give_any(maker, error));
    return maker->remainder == MD_REMAINDER_UNEVEN ? give_stragglers(maker, error) : MD_OK;
}

void md_step_maker_free(md_step_maker *maker) {
    for (size_t i = 0; i < maker->groups.count; i++)
        free(maker->groups.items[i].samples.items);
    for (size_t i = 0; i < maker->buffer.count; i++)
        free(maker->buffer.items[i].samples.items);
    free(maker->groups.items);
    free(maker->due.items);
    free(maker->buffer.items);
    free(maker->wants.items);
}
