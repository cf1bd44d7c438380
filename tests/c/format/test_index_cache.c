#include "format/index/cache.h"
#include "format/index/lock.h"
#include "temp_dir.h"

#include "base/clock.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/wait.h>

static atomic_int builds;
static bool is_volatile, is_stale;

static md_status build(void *context, md_index_output *output, md_error *error) {
    builds++;
    output->is_volatile = is_volatile;
    /* Long enough for the others to come. */
    nanosleep(&(struct timespec){.tv_nsec = context ? 50 * MD_MILLISECOND : 0}, NULL);
    return md_bytes_append(&output->blob.bytes, "contents", 8, error);
}

static md_status load(void *context, md_buffer *blob, md_error *error) {
    (void)context;
    CHECK(blob->size == 8 && memcmp(blob->data, "contents", 8) == 0);
    return is_stale && builds == 0 ? md_fail(error, MD_ERROR_FORMAT, "stale") : MD_OK;
}

static md_index_job job_for(const char *url, uint64_t version) {
    return (md_index_job){
        .kind = "test1", .url = url, .version = version, .build = build, .load = load};
}

static int builds_of(const md_open_context *context, const char *url, uint64_t version) {
    builds = 0;
    md_index_job job = job_for(url, version);
    CHECK_OK(md_index_open(context, &job, &check_error));
    return builds;
}

static void test_an_index_is_reused_until_the_source_changes(void) {
    CHECK(builds_of(&temp_dir.cached, "source", 1) == 1);
    CHECK(builds_of(&temp_dir.cached, "source", 1) == 0);
    CHECK(builds_of(&temp_dir.cached, "cache/../source", 1) == 0);
    CHECK(builds_of(&temp_dir.cached, "source", 2) == 1);
    is_stale = true;
    CHECK(builds_of(&temp_dir.cached, "source", 2) == 1);
    is_stale = false;
    is_volatile = true;
    CHECK(builds_of(&temp_dir.cached, "source", 3) + builds_of(&temp_dir.cached, "source", 3) == 2);
    is_volatile = false;
    CHECK(builds_of(&temp_dir.cached, "source", 0) + builds_of(&temp_dir.cached, "source", 0) == 2);
}

static void test_any_damage_to_an_index_rebuilds_it(void) {
    builds_of(&temp_dir.cached, "source", 1);
    glob_t found;
    CHECK(glob("cache/index/*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
    uint8_t bytes[256];
    int file = open(found.gl_pathv[0], O_RDONLY);
    ssize_t size = read(file, bytes, sizeof bytes);
    CHECK(size > 8 && close(file) == 0);
    for (ssize_t at = 0; at < size; at++) {
        temp_dir_put(found.gl_pathv[0], bytes, (size_t)at);
        CHECK(builds_of(&temp_dir.cached, "source", 1) == 1);
        bytes[at] ^= 0x10;
        temp_dir_put(found.gl_pathv[0], bytes, (size_t)size);
        bytes[at] ^= 0x10;
        CHECK(builds_of(&temp_dir.cached, "source", 1) == 1);
        CHECK(builds_of(&temp_dir.cached, "source", 1) == 0);
    }
    globfree(&found);
}

static void test_it_works_without_a_cache(void) {
    md_open_context unwritable = {.storage = temp_dir.plain.storage, .cache_dir = "source/cache"};
    CHECK(builds_of(&unwritable, "source", 1) + builds_of(&unwritable, "source", 1) == 2);
    CHECK(builds_of(&temp_dir.plain, "source", 1) + builds_of(&temp_dir.plain, "source", 1) == 2);
}

static void test_a_whole_second_that_is_not_over_is_not_trusted(void) {
    int64_t now = time(NULL);
    CHECK(!md_index_settle((now + 1) * MD_SECOND));
    CHECK(md_index_settle((now - 5) * MD_SECOND));
    CHECK(md_index_settle((now + 3600) * MD_SECOND));
}

static md_status open_slowly(void *context, size_t index, md_error *error) {
    (void)index;
    return md_index_open(&temp_dir.cached, context, error);
}

static void test_those_who_start_together_build_once(void) {
    builds = 0;
    md_index_job job = job_for("source", 9);
    job.context = &job;
    CHECK_OK(md_parallel_run(open_slowly, &job, 6, 6, NULL, &check_error));
    CHECK(builds == 1);
}

static void test_a_killed_holder_frees_the_lock_though_its_child_lives(void) {
    int ready[2], alive[2];
    CHECK(pipe(ready) == 0 && pipe(alive) == 0);
    md_index_lock lock;
    char byte;
    pid_t holder = fork();
    if (holder == 0) {
        close(alive[1]);
        CHECK_OK(md_index_lock_acquire(&lock, "lock", NULL, &check_error));
        if (fork() == 0)
            CHECK(write(ready[1], "", 1) == 1);
        _exit((int)read(alive[0], &byte, 1));
    }
    CHECK(read(ready[0], &byte, 1) == 1);
    /* A cancelled watch turns waiting into a failure. */
    md_watch watch = {.cancelled = true};
    CHECK_FAILS(md_index_lock_acquire(&lock, "lock", &watch, &check_error), MD_ERROR_CANCELLED, "");
    CHECK(kill(holder, SIGKILL) == 0 && waitpid(holder, NULL, 0) == holder);
    CHECK_OK(md_index_lock_acquire(&lock, "lock", &watch, &check_error));
    CHECK(lock.is_held);
    md_index_lock_release(&lock);
    close(alive[1]);
}

int main(void) {
    temp_dir_begin();
    temp_dir_put("source", "", 0);
    test_a_killed_holder_frees_the_lock_though_its_child_lives();
    test_an_index_is_reused_until_the_source_changes();
    test_any_damage_to_an_index_rebuilds_it();
    test_it_works_without_a_cache();
    test_a_whole_second_that_is_not_over_is_not_trusted();
    test_those_who_start_together_build_once();
    temp_dir_end();
    return 0;
}
