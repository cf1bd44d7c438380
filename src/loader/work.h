/* A worker's job: from a task that is read to slots of its batch. It takes no lock itself. */
#ifndef MD_LOADER_WORK_H
#define MD_LOADER_WORK_H

#include "loader/staging.h"

typedef struct md_worker {
    const md_pass_config *config;
    const atomic_bool *is_stopping;
    size_t number;
    /* Retains a block's rows if the pass has them in memory, or gives NULL. */
    md_rows *(*find_block)(md_pass *pass, size_t block);
    md_pass *pass;
    md_worker_context context;
} md_worker;

/* Failures are recorded in the batch. */
void md_worker_fill(md_worker *worker, md_task *task, md_batch *batch);

#endif
