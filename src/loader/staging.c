#include "loader/staging.h"

#include <stdlib.h>

enum {
    /* Where bytes set the limit, this only bounds the queue itself. */
    MOST_ADMITTED = 1 << 16,
    LOCAL_AHEAD_BYTES = 64 << 20,
    FIRST_TASK_SIZE = 4,
    /* A speculative pass makes so many batches, and fetches this fraction of a remote epoch. */
    SPECULATIVE_BATCHES = 2,
    SPECULATIVE_SHARE = 25,
};

md_status md_staging_init(md_staging *staging, const md_pass_config *config, md_error *error) {
    *staging = (md_staging){
        .config = config,
        .fetch_limit = config->loader->fetch_limit,
        .task_size = FIRST_TASK_SIZE,
        .is_speculative = config->options.is_speculative,
        .next_position = config->options.start,
        .cache = atomic_exchange(&config->loader->cache, NULL),
        .last_task = &staging->first_task,
        .last_read = &staging->first_read,
    };
    md_staging_set_depth(staging, config->depth);
    if (!staging->cache)
        staging->cache = md_block_cache_new(config->view->spans.block_count);
    return staging->cache ? MD_OK : md_fail_memory(error);
}

void md_staging_finish(md_staging *staging) {
    if (!staging->cache)
        return;
    md_task_free(staging->upcoming);
    while (staging->first_task) {
        md_task *task = staging->first_task;
        staging->first_task = task->next;
        md_staging_retire(staging, task);
    }
    staging->upcoming = NULL;
    staging->first_read = NULL;
    staging->first_reread = NULL;
    staging->failures = 0;
    md_block_cache_tidy(staging->cache);
    md_block_cache_free(atomic_exchange(&staging->config->loader->cache, staging->cache));
    staging->cache = NULL;
}

void md_staging_set_depth(md_staging *staging, int64_t depth) {
    staging->depth = depth;
    size_t largest = staging->largest_task = md_pass_largest_task(staging->config, depth);
    staging->task_size =
        staging->config->reads_blocks ? largest : MD_MIN(staging->task_size, largest);
}

void md_staging_confirm(md_staging *staging) {
    staging->is_speculative = staging->is_stalled = false;
}

int64_t md_staging_horizon(const md_staging *staging, int64_t delivered) {
    const md_pass_config *config = staging->config;
    int64_t depth =
        MD_MIN(staging->depth, staging->is_speculative ? SPECULATIVE_BATCHES : INT64_MAX);
    return MD_MIN(delivered + depth, config->options.batch_count);
}

int64_t md_staging_limit(const md_staging *staging) {
    const md_pass_config *config = staging->config;
    if (config->is_remote || config->reads_blocks)
        return MOST_ADMITTED;
    size_t tasks = 4 * (config->parallelism + staging->fetch_limit);
    return (int64_t)(tasks * staging->largest_task);
}

/* Remote reads go as far ahead as the budget allows, to ride out slow answers. */
static uint64_t ahead_limit(const md_staging *staging) {
    const md_view_info *info = &staging->config->view->info;
    if (!staging->config->is_remote)
        return MD_MAX(LOCAL_AHEAD_BYTES, info->largest_block) +
               staging->fetch_limit * 2 * MD_BLOCK_BYTES;
    if (!staging->is_speculative)
        return UINT64_MAX;
    uint64_t sample_bytes = info->bytes / (uint64_t)MD_MAX(info->length, 1);
    return sample_bytes * (uint64_t)staging->config->options.order->length / SPECULATIVE_SHARE;
}

bool md_staging_can_admit(const md_staging *staging) {
    int64_t end = staging->is_speculative ? md_staging_horizon(staging, 0)
                                          : staging->config->options.batch_count;
    return !staging->is_stalled && staging->next_batch < end &&
           staging->admitted < md_staging_limit(staging);
}

md_task *md_task_draw(const md_pass_config *config, int64_t batch, int64_t position, size_t size) {
    size_t count = MD_MIN(size, (size_t)(md_pass_batch_start(config, batch + 1) - position));
    md_task *task = malloc(sizeof *task + count * sizeof *task->samples);
    if (!task)
        return NULL;
    *task = (md_task){.batch = batch, .position = position, .count = count};
    for (size_t i = 0; i < count; i++) {
        md_draw draw = md_order_at(config->options.order, position + (int64_t)i);
        if (draw.index < 0) {
            free(task);
            return NULL;
        }
        task->samples[i] =
            (md_staged_sample){draw, md_view_locate(config->view, draw.index), .task = task};
    }
    return task;
}

void md_task_free(md_task *task) {
    for (size_t i = 0; task && i < task->count; i++)
        md_read_result_free(&task->samples[i].alone);
    free(task);
}

/* With nothing admitted there is always room, even for one block that is over the budget. */
static bool make_room(md_staging *staging, int64_t position, uint64_t bytes,
                      md_cached_block **dropped) {
    md_block_cache *cache = staging->cache;
    bool must = staging->admitted == 0;
    uint64_t limit = ahead_limit(staging);
    if (staging->is_speculative && staging->config->is_remote
            ? cache->bytes + bytes > limit
            : !must && staging->ahead_bytes >= limit)
        return false;
    uint64_t budget = staging->config->options.memory_budget, others = staging->own_bytes + bytes;
    md_block_cache_expire(cache, position, dropped);
    md_block_cache_shrink(cache, budget > others ? budget - others : 0, must, dropped);
    return must || cache->bytes + others <= budget;
}

static void count_ahead(md_staging *staging, md_task *task, uint64_t bytes) {
    task->ahead_bytes += bytes;
    staging->ahead_bytes += bytes;
}

typedef enum admission {
    ADMITTED,
    NO_ROOM,
    NO_MEMORY
} admission;

static admission admit_alone(md_staging *staging, md_task *task, int64_t position,
                             const md_view_block *source, md_cached_block **dropped) {
    uint64_t bytes = source->bytes / (uint64_t)source->rows;
    if (!make_room(staging, position, bytes, dropped))
        return NO_ROOM;
    task->alone++;
    task->unread++;
    task->own_bytes += bytes;
    staging->own_bytes += bytes;
    count_ahead(staging, task, bytes);
    return ADMITTED;
}

static bool is_linked(const md_pass_config *config, const md_staged_sample *sample) {
    return config->options.order->links_blocks &&
           sample->draw.block_needed_until < MD_NEEDED_THROUGHOUT;
}

/* The block in the cache that will have the sample at a position, or NULL. */
static md_cached_block *find_block(const md_staging *staging, const md_staged_sample *sample,
                                   int64_t position) {
    md_cached_block *block = md_block_cache_find(staging->cache, sample->location.block);
    return block && (!block->is_linked || block->needed_until == position + 1) ? block : NULL;
}

static void queue_read(md_staging *staging, md_cached_block *block) {
    block->next_read = NULL;
    *staging->last_read = block;
    staging->last_read = &block->next_read;
}

static admission admit_in_block(md_staging *staging, md_staged_sample *sample, int64_t position,
                                const md_view_block *source, md_cached_block **dropped) {
    md_cached_block *block = find_block(staging, sample, position);
    if (!block) {
        uint64_t bytes = source->bytes + source->scratch_bytes;
        if (is_linked(staging->config, sample))
            bytes += (uint64_t)source->rows * MD_HELD_ROW_BYTES;
        if (!make_room(staging, position, bytes, dropped))
            return NO_ROOM;
        block = md_block_cache_add(staging->cache, sample->location.block, bytes);
        if (!block)
            return NO_MEMORY;
        block->first_position = position;
        block->is_linked = is_linked(staging->config, sample);
        queue_read(staging, block);
        count_ahead(staging, sample->task, source->bytes);
    }
    md_block_cache_use(staging->cache, block, sample->draw.block_needed_until);
    sample->block = block;
    if (!block->is_read) {
        sample->next_waiting = block->waiting;
        block->waiting = sample;
        sample->task->unread++;
    }
    return ADMITTED;
}

/* The draws that a read of the sample's block would serve, or any number from `enough` up. */
static int64_t count_served(const md_pass_config *config, const md_staged_sample *sample,
                            int64_t position, int64_t enough) {
    if (!is_linked(config, sample))
        return md_view_members(config->view, sample->location.block);
    int64_t count = 1;
    while (count < enough &&
           (position = md_order_next_linked(config->options.order, position)) >= 0)
        count++;
    return count;
}

static bool reads_block(const md_staging *staging, const md_staged_sample *sample, int64_t position,
                        const md_view_block *block) {
    const md_pass_config *config = staging->config;
    int64_t until = sample->draw.block_needed_until;
    if (block->access != MD_ACCESS_RANGES)
        return block->access == MD_ACCESS_BLOCKS && (until != MD_NEEDED_ALWAYS || !config->copy);
    if (config->keeps_rows || until >= MD_NEEDED_THROUGHOUT)
        return config->keeps_rows || until == MD_NEEDED_THROUGHOUT;
    if (find_block(staging, sample, position))
        return true;
    int64_t fewest = md_view_fewest_rows(block);
    return count_served(config, sample, position, fewest) >= fewest;
}

static void count_read(md_staging *staging, md_task *task, size_t samples) {
    task->unread -= samples;
    if (task->unread == 0)
        staging->staged += (int64_t)task->count;
}

md_status md_staging_admit(md_staging *staging, md_task *drawn, md_task **task,
                           md_cached_block **dropped, md_error *error) {
    const md_pass_config *config = staging->config;
    md_task *next = staging->upcoming = drawn ? drawn : staging->upcoming;
    admission result = next ? ADMITTED : NO_MEMORY;
    size_t count = 0;
    for (; next && count < next->count; count++, staging->admitted++) {
        md_staged_sample *sample = &next->samples[count];
        int64_t position = next->position + (int64_t)count;
        const md_view_block *source = &sample->location.source;
        result = reads_block(staging, sample, position, source)
                     ? admit_in_block(staging, sample, position, source, dropped)
                     : admit_alone(staging, next, position, source, dropped);
        if (result != ADMITTED)
            break;
    }
    staging->is_stalled = result != ADMITTED;
    *task = count ? next : NULL;
    if (count) {
        next->count = count;
        staging->upcoming = NULL;
        *staging->last_task = next;
        staging->last_task = &next->next;
        staging->next_position += (int64_t)count;
        staging->next_batch +=
            staging->next_position == md_pass_batch_start(config, next->batch + 1);
        count_read(staging, next, 0);
    }
    return result == NO_MEMORY ? md_fail_memory(error) : MD_OK;
}

md_cached_block *md_staging_take_read(md_staging *staging) {
    md_cached_block *block = staging->first_read;
    staging->first_read = block->next_read;
    if (!staging->first_read)
        staging->last_read = &staging->first_read;
    return block;
}

void md_staging_block_read(md_staging *staging, md_cached_block *block, md_read_result result) {
    block->read = result;
    if (md_read_may_pass(&result)) {
        staging->failures++;
        return;
    }
    uint64_t bytes = md_read_result_bytes(&result);
    staging->cache->bytes += bytes - block->bytes;
    staging->is_stalled = false;
    block->bytes = bytes;
    block->is_read = true;
    for (md_staged_sample *sample = block->waiting; sample; sample = sample->next_waiting)
        count_read(staging, sample->task, 1);
    block->waiting = NULL;
}

void md_staging_samples_read(md_staging *staging, md_task *task, size_t count, uint64_t bytes) {
    staging->own_bytes += bytes - task->own_bytes;
    task->own_bytes = bytes;
    for (size_t i = 0; i < task->count; i++)
        task->failed += md_read_may_pass(&task->samples[i].alone);
    staging->failures += task->failed > 0;
    count_read(staging, task, count - MD_MIN(task->failed, count));
}

const md_error *md_staging_failure(const md_staging *staging, int64_t batch) {
    const md_task *task = staging->failures ? staging->first_task : NULL;
    for (size_t i = 0; task && task->batch == batch && i < task->count; i++) {
        const md_staged_sample *sample = &task->samples[i];
        const md_read_result *read = sample->block ? &sample->block->read : &sample->alone;
        if ((sample->block || task->failed) && md_read_may_pass(read))
            return read->failure;
    }
    return NULL;
}

void md_staging_retry(md_staging *staging) {
    md_task **last = &staging->first_reread;
    while (*last)
        last = &(*last)->next_read;
    for (md_task *task = staging->first_task; task; task = task->next) {
        for (size_t i = 0; i < task->count; i++) {
            md_staged_sample *sample = &task->samples[i];
            md_read_result *read = sample->block ? &sample->block->read : &sample->alone;
            if (!(sample->block || task->failed) || !md_read_may_pass(read))
                continue;
            md_read_result_free(read);
            if (sample->block)
                queue_read(staging, sample->block);
        }
        if (task->failed) {
            *last = task;
            *(last = &task->next_read) = NULL;
        }
        task->failed = 0;
    }
    staging->failures = 0;
}

md_task **md_staging_find(md_staging *staging, int64_t horizon) {
    for (md_task **link = &staging->first_task; *link && (*link)->batch < horizon;
         link = &(*link)->next)
        if ((*link)->unread == 0)
            return link;
    return NULL;
}

size_t md_staging_awaited_part(const md_staging *staging) {
    const md_task *task = staging->first_task ? staging->first_task : staging->upcoming;
    for (size_t i = 0; task && i < task->count; i++)
        if (task->samples[i].block && !task->samples[i].block->is_read)
            return task->samples[i].location.part;
    return task ? task->samples[task->reading].location.part : SIZE_MAX;
}

md_task *md_staging_take(md_staging *staging, md_task **link) {
    md_task *task = *link;
    *link = task->next;
    if (!task->next)
        staging->last_task = link;
    staging->staged -= (int64_t)task->count;
    return task;
}

void md_staging_retire(md_staging *staging, md_task *task) {
    for (size_t i = 0; i < task->count; i++)
        if (task->samples[i].block)
            md_block_cache_leave(staging->cache, task->samples[i].block,
                                 task->samples[i].location.row);
    staging->own_bytes -= task->own_bytes;
    staging->ahead_bytes -= task->ahead_bytes;
    staging->admitted -= (int64_t)task->count;
    staging->is_stalled = false;
    md_task_free(task);
}
