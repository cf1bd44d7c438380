#include "format/index/cache.h"

#include "base/clock.h"
#include "base/crc.h"
#include "base/random.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/thread.h"
#include "format/index/lock.h"
#include "format/paths.h"
#include "format/sources/manifest.h"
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

enum {
    SMALLEST_MAPPED = 8 << 10,
    MOST_MAPPED = 1 << 15,
};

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

/* The kernel allows a process about 65,000 mappings, and malloc needs some. */
static atomic_int mapped_count;

static void release_blob(md_buffer *blob) {
    md_buffer *file = blob->context;
    mapped_count -= file->mapped > 0;
    md_buffer_release(file);
    md_buffer_destroy(blob);
}

/* MD_ERROR_FORMAT stands for an index that is missing, stale or damaged. */
static md_status load_file(md_buffer *file, const md_index_job *job, md_error *error) {
    file_header header;
    if (!file || file->size < sizeof header)
        return MD_ERROR_FORMAT;
    memcpy(&header, file->data, sizeof header);
    if (header.source_version != version_of(job))
        return MD_ERROR_FORMAT;
    MD_SCOPED_BUFFER *blob = md_buffer_wrap(file->data + sizeof header, file->size - sizeof header);
    if (!blob)
        return md_fail_memory(error);
    blob->recycle = release_blob;
    blob->context = md_buffer_retain(file);
    mapped_count += file->mapped > 0;
    file_header expected = header_for(job, blob->data, blob->size);
    return memcmp(&header, &expected, sizeof header) == 0 ? job->load(job->context, blob, error)
                                                          : MD_ERROR_FORMAT;
}

/* Or NULL. */
static md_buffer *take_file(const char *path) {
    MD_SCOPED_DESCRIPTOR descriptor = md_descriptor_open(path);
    struct stat info;
    if (descriptor < 0 || fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode))
        return NULL;
    size_t size = (size_t)info.st_size;
    if (size >= SMALLEST_MAPPED && mapped_count < MOST_MAPPED)
        return md_descriptor_map(descriptor, size);
    MD_SCOPED_BUFFER *file = md_buffer_new(size);
    return file && md_read_all(descriptor, file->data, size, 0) == size ? md_buffer_retain(file)
                                                                        : NULL;
}

static md_status load_path(const md_open_context *context, const char *path,
                           const md_index_job *job, md_error *error) {
    MD_SCOPED_BUFFER *file = take_file(path);
    md_status status = load_file(file, job, error);
    if (status == MD_OK && context->indexes) {
        md_lock(context->indexes);
        status = md_names_add(&context->indexes->used, path, strlen(path), NULL, error);
        md_unlock(context->indexes);
    }
    return status;
}

/* A failure costs only the next open's time. The checksum makes up for the lack of an fsync. */
static bool keep(const cache_paths *paths, const file_header *header, const md_bytes *rest) {
    int descriptor = open(paths->scratch, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return false;
    bool written = md_write_all(descriptor, header, header ? sizeof *header : 0) &&
                   md_write_all(descriptor, rest->items, rest->count);
    if (close(descriptor) == 0 && written && rename(paths->scratch, paths->index) == 0)
        return true;
    unlink(paths->scratch);
    return false;
}

static md_status load_saved(const md_open_context *context, const cache_paths *paths,
                            const md_index_job *job, md_error *error) {
    MD_SCOPED_ARENA texts = {0};
    const char *folder = context->indexes->saved;
    const char *url =
        md_text(&texts, "%.*s/" MD_SAVED_INDEXES "/%s", (int)md_path_trimmed_size(folder), folder,
                md_path_base(paths->index));
    MD_TRY(md_texts_status(&texts, error));
    MD_SCOPED_BUFFER *file = NULL;
    md_status status = md_storage_read_whole(context->storage, url, &file, error);
    if (status == MD_ERROR_STORAGE &&
        (error->system_code == ENOENT || error->system_code == EACCES))
        return MD_ERROR_FORMAT;
    MD_TRY(status);
    if (paths->scratch && keep(paths, NULL, &(md_bytes){file->data, .count = file->size}))
        return load_path(context, paths->index, job, error);
    context->indexes->is_lossy = true;
    return load_file(file, job, error);
}

static md_status load_bytes(const md_index_job *job, const md_bytes *bytes, md_error *error) {
    MD_SCOPED_BUFFER *blob = md_buffer_new(bytes->count);
    if (!blob)
        return md_fail_memory(error);
    if (bytes->count)
        memcpy(blob->data, bytes->items, bytes->count);
    md_status status = job->load(job->context, blob, error);
    /* A fault in a new index is the source's. */
    if (status == MD_ERROR_FORMAT && !strstr(error->message, job->url))
        md_error_locate(error, "%s", job->url);
    return status;
}

static void free_output(md_index_output *output) {
    free(output->blob.bytes.items);
}

static md_status build(const md_open_context *context, const cache_paths *paths,
                       const md_index_job *job, bool may_keep, md_error *error) {
    if (context->indexes && context->indexes->saved)
        md_watch_notice(context->watch,
                        "%s: this saved index is for other files, or they have changed, so they "
                        "are indexed here; save it again with `minimal-dataset index`",
                        context->indexes->saved);
    MD_SCOPED_BY(free_output)
    md_index_output output = {.file_path = paths->file, .scratch_path = paths->scratch};
    MD_TRY(job->build(job->context, &output, error));
    const md_bytes *blob = &output.blob.bytes;
    if (may_keep && !output.is_volatile &&
        keep(paths, (file_header[]){header_for(job, blob->items, blob->count)}, blob)) {
        md_status status = load_path(context, paths->index, job, error);
        if (status != MD_ERROR_FORMAT)
            return status;
        unlink(paths->index);
    }
    if (context->indexes)
        context->indexes->is_lossy = true;
    return load_bytes(job, blob, error);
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

static md_status load_or_build(const md_open_context *context, const cache_paths *paths,
                               const md_index_job *job, md_error *error) {
    if (context->indexes && context->indexes->saved) {
        md_status status = load_saved(context, paths, job, error);
        if (status != MD_ERROR_FORMAT)
            return status;
    }
    return build(context, paths, job, paths->scratch && is_settled(context->storage, job->url),
                 error);
}

md_status md_index_open(const md_open_context *context, const md_index_job *job, md_error *error) {
    cache_paths paths = {0};
    if (job->version == 0)
        return build(context, &paths, job, false, error);
    MD_SCOPED_ARENA arena = {0};
    MD_TRY(find_paths(md_text_or_empty(context->cache_dir), job, &arena, &paths, error));
    if (!context->cache_dir || !context->cache_dir[0])
        return load_or_build(context, &(cache_paths){.index = paths.index}, job, error);
    md_status status = load_path(context, paths.index, job, error);
    if (status != MD_ERROR_FORMAT)
        return status;
    md_make_folders(paths.folder);
    MD_SCOPED_BY(md_index_lock_release) md_index_lock lock = {0};
    MD_TRY(md_index_lock_acquire(&lock, paths.lock, context->watch, error));
    status = load_path(context, paths.index, job, error); /* the last holder may have built it */
    if (status != MD_ERROR_FORMAT)
        return status;
    if (!lock.is_held)
        paths.scratch =
            md_arena_printf(&arena, "%s-%d-%" PRId64, paths.scratch, (int)gettid(), md_clock_now());
    if (!paths.scratch)
        return md_fail_memory(error);
    unlink(paths.scratch); /* left by a build that was killed */
    return load_or_build(context, &paths, job, error);
}

void md_index_forget(const md_open_context *context, const md_index_job *job) {
    MD_SCOPED_ARENA arena = {0};
    cache_paths paths;
    md_error ignored;
    if (context->cache_dir &&
        find_paths(context->cache_dir, job, &arena, &paths, &ignored) == MD_OK)
        unlink(paths.index);
}
