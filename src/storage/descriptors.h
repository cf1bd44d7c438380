/* The process's open files, kept few enough that any number of shards fits under `ulimit -n`. */
#ifndef MD_STORAGE_DESCRIPTORS_H
#define MD_STORAGE_DESCRIPTORS_H

#include "base/error.h"

/* One file's place among them. A zeroed one is closed. */
typedef struct md_descriptor {
    struct md_descriptor *older, *newer;
    int number;
    int users;
    bool is_open;
} md_descriptor;

/* Opens a file for reading, without waiting on a pipe. Returns the descriptor, or -1 with errno. */
int md_descriptor_open(const char *path);

/* Writes everything, or returns false with errno set. Unlike stdio, it leaves no buffer that the
 * child of a fork would write a second time. */
bool md_write_all(int descriptor, const void *data, size_t size);

/* Makes a folder and those above it, as far as it can. `path` is as it was afterwards. */
void md_make_folders(char *path);

/* Opens `path` unless it is open still. `descriptor->number` is good until the matching release. */
md_status md_descriptor_acquire(md_descriptor *descriptor, const char *path, md_error *error);
void md_descriptor_release(md_descriptor *descriptor);

/* Closes it for good. No thread may be using it. */
void md_descriptor_close(md_descriptor *descriptor);

#endif
