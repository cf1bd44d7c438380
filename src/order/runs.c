#include "order/runs.h"

#include "base/numbers.h"

md_status md_runs_add(md_run_list *list, const md_run_levels *levels, size_t level, int64_t rank,
                      int64_t start, int64_t count, md_error *error) {
    for (; count > 0; rank++) {
        md_run run = levels->run(levels->context, level, rank);
        int64_t left = MD_MAX(run.count - run.taken, 0), used = MD_MIN(count, left - start);
        if (used <= 0) {
            start -= left;
            continue;
        }
        run.taken += start;
        if (level > levels->first) {
            MD_TRY(md_runs_add(list, levels, level - 1, 0, run.start + run.taken, used, error));
        } else {
            MD_TRY(md_vector_push(&list->parts, ((md_run_part){run, .count = used}), error));
            MD_TRY(md_vector_push(&list->starts, list->length, error));
            list->length += used;
        }
        start = 0;
        count -= used;
    }
    return MD_OK;
}

md_status md_runs_shuffle(md_run_list *list, const md_block_list *blocks,
                          md_shuffle_options options, md_error *error) {
    for (size_t i = 0; i < list->parts.count; i++) {
        md_run_part *part = &list->parts.items[i];
        md_shuffle_options own = options;
        own.start += part->run.start;
        own.count = part->run.count;
        MD_TRY(md_deal(&part->dealt, blocks, &own, error));
    }
    return MD_OK;
}

md_run_place md_runs_at(const md_run_list *list, int64_t position) {
    size_t number = md_find_run(list->starts.items, list->parts.count, position);
    const md_run_part *part = &list->parts.items[number];
    int64_t shift = part->run.taken - list->starts.items[number];
    int64_t overall = part->run.start + position + shift;
    if (!part->dealt.hands.count)
        return (md_run_place){overall, overall, position + 1};
    int64_t until, sample = md_dealt_at(&part->dealt, position + shift, &until);
    return (md_run_place){overall, sample, MD_MIN(until, part->run.taken + part->count) - shift};
}

void md_runs_free(md_run_list *list) {
    for (size_t i = 0; i < list->parts.count; i++)
        md_dealt_free(&list->parts.items[i].dealt);
    free(list->parts.items);
    free(list->starts.items);
    *list = (md_run_list){0};
}
