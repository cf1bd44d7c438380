#include "storage/cache/usage.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/stop.h"
#include "storage/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_PATIENCE (5 * MD_SECOND)
#define LOCK_POLL (MD_MILLISECOND / 4)

enum {
    DIGITS = 16
};

typedef struct group {
    char name[DIGITS + 1];
    int64_t last_use;
} group;

/* Whether it is `count` hexadecimal numbers, joined by hyphens: nothing else is ever removed. */
static bool is_ours(const char *name, int count) {
    if (strspn(name, "0123456789abcdef") != DIGITS)
        return false;
    return count == 1 ? !name[DIGITS]
                      : name[DIGITS] == '-' && is_ours(name + DIGITS + 1, count - 1);
}

/* The next of our own names in it; `info` does not follow links. */
static const char *next_own_name(DIR *folder, int numbers, mode_t type, struct stat *info) {
    for (const char *name; (name = md_next_name(folder));) {
        if (is_ours(name, numbers) &&
            fstatat(dirfd(folder), name, info, AT_SYMLINK_NOFOLLOW) == 0 &&
            (info->st_mode & S_IFMT) == type)
            return name;
    }
    return NULL;
}

/* False if it is a live user's, and could not be read. */
static bool read_claims(int folder, const char *name, md_names *claimed) {
    MD_SCOPED_DESCRIPTOR descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (descriptor < 0)
        return errno == ENOENT;
    if (flock(descriptor, LOCK_SH | LOCK_NB) == 0) {
        unlinkat(folder, name, 0);
        return true;
    }
    uint64_t groups[512];
    md_error ignored;
    ssize_t size = 0;
    while (claimed && (size = read(descriptor, groups, sizeof groups)) > 0) {
        for (size_t i = 0; i < (size_t)size / sizeof *groups; i++)
            if (md_names_add(claimed, &groups[i], sizeof *groups, NULL, &ignored) != MD_OK)
                return false;
    }
    return size == 0;
}

/* Also removes the files of users that have ended. `claimed` may be NULL. */
static bool gather_claims(const char *root, md_names *claimed) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/claims", root);
    MD_SCOPED_DIR *folder = md_open_folder(AT_FDCWD, path);
    if (!folder)
        return false;
    bool are_known = true;
    struct stat info;
    for (const char *name; (name = next_own_name(folder, 1, S_IFREG, &info));)
        are_known &= read_claims(dirfd(folder), name, claimed);
    return are_known;
}

/* Removes a group's entries until `wanted` bytes are freed, and returns those. 0 only counts. */
static uint64_t visit_group(int root, const char *name, uint64_t wanted) {
    MD_SCOPED_DIR *folder = md_open_folder(root, name);
    if (!folder)
        return 0;
    uint64_t sum = 0;
    struct stat info;
    for (const char *entry;
         (!wanted || sum < wanted) && (entry = next_own_name(folder, 2, S_IFREG, &info));) {
        if (!wanted || unlinkat(dirfd(folder), entry, 0) == 0)
            sum += md_cache_cost((uint64_t)info.st_size);
    }
    return sum + (!wanted || unlinkat(root, name, AT_REMOVEDIR) == 0 ? MD_CACHE_UNIT : 0);
}

static int compare_groups(const void *left, const void *right) {
    int64_t a = ((const group *)left)->last_use, b = ((const group *)right)->last_use;
    return (a > b) - (a < b);
}

bool md_usage_evict(md_usage_file *usage, const char *root, uint64_t target) {
    MD_SCOPED_DIR *folder = opendir(root);
    if (!folder)
        return false;
    MD_SCOPED_NAMES claimed = {0};
    MD_SCOPED MD_VECTOR(group) unclaimed = {0};
    bool are_claims_known = gather_claims(root, &claimed);
    struct stat info;
    md_error ignored;
    usage->used = 0;
    for (const char *name; (name = next_own_name(folder, 1, S_IFDIR, &info));) {
        usage->used += visit_group(dirfd(folder), name, 0);
        uint64_t number = strtoull(name, NULL, 16);
        group found = {.last_use = md_nanoseconds(info.st_mtim)};
        memcpy(found.name, name, DIGITS);
        if (are_claims_known && md_names_find(&claimed, &number, sizeof number) < 0)
            (void)md_vector_push(&unclaimed, found, &ignored);
    }
    if (unclaimed.count)
        qsort(unclaimed.items, unclaimed.count, sizeof(group), compare_groups);
    for (size_t i = 0; i < unclaimed.count && usage->used > target; i++) {
        uint64_t freed = visit_group(dirfd(folder), unclaimed.items[i].name, usage->used - target);
        usage->used -= MD_MIN(freed, usage->used);
    }
    return usage->used <= target;
}

static bool lock_file(int descriptor) {
    int64_t deadline = md_clock_now() + LOCK_PATIENCE;
    md_error ignored;
    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || md_clock_now() > deadline ||
            md_stop_sleep_until(md_clock_now() + LOCK_POLL, &ignored) != MD_OK)
            return false;
    }
    return true;
}

/* The file holds the count, and its complement as a check. */
bool md_usage_lock(md_usage_file *usage, const char *root) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/ledger", root);
    *usage = (md_usage_file){open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666), 0};
    if (usage->descriptor < 0 || !lock_file(usage->descriptor)) {
        md_close_if_open(&usage->descriptor);
        return false;
    }
    uint64_t stored[2];
    if (pread(usage->descriptor, stored, sizeof stored, 0) == sizeof stored &&
        stored[0] == ~stored[1])
        usage->used = stored[0];
    else
        md_usage_evict(usage, root, UINT64_MAX);
    /* So that whoever comes after a holder that was killed counts afresh. */
    (void)!pwrite(usage->descriptor, (uint64_t[2]){0}, sizeof stored, 0);
    return true;
}

void md_usage_unlock(md_usage_file *usage) {
    uint64_t stored[2] = {usage->used, ~usage->used};
    (void)!pwrite(usage->descriptor, stored, sizeof stored, 0);
    flock(usage->descriptor, LOCK_UN); /* closing is not enough if there was a fork meanwhile */
    close(usage->descriptor);
}

int md_claims_create(const char *root) {
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%s/claims", root);
    md_make_folders(path);
    /* Under the lock, or a sweep could take the new file for a dead user's. */
    md_usage_file usage;
    if (!md_usage_lock(&usage, root))
        return -1;
    gather_claims(root, NULL);
    snprintf(path + size, sizeof path - (size_t)size, "/" MD_CACHE_GROUP_NAME,
             md_key_derive((uint64_t)md_clock_now(), (uint64_t)gettid()));
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
    int code = errno;
    if (descriptor >= 0)
        flock(descriptor, LOCK_EX | LOCK_NB);
    md_usage_unlock(&usage);
    errno = code;
    return descriptor;
}
