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

/* Moves `count` of a group's samples to a step, which has room. Each rank has its own earliest. One
 * that is short of those has the earliest that are left, which belong to ranks with many. */
static void deal(md_step_maker *maker, int64_t count, md_training_step *step) {
    md_waiting_list *waiting = &maker->groups.items[step->group], *taken = &step->samples;
    int64_t *wants = maker->wants.items, ranks = maker->balance.ranks;
    for (int64_t rank = 0; rank < ranks; rank++)
        wants[rank] = md_share_size(count, ranks, rank);
    md_waiting_sample *samples = waiting->items;
    size_t seen = 0, kept = 0, lent = 0;
    for (; seen < waiting->count && (int64_t)taken->count < count; seen++) {
        md_waiting_sample sample = samples[seen];
        if (wants[sample.rank] == 0) {
            samples[kept++] = sample;
            continue;
        }
        wants[sample.rank]--;
        md_balance_take(&maker->balance, step->group, sample.rank);
        taken->items[taken->count++] = sample;
    }
    for (int64_t rank = 0; rank < ranks; rank++) {
        for (; wants[rank] > 0; wants[rank]--, lent++) {
            md_balance_take(&maker->balance, step->group, samples[lent].rank);
            taken->items[taken->count++] = (md_waiting_sample){samples[lent].id, rank};
        }
    }
    memmove(samples, samples + lent, (kept - lent) * sizeof *samples);
    memmove(samples + kept - lent, samples + seen, (waiting->count - seen) * sizeof *samples);
    waiting->count -= (size_t)count;
}

/* A whole one, or one of all that wait. */
static md_status make_step(md_step_maker *maker, int64_t group, md_error *error) {
    int64_t count = MD_MIN((int64_t)maker->groups.items[group].count,
                           maker->balance.ranks * maker->balance.batch_size);
    MD_TRY(md_vector_reserve(&maker->wants, (size_t)maker->balance.ranks, error));
    MD_TRY(md_vector_reserve(&maker->buffer, 1, error));
    md_training_step *step = &maker->buffer.items[maker->buffer.count++];
    *step = (md_training_step){.group = group};
    MD_TRY(md_vector_reserve(&step->samples, (size_t)count, error));
    deal(maker, count, step);
    return maker->buffer.count > maker->buffered ? give_any(maker, error) : MD_OK;
}

md_status md_step_maker_put(md_step_maker *maker, int64_t id, md_grouped_sample sample,
                            md_error *error) {
    md_balance *balance = &maker->balance;
    int64_t group = sample.group;
    while (maker->groups.count <= (size_t)group)
        MD_TRY(md_vector_push(&maker->groups, (md_waiting_list){0}, error));
    md_waiting_sample placed = {id, md_balance_place(balance, sample)};
    MD_TRY(md_vector_push(&maker->groups.items[group], placed, error));
    int64_t waiting = (int64_t)maker->groups.items[group].count;
    bool is_due = waiting >= balance->ranks * balance->batch_size &&
                  md_balance_is_due(balance, group, waiting);
    return is_due ? make_step(maker, group, error) : MD_OK;
}

/* Without padding, ranks cannot keep in step through these. They take them one by one, in turn. */
static md_status give_stragglers(md_step_maker *maker, md_error *error) {
    MD_SCOPED md_waiting_list all = {0};
    for (size_t i = 0; i < maker->groups.count; i++) {
        const md_waiting_list *waiting = &maker->groups.items[i];
        for (size_t j = 0; j < waiting->count; j++) {
            md_waiting_sample sample = {waiting->items[j].id,
                                        (int64_t)all.count % maker->balance.ranks};
            MD_TRY(md_vector_push(&all, sample, error));
        }
    }
    for (size_t first = 0; first < all.count; first += (size_t)maker->balance.ranks) {
        size_t count = MD_MIN((size_t)maker->balance.ranks, all.count - first);
        md_training_step step = {-1, {all.items + first, count, count}};
        MD_TRY(maker->take(maker->context, &step, error));
    }
    return MD_OK;
}

md_status md_step_maker_finish(md_step_maker *maker, md_error *error) {
    int64_t ranks = maker->balance.ranks;
    int64_t fewest = maker->remainder == MD_REMAINDER_PAD      ? 1
                     : maker->remainder == MD_REMAINDER_UNEVEN ? ranks
                                                               : ranks * maker->balance.batch_size;
    uint64_t key = md_random_bits(&maker->random);
    for (int64_t i = 0, count = (int64_t)maker->groups.count; i < count; i++) {
        int64_t group = maker->buffered ? md_permute(key, count, i) : i;
        while ((int64_t)maker->groups.items[group].count >= fewest)
            MD_TRY(make_step(maker, group, error));
    }
    while (maker->buffer.count)
        MD_TRY(give_any(maker, error));
    return maker->remainder == MD_REMAINDER_UNEVEN ? give_stragglers(maker, error) : MD_OK;
}

void md_step_maker_free(md_step_maker *maker) {
    for (size_t i = 0; i < maker->groups.count; i++)
        free(maker->groups.items[i].items);
    for (size_t i = 0; i < maker->buffer.count; i++)
        free(maker->buffer.items[i].samples.items);
    free(maker->groups.items);
    free(maker->buffer.items);
    free(maker->wants.items);
}
