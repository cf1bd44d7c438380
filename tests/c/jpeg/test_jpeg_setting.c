/* MD_JPEG and MD_CPU choose the path. They are read once, so each case has a process. */
#include "maker.h"

#include "image/image.h"

#include <sys/wait.h>
#include <unistd.h>

static md_status decode(md_jpeg_counts *counts) {
    jpeg_file file = make_jpeg(&(recipe){32, 32, false, 2, 2, 75, .noise = 9}, &(md_random){0});
    md_image_worker *worker = md_image_worker_new();
    CHECK(worker);
    md_status status = md_image_plan(worker, NULL, file.data, file.size, 0, &check_error);
    if (status == MD_OK)
        status = md_image_decode(worker, &check_error);
    *counts = md_image_worker_take_counts(worker);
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
        md_jpeg_counts counts;
        if (expected.own || expected.libjpeg)
            CHECK_OK(decode(&counts));
        else
            CHECK_FAILS(decode(&counts), MD_ERROR_ARGUMENT, "set it to libjpeg or own");
        CHECK(counts.own == expected.own && counts.libjpeg == expected.libjpeg);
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
