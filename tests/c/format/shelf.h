/* A temporary folder to put sources in, and ways to open and read them. */
#ifndef MD_TESTS_FORMAT_SHELF_H
#define MD_TESTS_FORMAT_SHELF_H

#include "../check.h"
#include "format/sources.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

/* The folder is the working directory, and `cached` keeps its indexes in "cache". */
static struct {
    char path[256];
    md_open_context plain, cached;
} shelf;

static inline void shelf_begin(void) {
    const char *folder = getenv("TMPDIR");
    snprintf(shelf.path, sizeof shelf.path, "%s/md-test-XXXXXX", folder ? folder : "/tmp");
    CHECK(mkdtemp(shelf.path) && chdir(shelf.path) == 0);
    CHECK_OK(md_storage_new(&(md_open_options){0}, &shelf.plain.storage, &check_error));
    shelf.cached = (md_open_context){.storage = shelf.plain.storage, .cache_dir = "cache"};
}

static inline int shelf_remove_one(const char *path, const struct stat *info, int kind,
                                   struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static inline void shelf_remove(const char *path) {
    CHECK(nftw(path, shelf_remove_one, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

static inline void shelf_end(void) {
    md_storage_free(shelf.plain.storage);
    CHECK(chdir("/") == 0);
    shelf_remove(shelf.path);
}

/* Makes a new file, and the folders above it. */
static inline void shelf_put(const char *path, const void *data, size_t size) {
    char folder[512];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0777);
    }
    unlink(path);
    FILE *file = fopen(path, "wb");
    CHECK(file && (size == 0 || fwrite(data, 1, size, file) == size) && fclose(file) == 0);
}

static inline md_status shelf_open(const md_open_context *context, const char *url,
                                   const char *format, md_shard **shard) {
    md_sources sources = {0};
    md_status status = md_sources_find(context, &url, 1, format, &sources, &check_error);
    if (status == MD_OK)
        status = md_source_open(context, &sources.found.items[0], shard, &check_error);
    md_sources_free(&sources);
    return status;
}

static inline int shelf_column(const md_shard *shard, const char *name) {
    for (size_t i = 0; i < shard->field_count; i++) {
        if (strcmp(shard->fields[i].name, name) == 0)
            return (int)i;
    }
    check_that(false, __FILE__, __LINE__, "the shard has the field", name);
    return MD_COLUMN_ABSENT;
}

static inline md_rows *shelf_read(md_shard *shard, const int *columns, size_t width, int64_t first,
                                  int64_t count) {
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
static inline md_traffic shelf_traffic(void) {
    md_traffic traffic = *md_storage_traffic();
    *md_storage_traffic() = (md_traffic){0};
    return traffic;
}

#endif
