#include "storage/cache/cache.h"

#include "base/clock.h"
#include "base/crc.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/thread.h"
#include "storage/cache/space.h"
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
    atomic_int trouble;     /* an errno */
    md_names claimed;       /* under md_lock */
};

/* An entry is the data, and then this. It is written in place and with no lock: two writers have
 * the same bytes, and a reader who sees part of them, now or after a crash, finds the sum wrong. */
typedef struct entry_trailer {
    uint64_t size, checksum;
    md_stamp stamp;
} entry_trailer;

static int64_t nanoseconds(struct timespec time) {
    return time.tv_sec * MD_SECOND + time.tv_nsec;
}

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
        cache->trouble = ENAMETOOLONG;
    }
    cache->made = nanoseconds(present());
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
    return cache->trouble
               ? md_fail_system(
                     error, cache->trouble,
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
    if (!is_new || cache->trouble)
        return;
    if (cache->claims_file < 0) {
        int made = md_claims_create(cache->root), none = -1;
        if (made < 0)
            cache->trouble = errno;
        else if (!atomic_compare_exchange_strong(&cache->claims_file, &none, made))
            close(made);
    }
    if (!cache->trouble && write(cache->claims_file, &group, sizeof group) != sizeof group)
        cache->trouble = ENOSPC;
    char path[PATH_MAX];
    group_path(cache, group, path);
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
}

static uint64_t checksum(md_cache_key key, const md_stamp *stamp, const void *data, size_t size) {
    uint64_t sum = md_key_hash(md_crc32(0, data, size), &key, sizeof key);
    return md_key_hash(sum, stamp->text, strnlen(stamp->text, sizeof stamp->text));
}

static bool read_at(int descriptor, void *destination, size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(descriptor, (uint8_t *)destination + done, size - done, (off_t)(offset + done));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

/* Returns its descriptor, or -1. */
static int open_entry(const md_cache *cache, md_cache_key key, entry_trailer *trailer,
                      struct stat *info) {
    char path[PATH_MAX];
    entry_path(cache, key, path);
    int descriptor = cache->root[0] ? md_descriptor_open(path) : -1;
    if (descriptor < 0)
        return -1;
    if (fstat(descriptor, info) == 0 && (size_t)info->st_size >= sizeof *trailer) {
        size_t size = (size_t)info->st_size - sizeof *trailer;
        if (read_at(descriptor, trailer, sizeof *trailer, size) && trailer->size == size)
            return descriptor;
    }
    close(descriptor);
    return -1;
}

static bool read_data(int descriptor, md_cache_key key, const entry_trailer *trailer,
                      void *destination) {
    return read_at(descriptor, destination, trailer->size, 0) &&
           checksum(key, &trailer->stamp, destination, trailer->size) == trailer->checksum;
}

bool md_cache_read(md_cache *cache, md_cache_key key, void *destination, size_t size) {
    entry_trailer trailer;
    struct stat info;
    int descriptor = open_entry(cache, key, &trailer, &info);
    if (descriptor < 0)
        return false;
    bool is_good = trailer.size == size && read_data(descriptor, key, &trailer, destination);
    close(descriptor);
    return is_good;
}

md_buffer *md_cache_read_stamped(md_cache *cache, md_cache_key key, md_stamp *stamp,
                                 bool *is_confirmed) {
    entry_trailer trailer;
    struct stat info;
    int descriptor = open_entry(cache, key, &trailer, &info);
    if (descriptor < 0)
        return NULL;
    md_buffer *contents =
        trailer.size <= md_limit_get(MD_LIMIT_VALUE_BYTES) ? md_buffer_new(trailer.size) : NULL;
    if (contents && read_data(descriptor, key, &trailer, contents->data)) {
        *stamp = trailer.stamp;
        stamp->text[sizeof stamp->text - 1] = '\0';
        int64_t confirmed = nanoseconds(info.st_mtim);
        *is_confirmed = confirmed >= cache->made && confirmed <= nanoseconds(present());
    } else {
        md_buffer_release(contents);
        contents = NULL;
    }
    close(descriptor);
    return contents;
}

void md_cache_confirm(md_cache *cache, md_cache_key key) {
    char path[PATH_MAX];
    entry_path(cache, key, path);
    struct timespec now = present(); /* the file system's own clock is coarser, or another's */
    utimensat(AT_FDCWD, path, (struct timespec[]){now, now}, AT_SYMLINK_NOFOLLOW);
}

static uint64_t capacity_of(md_cache *cache, const md_ledger *ledger) {
    if (cache->capacity == MD_CACHE_HALF_OF_FREE_SPACE) {
        struct statvfs disk;
        cache->capacity = fstatvfs(ledger->descriptor, &disk) == 0
                              ? ((uint64_t)disk.f_bavail * disk.f_frsize + ledger->used) / 2
                              : 0;
    }
    return cache->capacity;
}

static bool make_room(md_cache *cache, md_ledger *ledger, uint64_t cost) {
    uint64_t capacity = capacity_of(cache, ledger);
    if (cost > capacity)
        return false;
    uint64_t most = capacity - cost;
    int64_t start = md_clock_now();
    if (ledger->used > most && start >= cache->next_sweep &&
        !md_ledger_sweep(ledger, cache->root, most - MD_MIN(most, capacity / SLACK_SHARE)))
        cache->next_sweep = start + MD_MAX(PAUSE, SWEEP_REST * (md_clock_now() - start));
    return ledger->used <= most;
}

/* Makes an entry's file at its full size, and counts it. Returns its descriptor, or -1. */
static int reserve(md_cache *cache, md_ledger *ledger, md_cache_key key, uint64_t size) {
    char folder[PATH_MAX], path[PATH_MAX];
    group_path(cache, key.group, folder);
    entry_path(cache, key, path);
    struct stat info;
    uint64_t cost = md_cache_cost(size);
    uint64_t held = lstat(path, &info) == 0 ? md_cache_cost((uint64_t)info.st_size) : 0;
    if (cost > held && !make_room(cache, ledger, cost - held + MD_CACHE_UNIT))
        return -1;
    ledger->used += mkdir(folder, 0777) == 0 ? MD_CACHE_UNIT : 0;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    if (descriptor >= 0 && ftruncate(descriptor, (off_t)size) == 0) {
        ledger->used += cost - MD_MIN(held, ledger->used);
        return descriptor;
    }
    if (descriptor >= 0)
        close(descriptor);
    cache->paused_until = md_clock_now() + PAUSE;
    return -1;
}

/* Gives the disk back what a failed write took. */
static void withdraw(md_cache *cache, const char *path) {
    cache->paused_until = md_clock_now() + PAUSE;
    md_ledger ledger;
    struct stat info;
    if (!md_ledger_take(&ledger, cache->root))
        return;
    if (lstat(path, &info) == 0 && unlink(path) == 0)
        ledger.used -= MD_MIN(md_cache_cost((uint64_t)info.st_size), ledger.used);
    md_ledger_leave(&ledger);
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

void md_cache_write(md_cache *cache, md_cache_key key, const md_stamp *stamp, const void *data,
                    size_t size) {
    if (cache->trouble || md_clock_now() < cache->paused_until)
        return;
    md_ledger ledger;
    if (!md_ledger_take(&ledger, cache->root)) {
        cache->paused_until = errno == EWOULDBLOCK ? 0 : md_clock_now() + PAUSE;
        return;
    }
    int descriptor = reserve(cache, &ledger, key, sizeof(entry_trailer) + size);
    md_ledger_leave(&ledger);
    if (descriptor < 0)
        return;
    entry_trailer trailer = {.size = size};
    if (stamp)
        snprintf(trailer.stamp.text, sizeof trailer.stamp.text, "%s", stamp->text);
    trailer.checksum = checksum(key, &trailer.stamp, data, size);
    size_t done = write_directly(cache, descriptor, data, size);
    bool is_written = md_write_all(descriptor, (const uint8_t *)data + done, size - done) &&
                      md_write_all(descriptor, &trailer, sizeof trailer);
    if (close(descriptor) != 0 || !is_written) {
        char path[PATH_MAX];
        entry_path(cache, key, path);
        withdraw(cache, path);
    } else if (stamp) {
        md_cache_confirm(cache, key);
    }
}
