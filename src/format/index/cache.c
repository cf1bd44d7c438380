#include "format/index/cache.h"

#include "base/clock.h"
#include "base/crc.h"
#include "base/random.h"
#include "base/settings.h"
#include "format/index/lock.h"
#include "storage/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long one timestamp may last: a kernel's tick, or FAT's two seconds. */
#define FINE_TICK (20 * MD_MILLISECOND)
#define COARSE_TICK (2 * MD_SECOND + FINE_TICK)

/* An index file is this, little-endian, and then the blob. */
typedef struct file_header {
    char magic[8]; /* ends with the version of this layout */
    uint64_t source_version;
    uint64_t blob_size;
    uint64_t blob_crc;
} file_header;

typedef struct cache_paths {
    char *folder, *index, *lock, *file, *scratch;
} cache_paths;

bool md_index_settle(int64_t modified) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t age;
    if (__builtin_sub_overflow(md_nanoseconds(now), modified, &age))
        return true;
    if (modified % MD_SECOND == 0)
        return age >= COARSE_TICK || age <= -COARSE_TICK;
    /* A time ahead of ours comes from a file server's clock, and may be its present. */
    if (age < FINE_TICK && age > -COARSE_TICK) {
        struct timespec rest = {.tv_nsec = age > 0 ? FINE_TICK - age : FINE_TICK};
        while (nanosleep(&rest, &rest) != 0 && errno == EINTR)
            continue;
    }
    return true;
}

/* A scan under other limits may have left things out. */
static uint64_t version_of(const md_index_job *job) {
    return job->version ^ md_container_limits_key();
}

static file_header header_for(const md_index_job *job, const uint8_t *blob, size_t size) {
    return (file_header){.magic = {'M', 'D', 'I', 'N', 'D', 'E', 'X', '1'},
                         .source_version = version_of(job),
                         .blob_size = size,
                         .blob_crc = md_crc32(0, blob, size)};
}

/* Files are named by a hash, since a url may be long, or hold a secret. */
static md_status find_paths(const char *cache_dir, const md_index_job *job, md_arena *arena,
                            cache_paths *paths, md_error *error) {
    MD_SCOPED char *resolved = realpath(job->url, NULL);
    const char *url = resolved ? resolved : job->url;
    paths->folder = md_arena_printf(arena, "%s/index", cache_dir);
    const char *stem = md_arena_printf(arena, "%s/index/%016" PRIx64 "%016" PRIx64 ".%s", cache_dir,
                                       md_key_hash(1, url, strlen(url)),
                                       md_key_hash(2, url, strlen(url)), job->kind);
    if (!stem)
        return md_fail_memory(error);
    paths->index = md_arena_printf(arena, "%s.index", stem);
    paths->lock = md_arena_printf(arena, "%s.lock", stem);
    paths->file = md_arena_printf(arena, "%s.data", stem);
    paths->scratch = md_arena_printf(arena, "%s.part", stem);
    return arena->ran_short ? md_fail_memory(error) : MD_OK;
}

static md_buffer *read_blob(FILE *file, const md_index_job *job) {
    struct stat info;
    file_header header;
    if (fstat(fileno(file), &info) != 0 || !S_ISREG(info.st_mode) ||
        fread(&header, sizeof header, 1, file) != 1 || header.source_version != version_of(job) ||
        header.blob_size != (uint64_t)info.st_size - sizeof header)
        return NULL;
    MD_SCOPED_BUFFER *blob = md_buffer_new(header.blob_size);
    if (!blob || fread(blob->data, 1, blob->size, file) != blob->size)
        return NULL;
    file_header expected = header_for(job, blob->data, blob->size);
    return memcmp(&header, &expected, sizeof header) == 0 ? md_buffer_retain(blob) : NULL;
}

/* MD_ERROR_FORMAT stands for an index that is missing, stale or damaged. */
static md_status load_cached(const char *path, const md_index_job *job, md_error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return MD_ERROR_FORMAT;
    MD_SCOPED_BUFFER *blob = read_blob(file, job);
    fclose(file);
    return blob ? job->load(job->context, blob, error) : MD_ERROR_FORMAT;
}

/* A failure costs only the next open's time. The checksum makes up for the lack of an fsync. */
static void keep(const cache_paths *paths, const md_index_job *job, const md_buffer *blob) {
    int descriptor = open(paths->scratch, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return;
    file_header header = header_for(job, blob->data, blob->size);
    bool written = md_write_all(descriptor, &header, sizeof header) &&
                   md_write_all(descriptor, blob->data, blob->size);
    if (close(descriptor) != 0 || !written || rename(paths->scratch, paths->index) != 0)
        unlink(paths->scratch);
}

/* A fault in a new index is the source's. */
static md_status load_fresh(const md_index_job *job, md_buffer *blob, md_error *error) {
    md_status status = job->load(job->context, blob, error);
    if (status == MD_ERROR_FORMAT && !strstr(error->message, job->url))
        md_error_locate(error, "%s", job->url);
    return status;
}

static md_status build(const cache_paths *paths, const md_index_job *job, bool may_keep,
                       md_error *error) {
    md_index_output output = {.file_path = paths->file, .scratch_path = paths->scratch};
    md_status status = job->build(job->context, &output, error);
    MD_SCOPED_BUFFER *blob = status == MD_OK ? md_buffer_new(output.blob.bytes.count) : NULL;
    if (blob && blob->size)
        memcpy(blob->data, output.blob.bytes.items, blob->size);
    free(output.blob.bytes.items);
    MD_TRY(status);
    MD_TRY(blob ? load_fresh(job, blob, error) : md_fail_memory(error));
    if (may_keep && !output.is_volatile)
        keep(paths, job, blob);
    return MD_OK;
}

static bool is_settled(md_storage *storage, const char *url) {
    md_entry entry;
    md_error ignored;
    /* A server's version is a tag of the contents. */
    if (strstr(url, "://"))
        return true;
    return md_storage_stat(storage, url, &entry, &ignored) == MD_OK &&
           md_index_settle(entry.modified);
}

md_status md_index_open(const md_open_context *context, const md_index_job *job, md_error *error) {
    cache_paths paths = {0};
    if (!context->cache_dir || !context->cache_dir[0] || job->version == 0)
        return build(&paths, job, false, error);
    MD_SCOPED_ARENA arena = {0};
    MD_TRY(find_paths(context->cache_dir, job, &arena, &paths, error));
    md_status status = load_cached(paths.index, job, error);
    if (status != MD_ERROR_FORMAT)
        return status;
    md_make_folders(paths.folder);
    MD_SCOPED_BY(md_index_lock_release) md_index_lock lock = {0};
    MD_TRY(md_index_lock_acquire(&lock, paths.lock, context->watch, error));
    status = load_cached(paths.index, job, error); /* the last holder may have built it */
    if (status != MD_ERROR_FORMAT)
        return status;
    if (!lock.is_held)
        paths.scratch =
            md_arena_printf(&arena, "%s-%d-%" PRId64, paths.scratch, (int)gettid(), md_clock_now());
    if (!paths.scratch)
        return md_fail_memory(error);
    unlink(paths.scratch); /* left by a build that was killed */
    return build(&paths, job, is_settled(context->storage, job->url), error);
}
