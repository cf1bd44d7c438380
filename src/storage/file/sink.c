/* Writing local and mounted files. */
#include "storage/descriptors.h"
#include "storage/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 64 << 10
};

typedef struct file_sink {
    md_sink base;
    int descriptor; /* -1 once it is closed */
    bool is_finished;
    size_t buffered;
    uint8_t buffer[BUFFER_BYTES];
    char path[2 * PATH_MAX], url[2 * PATH_MAX];
} file_sink;

static md_status append(const file_sink *sink, const void *data, size_t size, md_error *error) {
    return md_write_all(sink->descriptor, data, size)
               ? MD_OK
               : md_fail_system(error, errno, "%s: cannot write", sink->base.url);
}

static md_status flush(file_sink *sink, md_error *error) {
    size_t size = sink->buffered;
    sink->buffered = 0;
    return append(sink, sink->buffer, size, error);
}

static md_status file_write(md_sink *base, const void *data, size_t size, md_error *error) {
    file_sink *sink = (file_sink *)base;
    if (size > BUFFER_BYTES - sink->buffered)
        MD_TRY(flush(sink, error));
    if (size >= BUFFER_BYTES)
        return append(sink, data, size, error);
    memcpy(sink->buffer + sink->buffered, data, size);
    sink->buffered += size;
    return MD_OK;
}

static md_status file_amend(md_sink *base, size_t offset, const void *data, size_t size,
                            md_error *error) {
    file_sink *sink = (file_sink *)base;
    MD_TRY(flush(sink, error));
    lseek(sink->descriptor, (off_t)offset, SEEK_SET);
    MD_TRY(append(sink, data, size, error));
    lseek(sink->descriptor, 0, SEEK_END);
    return MD_OK;
}

static md_status file_finish(md_sink *base, md_error *error) {
    file_sink *sink = (file_sink *)base;
    MD_TRY(flush(sink, error));
    /* A network file system may report a full disk no sooner than this. */
    sink->is_finished = close(sink->descriptor) == 0;
    sink->descriptor = -1;
    return sink->is_finished ? MD_OK : md_fail_system(error, errno, "%s: cannot write", base->url);
}

static void file_close(md_sink *base) {
    file_sink *sink = (file_sink *)base;
    md_close_if_open(&sink->descriptor);
    if (!sink->is_finished)
        unlink(sink->path);
    free(sink);
}

static int create(char *path) {
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int descriptor = open(path, flags, 0666);
    char *slash = strrchr(path, '/');
    if (descriptor >= 0 || errno != ENOENT || !slash)
        return descriptor;
    *slash = '\0';
    bool has_folder = mkdir(path, 0777) == 0;
    *slash = '/';
    return has_folder ? open(path, flags, 0666) : -1;
}

md_status md_file_create(md_publication *publication, const char *name, md_sink **result,
                         md_error *error) {
    static const md_sink_backend backend = {file_write, file_amend, file_finish, file_close};
    file_sink *sink = malloc(sizeof *sink);
    if (!sink)
        return md_fail_memory(error);
    memset(sink, 0, offsetof(file_sink, buffer));
    sink->base = (md_sink){.backend = &backend, .url = sink->url};
    snprintf(sink->path, sizeof sink->path, "%s/%s", publication->folder, name);
    snprintf(sink->url, sizeof sink->url, "%s/%s", publication->url, name);
    sink->descriptor = create(sink->path);
    if (sink->descriptor < 0) {
        md_status status = md_fail_system(error, errno, "%s: cannot create", sink->url);
        free(sink);
        return status;
    }
    *result = &sink->base;
    return MD_OK;
}
