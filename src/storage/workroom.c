#include "storage/workroom.h"

#include <dirent.h>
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

bool md_each_name(int folder, bool (*visit)(void *context, const char *name), void *context) {
    int own = openat(folder, ".", FOLDER_FLAGS);
    DIR *names = own >= 0 ? fdopendir(own) : NULL;
    bool is_good = names;
    while (is_good) {
        errno = 0;
        const struct dirent *found = readdir(names);
        if (!found) {
            is_good = errno == 0;
            break;
        }
        if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0)
            is_good = visit(context, found->d_name);
    }
    int code = errno;
    if (names)
        closedir(names);
    else if (own >= 0)
        close(own);
    errno = code;
    return is_good;
}

/* "DEST/.packing-" or "PARENT/.NAME.packing-", and then `ending`. */
static bool name_room(char path[PATH_MAX], const char *dest, bool is_inside, const char *ending) {
    const char *name = strrchr(dest, '/') + 1;
    int size = is_inside ? snprintf(path, PATH_MAX, "%s/" MD_WORK_PREFIX "%s", dest, ending)
                         : snprintf(path, PATH_MAX, "%.*s.%.200s" MD_WORK_PREFIX "%s",
                                    (int)(name - dest), dest, name, ending);
    errno = ENAMETOOLONG;
    return size < PATH_MAX;
}

static bool furnish(md_workroom *room) {
    const int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
    room->lock = openat(room->folder, LOCK_NAME, flags, 0600);
    /* Where there are no locks, no other pack gets this one either, and nothing is ever swept. */
    if (room->lock < 0 || (flock(room->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        mkdirat(room->folder, "new", 0777) != 0)
        return false;
    room->fresh = openat(room->folder, "new", FOLDER_FLAGS);
    int marker = room->fresh >= 0 ? openat(room->fresh, MD_INCOMPLETE_MARKER, flags, 0666) : -1;
    return marker >= 0 && close(marker) == 0;
}

bool md_workroom_make(md_workroom *room, const char *dest, bool is_inside) {
    *room = (md_workroom){.folder = -1, .fresh = -1, .lock = -1};
    if (!name_room(room->path, dest, is_inside, RANDOM_PART) || !mkdtemp(room->path)) {
        room->path[0] = '\0';
        return false;
    }
    room->folder = open(room->path, FOLDER_FLAGS);
    return room->folder >= 0 && furnish(room);
}

bool md_workroom_move_out(md_workroom *room, const char *dest) {
    char path[PATH_MAX];
    const char *ending = room->path + strlen(room->path) - strlen(RANDOM_PART);
    if (!name_room(path, dest, false, ending) || rename(room->path, path) != 0)
        return false;
    memcpy(room->path, path, sizeof path);
    return true;
}

typedef struct flushing {
    int folder;
    bool has_folders;
} flushing;

/* Some file systems have no way to flush. */
static bool flush(int descriptor) {
    return fsync(descriptor) == 0 || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
}

static bool flush_entry(void *context, const char *name) {
    flushing *files = context;
    int descriptor = openat(files->folder, name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct stat info;
    bool is_folder = fstat(descriptor, &info) == 0 && S_ISDIR(info.st_mode);
    bool is_flushed = is_folder || flush(descriptor);
    int code = errno;
    close(descriptor);
    errno = code;
    files->has_folders |= is_folder;
    return is_flushed;
}

bool md_workroom_seal(const md_workroom *room) {
    flushing files = {.folder = room->fresh};
    /* One call flushes a million images far sooner than a call for each. */
    return md_each_name(room->fresh, flush_entry, &files) &&
           (!files.has_folders || syncfs(room->fresh) == 0 || errno == ENOSYS) &&
           unlinkat(room->fresh, MD_INCOMPLETE_MARKER, 0) == 0 && flush(room->fresh);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info;
    (void)kind;
    /* The lock goes last, so that a removal which is cut short is taken up again. */
    if (place->level != 1 || strcmp(path + place->base, LOCK_NAME) != 0)
        remove(path);
    return 0;
}

static void remove_room(const char *path, int folder) {
    /* With the marker gone, the room can no longer be sealed. That stops a pack on another machine
     * whose lock does not reach this one. */
    unlinkat(folder, "new/" MD_INCOMPLETE_MARKER, 0);
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    unlinkat(folder, LOCK_NAME, 0);
    rmdir(path);
}

void md_workroom_close(md_workroom *room, bool removes) {
    if (!room->path[0])
        return;
    /* NFS keeps a name for a deleted file while it is open. */
    if (room->lock >= 0)
        close(room->lock);
    if (room->fresh >= 0)
        close(room->fresh);
    if (removes)
        remove_room(room->path, room->folder);
    if (room->folder >= 0)
        close(room->folder);
    room->path[0] = '\0';
}

typedef struct sweeping {
    const char *folder, *prefix;
} sweeping;

static bool sweep_entry(void *context, const char *name) {
    const sweeping *place = context;
    size_t size = strlen(place->prefix);
    char path[PATH_MAX];
    if (strncmp(name, place->prefix, size) != 0 || strlen(name) != size + strlen(RANDOM_PART) ||
        snprintf(path, sizeof path, "%s/%s", place->folder, name) >= PATH_MAX)
        return true;
    int folder = open(path, FOLDER_FLAGS);
    if (folder < 0)
        return true;
    int lock = openat(folder, LOCK_NAME, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    bool is_dead = lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0;
    if (lock >= 0)
        close(lock);
    if (is_dead)
        remove_room(path, folder);
    close(folder);
    return true;
}

void md_workroom_sweep(const char *dest) {
    for (int is_inside = 0; is_inside <= 1; is_inside++) {
        char path[PATH_MAX];
        if (!name_room(path, dest, is_inside, ""))
            continue;
        char *slash = strrchr(path, '/');
        *slash = '\0';
        int folder = open(path[0] ? path : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0)
            continue;
        md_each_name(folder, sweep_entry, &(sweeping){.folder = path, .prefix = slash + 1});
        close(folder);
    }
}
