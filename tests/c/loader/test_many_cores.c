/* Passes on a machine that is made to seem large, where workers share several batches. */
#include "base/clock.h"
#include "loader/config.h"
#include "made_up.h"

#include <sched.h>
#include <string.h>

enum {
    CORES = 64
};

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpuset) {
    (void)pid;
    memset(memset(cpuset, 0, size), UINT8_MAX, CORES / 8);
    return 0;
}

static void check_pass(md_pass_options options, int64_t depth, size_t largest_task) {
    md_view *view = open_view();
    md_loader *loader;
    CHECK_OK(md_loader_new(view, &loader, &check_error));
    CHECK_OK(md_order_new(&(md_order_options){.length = ROWS, .shuffle = true}, &options.order,
                          &check_error));
    md_pass_config config = {0};
    CHECK_OK(md_pass_config_init(&config, loader, &options, &check_error));
    CHECK(md_pass_largest_task(&config, depth) == largest_task);
    CHECK(md_pass_depth_for(&config, 200 << 20) == MD_MIN(depth, 3));
    md_pass_config_free(&config);

    md_pass *pass;
    CHECK_OK(md_pass_start(loader, &options, &pass, &check_error));
    for (int64_t position = 0; position < ROWS;) {
        md_batch *batch = md_pass_next(pass, 100 * MD_SECOND);
        CHECK(batch);
        CHECK_OK(md_batch_check(batch, &check_error));
        const int64_t *values = md_batch_column(batch, 0)->data;
        for (int64_t slot = 0; slot < md_batch_length(batch); slot++)
            CHECK(values[slot] == 3 * md_order_at(options.order, position++).index);
        md_batch_free(batch);
    }
    CHECK(md_pass_prefetch(pass) == depth);
    md_pass_free(pass);
    md_order_release(options.order);
    md_loader_release(loader);
    md_view_release(view);
}

int main(void) {
    source.failing_row = -1;
    for (source.access = 0; source.access < 3; source.access++) {
        check_pass((md_pass_options){.batch_size = 32, .workers = 4}, 3, 4);
        check_pass((md_pass_options){.batch_size = 32, .workers = 32}, 16, 7);
        check_pass((md_pass_options){.batch_size = 32, .workers = 32, .prefetch = 2}, 2, 1);
        check_pass((md_pass_options){.batch_size = 512, .workers = 16}, 3, 16);
    }
    return 0;
}
