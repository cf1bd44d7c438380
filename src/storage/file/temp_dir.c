#include "storage/file/temp_dir.h"

#include "storage/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_NAME "lock"
#define RANDOM_PART "XXXXXX"

enum {
    FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    OPEN_FOLDERS = 8,
};

/* "DEST/.packing-" or "PARENT/.NAME.packing-", and then `ending`. */
static bool name_temp_dir(char path[PATH_MAX], const char *dest, bool is_inside,
                          const char *ending) {
    const char *name = strrchr(dest, '/') + 1;
    int size = is_inside ? snprintf(path, PATH_MAX, "%s/" MD_WORK_PREFIX "%s", dest, ending)
                         : snprintf(path, PATH_MAX, "%.*s.%.200s" MD_WORK_PREFIX "%s",
                                    (int)(name - dest), dest, name, ending);
    errno = ENAMETOOLONG;
    return size < PATH_MAX;
}

bool md_temp_dir_make(md_temp_dir *temp, const char *dest, bool is_inside) {
    *temp = (md_temp_dir){.folder = -1, .fresh = -1, .lock = -1};
    if (!name_temp_dir(temp->path, dest, is_inside, RANDOM_PART) || !mkdtemp(temp->path)) {
        temp->path[0] = '\0';
        return false;
    }
    temp->folder = open(temp->path, FOLDER_FLAGS);
    if (temp->folder < 0)
        return false;
    const int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
    temp->lock = openat(temp->folder, LOCK_NAME, flags, 0600);
    /* Where there are no locks, no other pack gets this one either, and nothing is ever swept. */
    if (temp->lock < 0 || (flock(temp->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        mkdirat(temp->folder, "new", 0777) != 0)
        return false;
    temp->fresh = openat(temp->folder, "new", FOLDER_FLAGS);
    int marker = temp->fresh >= 0 ? openat(temp->fresh, MD_INCOMPLETE_MARKER, flags, 0666) : -1;
    return marker >= 0 && close(marker) == 0;
}

bool md_temp_dir_move_out(md_temp_dir *temp, const char *dest) {
    char path[PATH_MAX];
    const char *ending = temp->path + strlen(temp->path) - strlen(RANDOM_PART);
    if (!name_temp_dir(path, dest, false, ending) || rename(temp->path, path) != 0)
        return false;
    memcpy(temp->path, path, sizeof path);
    return true;
}

/* Some file systems have no way to flush. */
static bool flush(int descriptor) {
    return fsync(descriptor) == 0 || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
}

bool md_temp_dir_seal(const md_temp_dir *temp) {
    MD_SCOPED_DIR *names = md_open_folder(temp->fresh, ".");
    bool has_folders = false;
    for (const char *name; names && (name = md_next_name(names));) {
        MD_SCOPED_DESCRIPTOR entry = openat(temp->fresh, name, O_RDONLY | O_CLOEXEC);
        struct stat info;
        if (entry >= 0 && fstat(entry, &info) == 0 && S_ISDIR(info.st_mode))
            has_folders = true;
        else if (entry < 0 || !flush(entry))
            return false;
    }
    /* One call flushes a million images far sooner than a call for each. */
    return errno == 0 && (!has_folders || syncfs(temp->fresh) == 0 || errno == ENOSYS) &&
           unlinkat(temp->fresh, MD_INCOMPLETE_MARKER, 0) == 0 && flush(temp->fresh);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *where) {
    (void)info;
    (void)kind;
    /* The lock goes last, so that a removal which is cut short is taken up again. */
    if (where->level != 1 || strcmp(path + where->base, LOCK_NAME) != 0)
        remove(path);
    return 0;
}

static void remove_temp_dir(const char *path, int folder) {
    /* With the marker gone, the folder can no longer be sealed. That stops a pack on another
     * machine whose lock does not reach this one. */
    unlinkat(folder, "new/" MD_INCOMPLETE_MARKER, 0);
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    unlinkat(folder, LOCK_NAME, 0);
    rmdir(path);
}

void md_temp_dir_close(md_temp_dir *temp, bool removes) {
    if (!temp->path[0])
        return;
    /* NFS keeps a name for a deleted file while it is open. */
    md_close_if_open(&temp->lock);
    md_close_if_open(&temp->fresh);
    if (removes)
        remove_temp_dir(temp->path, temp->folder);
    md_close_if_open(&temp->folder);
    temp->path[0] = '\0';
}

static bool is_abandoned(int folder) {
    MD_SCOPED_DESCRIPTOR lock = openat(folder, LOCK_NAME, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0;
}

static void sweep_folder(const char *parent, const char *prefix) {
    MD_SCOPED_DIR *names = opendir(parent[0] ? parent : "/");
    size_t size = strlen(prefix);
    for (const char *name; names && (name = md_next_name(names));) {
        char path[PATH_MAX];
        if (strncmp(name, prefix, size) != 0 || strlen(name) != size + strlen(RANDOM_PART) ||
            snprintf(path, sizeof path, "%s/%s", parent, name) >= PATH_MAX)
            continue;
        MD_SCOPED_DESCRIPTOR folder = open(path, FOLDER_FLAGS);
        if (folder >= 0 && is_abandoned(folder))
            remove_temp_dir(path, folder);
    }
}

void md_temp_dir_sweep(const char *dest) {
    for (int is_inside = 0; is_inside <= 1; is_inside++) {
        char path[PATH_MAX];
        if (!name_temp_dir(path, dest, is_inside, ""))
            continue;
        char *slash = strrchr(path, '/');
        *slash = '\0';
        sweep_folder(path, slash + 1);
    }
}
