/* MD_JPEG and MD_CPU choose the path. They are read once, so each case has a process. */
#include "maker.h"

#include "image/image.h"

#include <sys/wait.h>
#include <unistd.h>

static md_status decode(int64_t counters[MD_COUNTER_COUNT]) {
    jpeg_file file = make_jpeg(&(recipe){32, 32, false, 2, 2, 75, .noise = 9}, &(md_random){0});
    md_image_worker *worker = md_image_worker_new();
    CHECK(worker);
    md_status status =
        md_image_decode(worker, NULL, file.data, file.size, 0, false, counters, &check_error);
    md_image_worker_free(worker);
    free(file.data);
    return status;
}

/* With neither path expected, the setting must be refused. */
static void check_setting(const char *jpeg, const char *cpu, md_jpeg_counts expected) {
    pid_t child = fork();
    if (child == 0) {
        setenv("MD_JPEG", jpeg, true);
        setenv("MD_CPU", cpu, true);
        int64_t counters[MD_COUNTER_COUNT] = {0};
        if (expected.own || expected.libjpeg)
            CHECK_OK(decode(counters));
        else
            CHECK_FAILS(decode(counters), MD_ERROR_ARGUMENT, "set it to libjpeg or own");
        CHECK(counters[MD_COUNTER_OWN_JPEG] == expected.own);
        CHECK(counters[MD_COUNTER_LIBJPEG] == expected.libjpeg);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
    check_setting("libjpeg", "", (md_jpeg_counts){.libjpeg = 1});
    check_setting("", "c", (md_jpeg_counts){.libjpeg = 1});
    check_setting("own", "c", (md_jpeg_counts){.own = 1});
    check_setting("turbo", "", (md_jpeg_counts){0});
    return 0;
}
