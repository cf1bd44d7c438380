/* A temporary folder to put sources in, and ways to open and read them. */
#ifndef MD_TESTS_FORMAT_TEMP_DIR_H
#define MD_TESTS_FORMAT_TEMP_DIR_H

#include "../check.h"
#include "format/sources.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

/* The folder is the working directory, and `cached` keeps its indexes in "cache". */
static struct {
    char path[256];
    md_open_context plain, cached;
} temp_dir;

static inline void temp_dir_begin(void) {
    const char *folder = getenv("TMPDIR");
    snprintf(temp_dir.path, sizeof temp_dir.path, "%s/md-test-XXXXXX", folder ? folder : "/tmp");
    CHECK(mkdtemp(temp_dir.path) && chdir(temp_dir.path) == 0);
    CHECK_OK(md_storage_new(&(md_open_options){0}, &temp_dir.plain.storage, &check_error));
    temp_dir.cached = (md_open_context){.storage = temp_dir.plain.storage, .cache_dir = "cache"};
}

static inline int temp_dir_remove_one(const char *path, const struct stat *info, int kind,
                                      struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static inline void temp_dir_remove(const char *path) {
    CHECK(nftw(path, temp_dir_remove_one, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

static inline void temp_dir_end(void) {
    md_storage_release(temp_dir.plain.storage);
    CHECK(chdir("/") == 0);
    temp_dir_remove(temp_dir.path);
}

/* Makes a new file, and the folders above it. */
static inline void temp_dir_put(const char *path, const void *data, size_t size) {
    char folder[512];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0777);
    }
    unlink(path);
    FILE *file = fopen(path, "wb");
    CHECK(file && (size == 0 || fwrite(data, 1, size, file) == size) && fclose(file) == 0);
}

static inline md_status temp_dir_open(const md_open_context *context, const char *url,
                                      const char *format, md_shard **shard) {
    md_sources sources = {0};
    md_status status = md_sources_find(context, &url, 1, format, &sources, &check_error);
    if (status == MD_OK)
        status = md_source_open(context, &sources.found.items[0], shard, &check_error);
    md_sources_free(&sources);
    return status;
}

static inline int temp_dir_column(const md_shard *shard, const char *name) {
    for (size_t i = 0; i < shard->field_count; i++) {
        if (strcmp(shard->fields[i].name, name) == 0)
            return (int)i;
    }
    check_that(false, __FILE__, __LINE__, "the shard has the field", name);
    return MD_COLUMN_ABSENT;
}

static inline md_rows *temp_dir_read(md_shard *shard, const int *columns, size_t width,
                                     int64_t first, int64_t count) {
    md_rows *rows = md_rows_new(count, width);
    CHECK(rows);
    CHECK_OK(shard->format->read(shard, columns, first, rows, &check_error));
    return rows;
}

static inline bool value_is(const md_value *value, const char *text) {
    return value->state == MD_VALUE_PRESENT && value->size == strlen(text) &&
           memcmp(value->data, text, value->size) == 0;
}

/* This thread's reads since the last call. */
static inline md_traffic temp_dir_traffic(void) {
    md_traffic traffic = *md_storage_traffic();
    *md_storage_traffic() = (md_traffic){0};
    return traffic;
}

#endif
