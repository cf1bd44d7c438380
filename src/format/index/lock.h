/* A lock between processes and threads, which ends with its holder: a fork does not inherit it. */
#ifndef MD_FORMAT_INDEX_LOCK_H
#define MD_FORMAT_INDEX_LOCK_H

#include "base/parallel.h"

typedef struct md_index_lock {
    const char *path;
    int descriptor;
    bool is_held;
    struct md_index_lock *next;
} md_index_lock;

/* Waits for the lock that the file `path` stands for, and fails only if `watch` is cancelled.
 * Where the file cannot be made or locked, it succeeds with `is_held` false. `lock` and `path`
 * must stay in place until the release. */
md_status md_index_lock_acquire(md_index_lock *lock, const char *path, md_watch *watch,
                                md_error *error);

/* Does nothing unless it is held. */
void md_index_lock_release(md_index_lock *lock);

#endif
