/* Workers: from staged samples to finished batches. */
#include "base/clock.h"
#include "base/numbers.h"
#include "loader/pass.h"

#include <string.h>

enum {
    REFILL_SAMPLES = 8 * MD_LARGEST_TASK,
    PREFETCH_DISTANCE = 2,
    PREFETCH_BYTES = 2048,
    CACHE_LINE = 64,
};

/* The link to the earliest task that is read and within the horizon, or NULL. */
static md_task **find_task(md_pass *pass) {
    int64_t horizon = md_pass_horizon(pass);
    for (md_task **link = &pass->first_task; *link && (*link)->batch < horizon;
         link = &(*link)->next)
        if ((*link)->unread == 0)
            return link;
    return NULL;
}

/* More workers than cores would only push each other's buffers out of the CPU's caches. */
static bool has_free_core(const md_pass *pass) {
    return pass->busy_workers < pass->parallelism;
}

void md_work_wake(md_pass *pass) {
    if (pass->idle_workers > 0 && has_free_core(pass) && find_task(pass))
        pthread_cond_signal(&pass->can_work);
}

bool md_work_is_starved(md_pass *pass) {
    int64_t next = pass->first_task ? pass->first_task->batch : pass->next_batch;
    return pass->idle_workers > 0 && has_free_core(pass) && next < md_pass_horizon(pass) &&
           !find_task(pass);
}

static md_sample sample_at(const md_pass *pass, md_location location, md_draw draw) {
    return (md_sample){
        .dataset = pass->loader->view->parts[location.part],
        .transform = pass->options.transforms[location.part],
        .index = location.index,
        .key = draw.key,
        .is_valid = !draw.is_padding,
    };
}

static md_status find_stand_in(md_pass *pass, md_location location, md_sample *sample,
                               md_error *error) {
    if (md_pass_reads_copy(pass, location.block))
        return md_copy_read(pass->loader->view, pass->copy, location, &sample->values.rows, error);
    pthread_mutex_lock(&pass->mutex);
    const md_cached_block *block = pass->cache->by_number[location.block];
    if (block && block->rows)
        sample->values = (md_found){md_rows_retain(block->rows), location.row};
    pthread_mutex_unlock(&pass->mutex);
    return sample->values.rows
               ? MD_OK
               : md_dataset_find(sample->dataset, location.index, &sample->values, error);
}

static md_status fill_with_stand_in(md_pass *pass, md_filler *filler, const md_staged *staged,
                                    int64_t position, md_batch *batch, int64_t slot,
                                    md_error *error) {
    md_status status = MD_ERROR_SAMPLE;
    for (int64_t attempt = 0; status == MD_ERROR_SAMPLE && !pass->is_stopping; attempt++) {
        int64_t index = md_order_stand_in(pass->options.order, position, attempt);
        if (index < 0)
            break;
        md_location location = md_view_locate(pass->loader->view, index);
        md_sample sample = sample_at(pass, location, staged->draw);
        sample.is_valid = false;
        md_batch_set_draw(batch, slot, (md_draw){.index = index, .key = sample.key});
        status = find_stand_in(pass, location, &sample, error);
        if (status == MD_OK)
            status = md_filler_fill(filler, &sample, batch, slot, error);
        md_rows_release(sample.values.rows);
    }
    return status;
}

static void fill_slot(md_pass *pass, md_filler *filler, const md_staged *staged, int64_t position,
                      md_batch *batch, int64_t slot) {
    md_sample sample = sample_at(pass, staged->location, staged->draw);
    const md_cached_block *block = staged->block;
    const md_error *failure = block ? block->failure : staged->failure;
    sample.values =
        block ? (md_found){block->rows, staged->location.row} : (md_found){staged->rows, 0};
    md_error error;
    md_status status;
    filler->decode_time = filler->transform_time = 0;
    md_batch_set_draw(batch, slot, staged->draw);
    if (sample.values.rows) {
        status = md_filler_fill(filler, &sample, batch, slot, &error);
    } else if (failure) {
        error = *failure;
        status = error.status;
    } else {
        status = md_fail_memory(&error);
    }

    if (status == MD_ERROR_SAMPLE) {
        char cause[sizeof error.message];
        memcpy(cause, error.message, strlen(error.message) + 1);
        if (pass->options.replace_bad_samples)
            status = fill_with_stand_in(pass, filler, staged, position, batch, slot, &error);
        if (status == MD_OK || status == MD_ERROR_SAMPLE)
            md_batch_add_bad(batch, slot, sample.dataset, sample.index, cause, status == MD_OK);
        md_metrics_take_traffic(pass->options.metrics);
    }
    if (status != MD_OK && status != MD_ERROR_SAMPLE)
        md_batch_fail(batch, slot, &error);
}

static const md_value *values_in_block(const md_staged *sample) {
    md_rows *rows = sample->block ? sample->block->rows : NULL;
    return rows ? md_rows_at(rows, sample->location.row, 0) : NULL;
}

/* A shuffled row of a block is in no CPU cache. */
static void prefetch_contents(const md_staged *sample) {
    const md_value *values = values_in_block(sample);
    for (size_t i = 0; values && i < sample->block->rows->width; i++)
        for (size_t at = 0; at < MD_MIN(values[i].size, PREFETCH_BYTES); at += CACHE_LINE)
            __builtin_prefetch(values[i].data + at);
}

static void fill_task(md_pass *pass, md_filler *filler, size_t worker, md_task *task,
                      md_batch *batch) {
    int64_t start = md_clock_now();
    int64_t first_slot = task->position - md_pass_batch_start(pass, task->batch);
    int64_t decode_times[MD_LARGEST_TASK], transform_times[MD_LARGEST_TASK];
    size_t images = 0;
    for (size_t i = 0; i < task->count; i++)
        __builtin_prefetch(values_in_block(&task->samples[i]));
    for (size_t i = 0; i < task->count && !pass->is_stopping; i++) {
        md_staged *sample = &task->samples[i];
        if (i + PREFETCH_DISTANCE < task->count)
            prefetch_contents(sample + PREFETCH_DISTANCE);
        fill_slot(pass, filler, sample, task->position + (int64_t)i, batch,
                  first_slot + (int64_t)i);
        decode_times[images] = filler->decode_time;
        transform_times[images] = filler->transform_time;
        images += filler->decode_time > 0;
        md_rows_release(sample->rows);
        sample->rows = NULL;
    }
    md_metrics *metrics = pass->options.metrics;
    md_metrics_add_times(metrics, MD_STAGE_DECODE, decode_times, images);
    md_metrics_add_times(metrics, MD_STAGE_TRANSFORM, transform_times, images);
    if (filler->images)
        md_metrics_add_jpegs(metrics, md_image_worker_take_counts(filler->images));
    md_metrics_add_work(metrics, worker, (int64_t)task->count, md_clock_now() - start);
}

static md_batch_slot *begin_batch(md_pass *pass, int64_t number) {
    md_batch_slot *slot = &pass->slots[number % pass->depth];
    if (!slot->batch) {
        slot->unfilled = md_pass_batch_start(pass, number + 1) - md_pass_batch_start(pass, number);
        slot->batch = md_batch_new(&pass->style, slot->unfilled);
    }
    return slot->batch ? slot : NULL;
}

static void finish_task(md_pass *pass, md_task *task, md_batch_slot *slot) {
    md_admit_retire(pass, task);
    slot->unfilled -= pass->is_stopping ? 0 : (int64_t)task->count;
    md_task_free(task);
    if (slot->unfilled == 0) {
        md_batch_seal(slot->batch);
        pass->ready++;
        pthread_cond_broadcast(&pass->has_changed);
        if (++pass->finished == pass->options.batch_count)
            pthread_cond_broadcast(&pass->can_work);
    }
    /* Waking a thread for every task would cost more than reading a small one. */
    int64_t limit = md_admit_limit(pass);
    if (limit - pass->admitted >= MD_MIN(limit / 2, REFILL_SAMPLES))
        md_fetch_wake(pass);
    md_pass_report(pass);
}

bool md_work_once(md_pass *pass, md_filler *filler, size_t worker) {
    md_task **link = has_free_core(pass) ? find_task(pass) : NULL;
    if (!link)
        return false;
    md_task *task = *link;
    md_batch_slot *slot = begin_batch(pass, task->batch);
    if (!slot) {
        md_pass_fail(pass, NULL);
        return true;
    }
    *link = task->next;
    if (!task->next)
        pass->last_task = link;
    pass->staged -= (int64_t)task->count;
    pass->busy_workers++;
    md_work_wake(pass);

    md_batch *batch = slot->batch;
    pthread_mutex_unlock(&pass->mutex);
    fill_task(pass, filler, worker, task, batch);
    pthread_mutex_lock(&pass->mutex);
    pass->busy_workers--;
    finish_task(pass, task, slot);
    return true;
}

void *md_work_thread(void *argument) {
    md_pass *pass = argument;
    md_filler filler = {0};
    md_pass_enter(pass);
    size_t worker = pass->workers_begun++;
    while (!pass->is_stopping && pass->finished < pass->options.batch_count) {
        if (md_work_once(pass, &filler, worker))
            continue;
        pass->idle_workers++;
        md_pass_report(pass);
        pthread_cond_wait(&pass->can_work, &pass->mutex);
        pass->idle_workers--;
        md_pass_report(pass);
    }
    md_pass_leave(pass);
    md_filler_free(&filler);
    return NULL;
}
