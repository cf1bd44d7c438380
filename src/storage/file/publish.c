/* Publishing on a file system. The files are written in a temporary folder. Then one rename makes
 * that the dataset, or exchanges it with the earlier one. Where neither can be done, as in a mount
 * point, the files are moved one by one while the folder is marked as incomplete. */
#include "storage/descriptors.h"
#include "storage/file/temp_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct publishing {
    md_publication base;
    const md_names *replaced;
    char dest[PATH_MAX]; /* absolute, with no links */
    char fresh_path[PATH_MAX + sizeof "/new"];
    bool existed, may_exchange;
    bool holds_earlier; /* the temporary folder has files that could not be put back */
    ino_t manifest;     /* the earlier one, or 0 */
    int folder;         /* `dest`, during the commit */
    md_temp_dir temp;
    md_arena arena;
} publishing;

/* Makes `dest` independent of the working directory, and of a link at its end. */
static bool resolve(publishing *work) {
    const char *url = work->base.url;
    work->existed = realpath(url, work->dest);
    if (work->existed || errno != ENOENT)
        return work->existed;
    char *parent = md_arena_printf(&work->arena, "%s%s", url[0] == '/' ? "/." : "./", url);
    if (!parent)
        return false;
    char *slash = strrchr(parent, '/');
    *slash = '\0';
    if (!md_make_folders(parent) || !realpath(parent, work->dest))
        return false;
    size_t used = strlen(work->dest);
    errno = ENAMETOOLONG;
    return (size_t)snprintf(work->dest + used, PATH_MAX - used, "/%s", slash + 1) < PATH_MAX - used;
}

static ino_t inode_in_dest(publishing *work, const char *name) {
    char path[PATH_MAX + NAME_MAX];
    struct stat info;
    snprintf(path, sizeof path, "%s/%s", work->dest, name);
    return lstat(path, &info) == 0 ? info.st_ino | (ino_t)1 << 63 : 0;
}

static bool is_working_directory(const char *path) {
    char here[PATH_MAX];
    return getcwd(here, sizeof here) && strcmp(here, path) == 0;
}

static void file_close(md_publication *base) {
    publishing *work = (publishing *)base;
    md_temp_dir_close(&work->temp, !work->holds_earlier);
    md_arena_free(&work->arena);
    free(work);
}

static bool claim(publishing *work) {
    if (!resolve(work))
        return false;
    work->manifest = inode_in_dest(work, MD_MANIFEST_NAME);
    /* After a kill in mid-move, a temporary folder holds the only copy of the earlier dataset. */
    if (!inode_in_dest(work, MD_INCOMPLETE_MARKER))
        md_temp_dir_sweep(work->dest);
    if (!md_temp_dir_make(&work->temp, work->dest, work->existed))
        return false;
    work->may_exchange = work->manifest && !is_working_directory(work->dest) &&
                         md_temp_dir_move_out(&work->temp, work->dest);
    snprintf(work->fresh_path, sizeof work->fresh_path, "%s/new", work->temp.path);
    return true;
}

static md_status file_begin(md_backend *backend, const char *url, const md_names *replaced,
                            md_publication **publication, md_error *error) {
    publishing *work = calloc(1, sizeof *work);
    if (!work)
        return md_fail_memory(error);
    work->replaced = replaced;
    work->base = (md_publication){.publisher = backend->kind->publisher,
                                  .url = md_arena_text(&work->arena, url, strlen(url)),
                                  .tag = "",
                                  .folder = work->fresh_path};
    if (!work->base.url || !claim(work)) {
        int code = errno;
        file_close(&work->base);
        return md_fail_system(error, code, "%s: cannot write there", url);
    }
    *publication = &work->base;
    return MD_OK;
}

/* The user's own files, such as a README, must be in both folders when they change places. */
static bool link_kept_files(const publishing *work) {
    MD_SCOPED_DIR *names = md_open_folder(work->folder, ".");
    for (const char *name; names && (name = md_next_name(names));) {
        if (md_names_find(work->replaced, name, strlen(name)) < 0 &&
            strcmp(name, MD_INCOMPLETE_MARKER) != 0 &&
            linkat(work->folder, name, work->temp.fresh, name, 0) != 0)
            return false;
    }
    return errno == 0;
}

static void unlink_kept_files(const publishing *work) {
    MD_SCOPED_DIR *names = md_open_folder(work->folder, ".");
    struct stat theirs, ours;
    for (const char *name; names && (name = md_next_name(names));) {
        if (fstatat(work->folder, name, &theirs, AT_SYMLINK_NOFOLLOW) == 0 &&
            fstatat(work->temp.fresh, name, &ours, AT_SYMLINK_NOFOLLOW) == 0 &&
            theirs.st_ino == ours.st_ino)
            unlinkat(work->temp.fresh, name, 0);
    }
}

static bool exchange(publishing *work) {
    struct stat info;
    if (fstat(work->folder, &info) == 0 && fchown(work->temp.fresh, (uid_t)-1, info.st_gid) == 0 &&
        fchmod(work->temp.fresh, info.st_mode & ALLPERMS) == 0 && link_kept_files(work) &&
        renameat2(AT_FDCWD, work->fresh_path, AT_FDCWD, work->dest, RENAME_EXCHANGE) == 0)
        return true;
    unlink_kept_files(work);
    return false;
}

static bool list_names(int folder, md_names *found) {
    MD_SCOPED_DIR *names = md_open_folder(folder, ".");
    md_error ignored;
    for (const char *name; names && (name = md_next_name(names));) {
        if (md_names_add(found, name, strlen(name), NULL, &ignored) != MD_OK)
            return false;
    }
    return errno == 0;
}

typedef struct move {
    int from, to;
    const char *name;
} move;

typedef MD_VECTOR(move) move_list;

/* A name that is missing is passed over, and one that is taken is never replaced. */
static bool move_entry(move_list *done, move step) {
    struct stat info;
    md_error ignored;
    if (fstatat(step.from, step.name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT;
    if (fstatat(step.to, step.name, &info, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = EEXIST;
        return false;
    }
    return md_vector_reserve(done, 1, &ignored) == MD_OK &&
           renameat(step.from, step.name, step.to, step.name) == 0 &&
           md_vector_push(done, step, &ignored) == MD_OK;
}

static bool move_all_but_manifest(move_list *done, const md_names *names, int from, int to) {
    for (size_t i = 0; i < names->texts.count; i++) {
        const char *name = names->texts.items[i];
        if (strcmp(name, MD_MANIFEST_NAME) != 0 && !move_entry(done, (move){from, to, name}))
            return false;
    }
    return true;
}

/* At each step the manifest in `dest` lists all that a pack put there, so that after a kill the
 * next pack can replace it. After a failure, the moves are undone. */
static bool trade_entries(publishing *work, const md_names *fresh, int old) {
    MD_SCOPED move_list done = {0};
    bool is_done = move_all_but_manifest(&done, work->replaced, work->folder, old) &&
                   move_entry(&done, (move){work->folder, old, MD_MANIFEST_NAME}) &&
                   move_entry(&done, (move){work->temp.fresh, work->folder, MD_MANIFEST_NAME}) &&
                   move_all_but_manifest(&done, fresh, work->temp.fresh, work->folder);
    int code = errno;
    while (!is_done && done.count > 0) {
        move step = done.items[--done.count];
        work->holds_earlier |= renameat(step.to, step.name, step.from, step.name) != 0;
    }
    errno = code;
    return is_done;
}

/* 1 if it was made, 0 if a killed pack had left one, or -1. */
static int mark_incomplete(const publishing *work) {
    int marker =
        openat(work->folder, MD_INCOMPLETE_MARKER, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (marker < 0)
        return errno == EEXIST ? 0 : -1;
    dprintf(marker,
            "A pack was moving its files here from %s/new,\nand any earlier ones to %s/old.\n",
            work->temp.path, work->temp.path);
    close(marker);
    return 1;
}

static bool move_in(publishing *work) {
    MD_SCOPED_NAMES fresh = {0};
    MD_SCOPED_DESCRIPTOR old =
        mkdirat(work->temp.folder, "old", 0777) == 0
            ? openat(work->temp.folder, "old", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
            : -1;
    int marked = old >= 0 && list_names(work->temp.fresh, &fresh) ? mark_incomplete(work) : -1;
    bool is_done = marked >= 0 && trade_entries(work, &fresh, old);
    if (is_done) {
        is_done = unlinkat(work->folder, MD_INCOMPLETE_MARKER, 0) == 0;
        work->holds_earlier = !is_done;
    }
    int code = errno;
    if (!is_done && marked > 0 && !work->holds_earlier)
        unlinkat(work->folder, MD_INCOMPLETE_MARKER, 0);
    errno = code;
    return is_done;
}

static bool replace(publishing *work) {
    MD_SCOPED_DESCRIPTOR folder = open(work->dest, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    work->folder = folder;
    return folder >= 0 && ((work->may_exchange && exchange(work)) || move_in(work));
}

static md_status file_commit(md_publication *base, md_error *error) {
    publishing *work = (publishing *)base;
    if (!md_temp_dir_seal(&work->temp))
        return md_fail_system(error, errno, "%s: cannot write", base->url);
    if (inode_in_dest(work, MD_MANIFEST_NAME) != work->manifest)
        return md_fail_system(error, EEXIST, "%s: another pack wrote there meanwhile", base->url);
    if (work->existed ? !replace(work) : rename(work->fresh_path, work->dest) != 0)
        return md_fail_system(error, errno, "%s: cannot put the dataset there", base->url);
    md_temp_dir_sweep(work->dest);
    return MD_OK;
}

const md_publisher md_file_publisher = {
    .begin = file_begin,
    .create = md_file_create,
    .commit = file_commit,
    .close = file_close,
};
