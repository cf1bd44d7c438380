#include "storage/cache/cache.h"

#include "base/clock.h"
#include "base/crc.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/thread.h"
#include "storage/cache/usage.h"
#include "storage/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* How long writing is left alone, once there is no room or the disk has failed. */
#define PAUSE (10 * MD_SECOND)
/* About as long as the fetch of a block, which waits for it. */
#define LONGEST_DIRECT (250 * MD_MILLISECOND)

enum {
    SMALLEST_DIRECT = 1 << 20,
    /* A sweep frees this part of the cache more than it must, so that sweeps are few. */
    SLACK_SHARE = 8,
    /* A sweep that did not help is not repeated until this many times its length have passed. */
    SWEEP_REST = 100,
    LONGEST_ROOT = PATH_MAX - 64,
};

struct md_cache {
    char root[LONGEST_ROOT];
    int64_t made; /* nanoseconds since 1970 */
    _Atomic uint64_t capacity;
    _Atomic int64_t paused_until, buffered_until, next_sweep;
    atomic_int claims_file; /* or -1 */
    atomic_int write_error; /* an errno */
    md_names claimed;       /* under md_lock */
};

/* An entry is the data, and then this. It is written in place and with no lock: two writers have
 * the same bytes, and a reader who sees part of them, now or after a crash, finds the sum wrong. */
typedef struct entry_trailer {
    uint64_t size, checksum;
    md_validator validator;
} entry_trailer;

static struct timespec present(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

md_cache *md_cache_new(const char *cache_dir, uint64_t capacity) {
    md_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    if (snprintf(cache->root, sizeof cache->root, "%s/data1", cache_dir) >= LONGEST_ROOT) {
        cache->root[0] = '\0';
        cache->write_error = ENAMETOOLONG;
    }
    cache->made = md_nanoseconds(present());
    cache->capacity = capacity;
    cache->claims_file = -1;
    return cache;
}

void md_cache_free(md_cache *cache) {
    if (!cache)
        return;
    if (cache->claims_file >= 0)
        close(cache->claims_file);
    md_names_free(&cache->claimed);
    free(cache);
}

md_status md_cache_check(md_cache *cache, md_error *error) {
    return cache->write_error
               ? md_fail_system(
                     error, cache->write_error,
                     "fetched data will not be kept, since the cache at %.1000s cannot be written",
                     cache->root)
               : MD_OK;
}

static void group_path(const md_cache *cache, uint64_t group, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/" MD_CACHE_GROUP_NAME, cache->root, group);
}

static void entry_path(const md_cache *cache, md_cache_key key, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/" MD_CACHE_GROUP_NAME "/" MD_CACHE_ENTRY_NAME, cache->root,
             key.group, key.first, key.second);
}

void md_cache_claim(md_cache *cache, uint64_t group) {
    md_error ignored;
    md_lock(cache);
    size_t known = cache->claimed.texts.count;
    bool is_new = md_names_add(&cache->claimed, &group, sizeof group, NULL, &ignored) != MD_OK ||
                  cache->claimed.texts.count > known;
    md_unlock(cache);
    if (!is_new || cache->write_error)
        return;
    if (cache->claims_file < 0) {
        int made = md_claims_create(cache->root), none = -1;
        if (made < 0)
            cache->write_error = errno;
        else if (!atomic_compare_exchange_strong(&cache->claims_file, &none, made))
            close(made);
    }
    if (!cache->write_error && write(cache->claims_file, &group, sizeof group) != sizeof group)
        cache->write_error = ENOSPC;
    char path[PATH_MAX];
    group_path(cache, group, path);
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
}

static uint64_t checksum(md_cache_key key, const md_validator *validator, const void *data,
                         size_t size) {
    uint64_t sum = md_key_hash(md_crc32(0, data, size), &key, sizeof key);
    return md_key_hash(sum, validator->text, strnlen(validator->text, sizeof validator->text));
}

bool md_cache_read(md_cache *cache, md_cache_key key, md_validator *validator, void *destination,
                   size_t size) {
    char path[PATH_MAX];
    entry_path(cache, key, path);
    MD_SCOPED_DESCRIPTOR descriptor = cache->root[0] ? md_descriptor_open(path) : -1;
    if (descriptor < 0)
        return false;
    entry_trailer trailer;
    bool is_good = md_read_all(descriptor, &trailer, sizeof trailer, size) == sizeof trailer &&
                   trailer.size == size && md_read_all(descriptor, destination, size, 0) == size &&
                   checksum(key, &trailer.validator, destination, size) == trailer.checksum;
    trailer.validator.text[sizeof trailer.validator.text - 1] = '\0';
    if (is_good && validator)
        *validator = trailer.validator;
    return is_good;
}

md_buffer *md_cache_read_whole(md_cache *cache, md_cache_key key, md_validator *validator,
                               bool *is_confirmed) {
    char path[PATH_MAX];
    entry_path(cache, key, path);
    struct stat info;
    if (stat(path, &info) != 0 || (size_t)info.st_size < sizeof(entry_trailer))
        return NULL;
    size_t size = (size_t)info.st_size - sizeof(entry_trailer);
    MD_SCOPED_BUFFER *contents =
        size <= md_limit_get(MD_LIMIT_VALUE_BYTES) ? md_buffer_new(size) : NULL;
    if (!contents || !md_cache_read(cache, key, validator, contents->data, size))
        return NULL;
    int64_t confirmed = md_nanoseconds(info.st_mtim);
    *is_confirmed = confirmed >= cache->made && confirmed <= md_nanoseconds(present());
    return md_buffer_retain(contents);
}

void md_cache_confirm(md_cache *cache, md_cache_key key) {
    char path[PATH_MAX];
    entry_path(cache, key, path);
    struct timespec now = present(); /* the file system's own clock is coarser, or another's */
    utimensat(AT_FDCWD, path, (struct timespec[]){now, now}, AT_SYMLINK_NOFOLLOW);
}

static bool make_room(md_cache *cache, md_usage_file *usage, uint64_t cost) {
    if (cache->capacity == MD_CACHE_HALF_OF_FREE_SPACE) {
        struct statvfs disk;
        cache->capacity = fstatvfs(usage->descriptor, &disk) == 0
                              ? ((uint64_t)disk.f_bavail * disk.f_frsize + usage->used) / 2
                              : 0;
    }
    uint64_t capacity = cache->capacity;
    if (cost > capacity)
        return false;
    uint64_t most = capacity - cost;
    int64_t start = md_clock_now();
    if (usage->used > most && start >= cache->next_sweep &&
        !md_usage_evict(usage, cache->root, most - MD_MIN(most, capacity / SLACK_SHARE)))
        cache->next_sweep = start + MD_MAX(PAUSE, SWEEP_REST * (md_clock_now() - start));
    return usage->used <= most;
}

/* Makes an entry's file at its full size, and counts it. Returns its descriptor, or -1. */
static int reserve(md_cache *cache, md_usage_file *usage, md_cache_key key, uint64_t size) {
    char folder[PATH_MAX], path[PATH_MAX];
    group_path(cache, key.group, folder);
    entry_path(cache, key, path);
    struct stat info;
    uint64_t cost = md_cache_cost(size);
    uint64_t held = lstat(path, &info) == 0 ? md_cache_cost((uint64_t)info.st_size) : 0;
    if (cost > held && !make_room(cache, usage, cost - held + MD_CACHE_UNIT))
        return -1;
    usage->used += mkdir(folder, 0777) == 0 ? MD_CACHE_UNIT : 0;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    if (descriptor >= 0 && ftruncate(descriptor, (off_t)size) == 0) {
        usage->used += cost - MD_MIN(held, usage->used);
        return descriptor;
    }
    md_close_if_open(&descriptor);
    cache->paused_until = md_clock_now() + PAUSE;
    return -1;
}

/* Gives the disk back what a failed write took. */
static void remove_unwritten(md_cache *cache, const char *path) {
    cache->paused_until = md_clock_now() + PAUSE;
    md_usage_file usage;
    struct stat info;
    if (!md_usage_lock(&usage, cache->root))
        return;
    if (lstat(path, &info) == 0 && unlink(path) == 0)
        usage.used -= MD_MIN(md_cache_cost((uint64_t)info.st_size), usage.used);
    md_usage_unlock(&usage);
}

/* Filling the page cache costs a tenth as much CPU time as decoding, so whole pages go straight to
 * a disk that keeps up. A slower one needs the page cache, for the next epoch too. Returns the
 * number of bytes written. */
static size_t write_directly(md_cache *cache, int descriptor, const void *data, size_t size) {
    int64_t start = md_clock_now();
    if (size < SMALLEST_DIRECT || (uintptr_t)data % MD_CACHE_UNIT ||
        start < cache->buffered_until || fcntl(descriptor, F_SETFL, O_DIRECT) != 0)
        return 0;
    ssize_t count = write(descriptor, data, size - size % MD_CACHE_UNIT);
    fcntl(descriptor, F_SETFL, 0);
    int64_t end = md_clock_now();
    if (count < 0 || end - start > LONGEST_DIRECT)
        cache->buffered_until = end + PAUSE;
    return (size_t)MD_MAX(count, 0);
}

void md_cache_write(md_cache *cache, md_cache_key key, const md_validator *validator,
                    const void *data, size_t size) {
    if (cache->write_error || md_clock_now() < cache->paused_until)
        return;
    md_usage_file usage;
    if (!md_usage_lock(&usage, cache->root)) {
        cache->paused_until = errno == EWOULDBLOCK ? 0 : md_clock_now() + PAUSE;
        return;
    }
    int descriptor = reserve(cache, &usage, key, sizeof(entry_trailer) + size);
    md_usage_unlock(&usage);
    if (descriptor < 0)
        return;
    entry_trailer trailer = {.size = size};
    if (validator)
        snprintf(trailer.validator.text, sizeof trailer.validator.text, "%s", validator->text);
    trailer.checksum = checksum(key, &trailer.validator, data, size);
    size_t done = write_directly(cache, descriptor, data, size);
    bool is_written = md_write_all(descriptor, (const uint8_t *)data + done, size - done) &&
                      md_write_all(descriptor, &trailer, sizeof trailer);
    if (close(descriptor) != 0 || !is_written) {
        char path[PATH_MAX];
        entry_path(cache, key, path);
        remove_unwritten(cache, path);
    } else if (validator) {
        md_cache_confirm(cache, key);
    }
}
