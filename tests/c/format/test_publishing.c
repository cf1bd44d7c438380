/* An overwrite that is killed, or fails, at each rename in turn. This program's own renameat and
 * renameat2 take the place of the C library's. */
#include "storage/publish.h"
#include "temp_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    EARLIER = 3,
    LATER = 5,
    REFUSED = -1,
};

static struct {
    int renames_left; /* the one that takes this to 0 goes wrong */
    bool kills, can_exchange;
} fault;

static int faulty_rename(int from, const char *old_name, int to, const char *new_name,
                         unsigned flags) {
    if (--fault.renames_left == 0 && fault.kills)
        raise(SIGKILL);
    if (fault.renames_left == 0 || (flags && !fault.can_exchange)) {
        errno = flags ? EINVAL : EIO;
        return -1;
    }
    return (int)syscall(SYS_renameat2, from, old_name, to, new_name, flags);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int renameat2(int from, const char *old_name, int to, const char *new_name, unsigned flags) {
    return faulty_rename(from, old_name, to, new_name, flags);
}

int renameat(int from, const char *old_name, int to, const char *new_name) {
    return faulty_rename(from, old_name, to, new_name, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* A shard for each sample, every one of which holds `count`. */
static md_status pack(const char *format, int64_t count) {
    static const md_field fields[] = {{.name = "image", .type = MD_TYPE_BYTES, .is_image = true},
                                      {.name = "label", .type = MD_TYPE_INT64}};
    md_array image = {.type = MD_TYPE_BYTES, .dims = 1};
    md_array label = {.type = MD_TYPE_INT64, .data = &count, .size = sizeof count};
    md_writer_options options = {.format = format, .shard_size = 1, .overwrite = true};
    md_writer *writer = NULL;
    md_status status = md_writer_open("home/data", &options, &writer, &check_error);
    if (status == MD_OK)
        status = md_writer_declare(writer, fields, 2, &check_error);
    for (int64_t i = 0; i < count && status == MD_OK; i++)
        status =
            md_writer_write(writer, NULL, 0, (const md_array *[]){&image, &label}, &check_error);
    if (status == MD_OK)
        status = md_writer_finish(writer, &check_error);
    md_writer_free(writer);
    return status;
}

static int64_t samples_in_dest(void) {
    md_sources sources = {0};
    md_status status = md_sources_find(&temp_dir.plain, &(const char *){"home/data"}, 1, NULL,
                                       &sources, &check_error);
    int64_t count = 0, label = 0;
    for (size_t i = 0; i < sources.found.count && status == MD_OK; i++) {
        md_shard *shard;
        status = md_source_open(&temp_dir.plain, &sources.found.items[i], &shard, &check_error);
        if (status != MD_OK)
            break;
        md_rows *rows = temp_dir_read(shard, (int[]){temp_dir_column(shard, "label")}, 1, 0, 1);
        CHECK(count == 0 || rows->values[0].integer == label);
        label = rows->values[0].integer;
        count += shard->info.rows;
        md_rows_release(rows);
        shard->format->close(shard);
    }
    md_sources_free(&sources);
    if (status != MD_OK)
        CHECK_FAILS(status, MD_ERROR_FORMAT, MD_INCOMPLETE_MARKER);
    CHECK(count == label);
    return status == MD_OK ? count : REFUSED;
}

static size_t matches(const char *pattern) {
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static bool is_tidy(void) {
    return matches("home/.data*") + matches("home/data/.pack*") == 0 &&
           matches("home/data/README") == 1;
}

static void begin_round(const char *format, bool can_exchange) {
    fault.renames_left = 0;
    fault.can_exchange = can_exchange;
    temp_dir_put("home/data/README", "", 0);
    CHECK_OK(pack(format, EARLIER));
    CHECK(samples_in_dest() == EARLIER && is_tidy());
}

static bool is_killed_at(int step) {
    pid_t child = fork();
    if (child == 0) {
        fault.renames_left = step;
        fault.kills = true;
        _exit(pack("zip", LATER));
    }
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(status == 0 || WIFSIGNALED(status));
    return status != 0;
}

static void test_a_kill_loses_nothing_and_the_next_pack_recovers(bool can_exchange) {
    int refusals = 0;
    for (int step = 1; begin_round("tar", can_exchange), is_killed_at(step); step++) {
        int64_t count = samples_in_dest();
        CHECK(count == EARLIER || count == REFUSED);
        refusals += count == REFUSED;
        /* A pack that fails must not clear away what the killed one had set aside. */
        CHECK(pack("zip", 0) == MD_ERROR_ARGUMENT);
        CHECK(matches("home/data/*.tar") + matches("home/.data*/old/*.tar") == EARLIER);
    }
    CHECK(samples_in_dest() == LATER && is_tidy());
    CHECK(can_exchange ? refusals == 0 : refusals > EARLIER + LATER);
}

static void test_a_failed_rename_is_undone(const char *format) {
    for (int step = 1;; step++) {
        begin_round(format, false);
        fault.renames_left = step;
        md_status status = pack(format, LATER);
        CHECK(samples_in_dest() == (status == MD_OK ? LATER : EARLIER) && is_tidy());
        if (fault.renames_left > 0)
            break;
    }
}

int main(void) {
    temp_dir_begin();
    test_a_kill_loses_nothing_and_the_next_pack_recovers(false);
    temp_dir_put("a", "", 0);
    temp_dir_put("b", "", 0);
    /* Not every file system that tests run on can. */
    if (syscall(SYS_renameat2, AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE) == 0)
        test_a_kill_loses_nothing_and_the_next_pack_recovers(true);
    test_a_failed_rename_is_undone("msgpack");
    test_a_failed_rename_is_undone("folder");
    temp_dir_end();
    return 0;
}
