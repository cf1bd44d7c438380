#include "storage/descriptors.h"

#include "base/numbers.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_KEPT = 4096,
    SHARE_OF_LIMIT = 4
};

/* The open ones, the least recently used first; also the object that guards them all. */
static TAILQ_HEAD(, md_descriptor) kept = TAILQ_HEAD_INITIALIZER(kept);
static int open_count;

static void unlink_descriptor(md_descriptor *descriptor) {
    TAILQ_REMOVE(&kept, descriptor, link);
    descriptor->is_open = false;
    open_count--;
}

static void link_as_newest(md_descriptor *descriptor) {
    TAILQ_INSERT_TAIL(&kept, descriptor, link);
    descriptor->is_open = true;
    open_count++;
}

int md_descriptors_share(int divisor, int most) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 1;
    return (int)MD_CLAMP(limit.rlim_cur / (rlim_t)divisor, 1, (rlim_t)most);
}

/* Takes the idle one that was used longest ago out of the list; the caller closes its number. */
static int evict(void) {
    for (md_descriptor *old = TAILQ_FIRST(&kept); old; old = TAILQ_NEXT(old, link)) {
        if (old->users == 0) {
            unlink_descriptor(old);
            return old->number;
        }
    }
    return -1;
}

int md_descriptor_open(const char *path) {
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    for (;;) {
        int number = open(path, flags);
        if (number >= 0)
            return number;
        if (errno == EWOULDBLOCK && (flags & O_NONBLOCK))
            flags &= ~O_NONBLOCK; /* a file server holds a lease, which is worth waiting for */
        else if (errno != EINTR)
            return -1;
    }
}

size_t md_read_all(int descriptor, void *destination, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        errno = 0;
        ssize_t count =
            pread(descriptor, (uint8_t *)destination + done, size - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return done;
    }
    return size;
}

md_buffer *md_descriptor_map(int descriptor, size_t size) {
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0) : NULL;
    md_buffer *buffer = data == MAP_FAILED ? NULL : md_buffer_wrap(data, size);
    if (buffer)
        buffer->mapped = size;
    else if (data && data != MAP_FAILED)
        munmap(data, size);
    return buffer;
}

bool md_write_all(int descriptor, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        errno = ENOSPC; /* if it takes nothing, and gives no reason */
        ssize_t count = write(descriptor, (const uint8_t *)data + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool md_make_folders(char *path) {
    for (char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char ending = *end;
        *end = '\0';
        bool exists = access(path, F_OK) == 0 || mkdir(path, 0777) == 0 || errno == EEXIST;
        *end = ending;
        if (!exists)
            return false;
    }
    return true;
}

DIR *md_open_folder(int parent, const char *name) {
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder)
        md_close_if_open(&descriptor);
    return folder;
}

const char *md_next_name(DIR *folder) {
    errno = 0;
    const struct dirent *found = readdir(folder);
    while (found && (strcmp(found->d_name, ".") == 0 || strcmp(found->d_name, "..") == 0))
        found = readdir(folder);
    return found ? found->d_name : NULL;
}

void md_close_if_open(const int *descriptor) {
    int code = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    errno = code;
}

void md_close_folder(DIR **folder) {
    int code = errno;
    if (*folder)
        closedir(*folder);
    errno = code;
}

md_status md_descriptor_acquire(md_descriptor *descriptor, const char *path, md_error *error) {
    md_lock(&kept);
    bool was_open = descriptor->is_open;
    if (was_open) {
        descriptor->users++;
        unlink_descriptor(descriptor);
        link_as_newest(descriptor);
    }
    md_unlock(&kept);
    if (was_open)
        return MD_OK;

    int number = md_descriptor_open(path);
    if (number < 0)
        return md_fail_system(error, errno, "%s: cannot open", path);
    int most = md_descriptors_share(SHARE_OF_LIMIT, MOST_KEPT);
    md_lock(&kept);
    descriptor->users++;
    int surplus = number; /* stays so if another thread opened it meanwhile */
    if (!descriptor->is_open) {
        descriptor->number = number;
        link_as_newest(descriptor);
        surplus = open_count > most ? evict() : -1;
    }
    md_unlock(&kept);
    md_close_if_open(&surplus);
    return MD_OK;
}

void md_descriptor_release(md_descriptor *descriptor) {
    md_lock(&kept);
    descriptor->users--;
    md_unlock(&kept);
}

void md_descriptor_close(md_descriptor *descriptor) {
    md_lock(&kept);
    bool was_open = descriptor->is_open;
    if (was_open)
        unlink_descriptor(descriptor);
    md_unlock(&kept);
    if (was_open)
        close(descriptor->number);
}
