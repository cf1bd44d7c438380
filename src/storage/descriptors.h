/* Calls on local files, and the process's open ones, which are kept few enough that any number of
 * shards fits under `ulimit -n`. */
#ifndef MD_STORAGE_DESCRIPTORS_H
#define MD_STORAGE_DESCRIPTORS_H

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"

#include <dirent.h>
#include <sys/queue.h>

/* One of the open files. A zeroed one is closed. */
typedef struct md_descriptor {
    TAILQ_ENTRY(md_descriptor) link;
    int number;
    int users;
    bool is_open;
} md_descriptor;

/* The process's limit on open files over `divisor`, but at least 1 and no more than `most`. */
int md_descriptors_share(int divisor, int most);

/* Opens a file for reading, without waiting on a pipe. Returns the descriptor, or -1 with errno. */
int md_descriptor_open(const char *path);

/* Returns the count. If that is short, errno says why, or is 0 because the file ended. */
size_t md_read_all(int descriptor, void *destination, size_t size, uint64_t offset);

/* Maps a file that never changes, to be read; or returns NULL with errno set. */
md_buffer *md_descriptor_map(int descriptor, size_t size);

/* Writes everything, or returns false with errno set. Unlike stdio, it leaves no buffer that the
 * child of a fork would write a second time. */
bool md_write_all(int descriptor, const void *data, size_t size);

/* Makes a folder and those above it, or returns false with errno set. It restores `path`. */
bool md_make_folders(char *path);

/* Opens a folder that is no link, or returns NULL with errno set. */
DIR *md_open_folder(int parent, const char *name);

/* The next name in it, other than "." and "..". After NULL, errno is 0 if that was all. */
const char *md_next_name(DIR *folder);

/* Both leave errno as it is, and do nothing for -1 or NULL. */
void md_close_if_open(const int *descriptor);
void md_close_folder(DIR **folder);

/* The types of locals that are closed when their scope ends. */
#define MD_SCOPED_DESCRIPTOR __attribute__((cleanup(md_close_if_open))) int
#define MD_SCOPED_DIR __attribute__((cleanup(md_close_folder))) DIR

/* Opens `path` unless it is open still. `descriptor->number` is good until the matching release. */
md_status md_descriptor_acquire(md_descriptor *descriptor, const char *path, md_error *error);
void md_descriptor_release(md_descriptor *descriptor);

/* Closes it for good. No thread may be using it. */
void md_descriptor_close(md_descriptor *descriptor);

#endif
