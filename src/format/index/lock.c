#include "format/index/lock.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_INTERVAL (10 * MD_MILLISECOND)

/* A child shares its parent's flocks, and would keep them after the parent is killed. So every
 * descriptor is listed from the moment it is opened, and the child closes them all. */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static md_index_lock *open_locks;

static void lock_list(void) {
    pthread_mutex_lock(&list_mutex);
}

static void unlock_list(void) {
    pthread_mutex_unlock(&list_mutex);
}

static void close_in_child(void) {
    for (md_index_lock *lock = open_locks; lock; lock = lock->next) {
        close(lock->descriptor);
        lock->is_held = false;
    }
    open_locks = NULL;
    unlock_list();
}

static void watch_forks(void) {
    pthread_atfork(lock_list, unlock_list, close_in_child);
}

static bool open_file(md_index_lock *lock) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_list();
    lock->descriptor = open(lock->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (lock->descriptor >= 0) {
        lock->next = open_locks;
        open_locks = lock;
    }
    unlock_list();
    return lock->descriptor >= 0;
}

static void close_file(md_index_lock *lock) {
    lock_list();
    md_index_lock **link = &open_locks;
    while (*link && *link != lock)
        link = &(*link)->next;
    if (*link)
        *link = lock->next;
    close(lock->descriptor);
    unlock_list();
}

/* A holder removes the file as it leaves, and a lock on a removed file excludes nobody. */
static bool is_still_linked(const md_index_lock *lock) {
    struct stat opened, named;
    return fstat(lock->descriptor, &opened) == 0 && stat(lock->path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

md_status md_index_lock_acquire(md_index_lock *lock, const char *path, md_watch *watch,
                                md_error *error) {
    *lock = (md_index_lock){.path = path};
    while (open_file(lock)) {
        int code = flock(lock->descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
        if (code == 0 && is_still_linked(lock)) {
            lock->is_held = true;
            break;
        }
        close_file(lock);
        if (code != 0 && code != EWOULDBLOCK && code != EINTR)
            break;
        md_watch_expect(watch, "waiting for another process's scan", 0);
        MD_TRY(md_watch_advance(watch, 0, error));
        nanosleep(&(struct timespec){.tv_nsec = RETRY_INTERVAL}, NULL);
    }
    return MD_OK;
}

void md_index_lock_release(md_index_lock *lock) {
    if (!lock->is_held)
        return;
    unlink(lock->path);
    close_file(lock);
    lock->is_held = false;
}
