/* How far ahead of the workers a pass reads: what may enter the staging queue, and when. */
#include "base/numbers.h"
#include "loader/pass.h"

#include <stdlib.h>

enum {
    /* Where bytes set the limit, this only bounds the queue itself. */
    MOST_ADMITTED = 1 << 16,
    LOCAL_AHEAD_BYTES = 64 << 20,
    /* A pass that may never be used fetches at most this fraction of a remote epoch. */
    EARLY_SHARE = 25,
};

static bool reads_block(const md_pass *pass, const md_view_block *block) {
    return (block->access == MD_ACCESS_BLOCKS && !pass->copy) ||
           (block->access == MD_ACCESS_RANGES && pass->reads_whole_blocks);
}

int64_t md_admit_limit(const md_pass *pass) {
    if (pass->is_remote || pass->reads_blocks)
        return MOST_ADMITTED;
    size_t tasks = 4 * (pass->parallelism + pass->fetch_limit);
    return (int64_t)(tasks * pass->largest_task);
}

/* Remote reads go as far ahead as the budget allows, to ride out slow answers. */
static uint64_t ahead_limit(const md_pass *pass) {
    const md_view *view = pass->loader->view;
    if (!pass->is_remote)
        return MD_MAX(LOCAL_AHEAD_BYTES, view->info.largest_block) +
               pass->fetch_limit * 2 * MD_BLOCK_BYTES;
    if (!pass->is_early)
        return UINT64_MAX;
    uint64_t sample_bytes = view->info.bytes / (uint64_t)MD_MAX(view->info.length, 1);
    return sample_bytes * (uint64_t)md_order_length(pass->options.order) / EARLY_SHARE;
}

bool md_admit_is_possible(const md_pass *pass) {
    int64_t end = pass->is_early ? md_pass_horizon(pass) : pass->options.batch_count;
    return !pass->is_admitting && !pass->is_stalled && pass->next_batch < end &&
           pass->admitted < md_admit_limit(pass);
}

static md_task *draw_task(const md_pass *pass, int64_t batch, int64_t position, size_t size) {
    size_t count = MD_MIN(size, (size_t)(md_pass_batch_start(pass, batch + 1) - position));
    md_task *task = malloc(sizeof *task + count * sizeof *task->samples);
    if (!task)
        return NULL;
    *task = (md_task){.batch = batch, .position = position, .count = count};
    for (size_t i = 0; i < count; i++) {
        md_draw draw = md_order_at(pass->options.order, position + (int64_t)i);
        task->samples[i] = (md_staged){
            .draw = draw, .location = md_view_locate(pass->loader->view, draw.index), .task = task};
    }
    return task;
}

/* With nothing admitted there is always room, even for one block that is over the budget. */
static bool make_room(md_pass *pass, int64_t position, uint64_t bytes, md_cached_block **dropped) {
    bool must = pass->admitted == 0;
    uint64_t limit = ahead_limit(pass);
    if (pass->is_early && pass->is_remote ? pass->cache->bytes + bytes > limit
                                          : !must && pass->ahead_bytes >= limit)
        return false;
    uint64_t budget = pass->options.memory_budget, others = pass->own_bytes + bytes;
    md_block_cache_expire(pass->cache, position, dropped);
    md_block_cache_shrink(pass->cache, budget > others ? budget - others : 0, must, dropped);
    return must || pass->cache->bytes + others <= budget;
}

static void count_ahead(md_pass *pass, md_task *task, uint64_t bytes) {
    task->ahead_bytes += bytes;
    pass->ahead_bytes += bytes;
}

static bool admit_alone(md_pass *pass, md_staged *sample, int64_t position,
                        const md_view_block *source, md_cached_block **dropped) {
    uint64_t bytes = source->bytes / (uint64_t)source->rows;
    if (!make_room(pass, position, bytes, dropped))
        return false;
    sample->task->unread++;
    sample->task->own_bytes += bytes;
    pass->own_bytes += bytes;
    count_ahead(pass, sample->task, bytes);
    return true;
}

static bool admit_in_block(md_pass *pass, md_staged *sample, int64_t position,
                           const md_view_block *source, md_cached_block **dropped) {
    md_cached_block *block = pass->cache->by_number[sample->location.block];
    if (!block) {
        uint64_t bytes = source->bytes + source->scratch_bytes;
        if (!make_room(pass, position, bytes, dropped))
            return false;
        block = md_block_cache_add(pass->cache, sample->location.block, bytes);
        if (!block) {
            md_pass_fail(pass, NULL);
            return false;
        }
        *pass->last_read = block;
        pass->last_read = &block->next_read;
        count_ahead(pass, sample->task, source->bytes);
    }
    md_block_cache_use(pass->cache, block, sample->draw.block_needed_until);
    sample->block = block;
    if (!block->is_read) {
        sample->next_waiting = block->waiting;
        block->waiting = sample;
        sample->task->unread++;
    }
    return true;
}

/* Admits as many of the upcoming task's samples as there is room for, and cuts it there. */
static md_task *admit_upcoming(md_pass *pass, md_cached_block **dropped) {
    md_task *task = pass->upcoming;
    size_t count = 0;
    bool any_alone = false;
    for (; count < task->count; count++, pass->admitted++) {
        md_staged *sample = &task->samples[count];
        int64_t position = task->position + (int64_t)count;
        const md_view_block *source = &pass->loader->view->blocks.items[sample->location.block];
        if (!(reads_block(pass, source) ? admit_in_block(pass, sample, position, source, dropped)
                                        : admit_alone(pass, sample, position, source, dropped)))
            break;
        any_alone |= !sample->block;
    }
    pass->is_stalled = count < task->count;
    if (count == 0)
        return NULL;

    task->count = count;
    pass->upcoming = NULL;
    *pass->last_task = task;
    pass->last_task = &task->next;
    pass->next_position += (int64_t)count;
    pass->next_batch += pass->next_position == md_pass_batch_start(pass, task->batch + 1);
    if (task->unread == 0) {
        pass->staged += (int64_t)count;
        md_work_wake(pass);
    }
    return any_alone ? task : NULL;
}

md_task *md_admit_task(md_pass *pass) {
    pass->is_admitting = true;
    if (!pass->upcoming) {
        int64_t batch = pass->next_batch, position = pass->next_position;
        size_t size = pass->task_size;
        pthread_mutex_unlock(&pass->mutex);
        md_task *drawn = draw_task(pass, batch, position, size);
        pthread_mutex_lock(&pass->mutex);
        pass->upcoming = drawn;
    }
    md_cached_block *dropped = NULL;
    md_task *task = NULL;
    if (pass->upcoming)
        task = admit_upcoming(pass, &dropped);
    else
        md_pass_fail(pass, NULL);
    if (dropped) {
        pthread_mutex_unlock(&pass->mutex);
        md_blocks_free(dropped);
        pthread_mutex_lock(&pass->mutex);
    }
    pass->is_admitting = false;
    return task;
}

void md_admit_retire(md_pass *pass, md_task *task) {
    for (size_t i = 0; i < task->count; i++)
        if (task->samples[i].block)
            task->samples[i].block->users--;
    pass->own_bytes -= task->own_bytes;
    pass->ahead_bytes -= task->ahead_bytes;
    pass->admitted -= (int64_t)task->count;
    pass->is_stalled = false;
}

void md_task_free(md_task *task) {
    for (size_t i = 0; task && i < task->count; i++) {
        md_rows_release(task->samples[i].rows);
        free(task->samples[i].failure);
    }
    free(task);
}
