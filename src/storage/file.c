/* Local and mounted files. */
#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/thread.h"
#include "storage/backend.h"
#include "storage/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct local_file {
    md_descriptor descriptor;
    md_entry entry;
} local_file;

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * MD_SECOND) + time.tv_nsec;
}

static md_entry describe(const struct stat *info) {
    /* The device number is left out: it differs between the machines that mount one server. */
    uint64_t contents[] = {info->st_ino, (uint64_t)info->st_size,
                           (uint64_t)nanoseconds(info->st_mtim)};
    uint64_t attributes[] = {info->st_mode, info->st_uid, info->st_gid, info->st_nlink};
    /* Copying tools set the time of modification back, but none can set this one. */
    md_entry entry = {
        .kind = S_ISREG(info->st_mode)   ? MD_ENTRY_FILE
                : S_ISDIR(info->st_mode) ? MD_ENTRY_FOLDER
                                         : MD_ENTRY_OTHER,
        .size = (uint64_t)info->st_size,
        .modified = nanoseconds(info->st_ctim),
        .inode = md_key_derive(info->st_dev, info->st_ino) | 1,
    };
    for (size_t i = 0; i < MD_COUNT_OF(contents); i++)
        entry.contents = md_key_derive(entry.contents, contents[i]);
    for (size_t i = 0; i < MD_COUNT_OF(attributes); i++)
        entry.attributes = md_key_derive(entry.attributes, attributes[i]);
    entry.version = md_key_derive(entry.contents, (uint64_t)entry.modified) | 1;
    return entry;
}

md_status md_entry_check(md_entry *known, const md_entry *now, const char *path, md_error *error) {
    md_lock(known);
    bool is_same = now->contents == known->contents &&
                   (now->version == known->version || now->attributes != known->attributes);
    /* Another thread may have looked later, and got here first. */
    if (is_same && now->modified >= known->modified)
        *known = *now;
    md_unlock(known);
    return is_same ? MD_OK : md_fail_changed(path, error);
}

static md_status file_stat(md_storage *storage, const md_backend *backend, const char *path,
                           md_entry *entry, md_error *error) {
    (void)storage, (void)backend;
    struct stat info;
    if (stat(path, &info) != 0)
        return md_fail_system(error, errno, "%s: cannot open", path);
    *entry = describe(&info);
    return MD_OK;
}

static bool is_dot_or_dots(const char *name) {
    return name[0] == '.' && (name[1] == '\0' || (name[1] == '.' && name[2] == '\0'));
}

static md_status visit_entries(DIR *folder, const char *path, md_entry_fn *visit, void *context,
                               md_error *error) {
    for (;;) {
        errno = 0;
        const struct dirent *found = readdir(folder);
        if (!found)
            return errno ? md_fail_system(error, errno, "%s: cannot list", path) : MD_OK;
        if (is_dot_or_dots(found->d_name))
            continue;
        struct stat info;
        md_entry entry = {.kind = MD_ENTRY_BROKEN_LINK};
        if (fstatat(dirfd(folder), found->d_name, &info, 0) == 0)
            entry = describe(&info);
        else if (errno != ENOENT && errno != ELOOP && errno != ENOTDIR)
            return md_fail_system(error, errno, "%s/%s: cannot look at", path, found->d_name);
        MD_TRY(visit(context, found->d_name, &entry, error));
    }
}

static md_status file_list(md_storage *storage, const char *path, const char *start,
                           md_entry_fn *visit, void *context, md_error *error) {
    (void)storage, (void)start;
    DIR *folder = opendir(path);
    if (!folder)
        return md_fail_system(error, errno, "%s: cannot list", path);
    md_status status = visit_entries(folder, path, visit, context, error);
    closedir(folder);
    return status;
}

static md_status describe_open_file(int number, const char *path, md_entry *entry,
                                    md_error *error) {
    struct stat info;
    if (fstat(number, &info) != 0)
        return md_fail_system(error, errno, "%s: cannot read", path);
    *entry = describe(&info);
    if (entry->kind != MD_ENTRY_FILE)
        return md_fail(error, MD_ERROR_STORAGE, "%s: not a regular file", path);
    return MD_OK;
}

static md_status read_exactly(int number, const char *path, uint64_t offset, size_t size,
                              uint8_t *destination, md_error *error) {
    md_traffic *traffic = md_storage_traffic();
    traffic->requests++;
    traffic->bytes += size;
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(number, destination + done, size - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0)
            return md_fail_changed(path, error);
        else if (errno != EINTR)
            return md_fail_system(error, errno, "%s: cannot read byte %" PRIu64, path,
                                  offset + done);
    }
    return MD_OK;
}

static md_status read_open_file(int number, const char *path, md_stamp *stamp, md_buffer **contents,
                                md_error *error) {
    md_entry entry;
    MD_TRY(describe_open_file(number, path, &entry, error));
    if (stamp) {
        md_stamp before = *stamp;
        snprintf(stamp->text, sizeof stamp->text, "%" PRIx64, entry.version);
        *contents = NULL;
        if (strcmp(before.text, stamp->text) == 0)
            return MD_OK;
    }
    if (entry.size > md_limit_get(MD_LIMIT_VALUE_BYTES))
        return md_fail(error, MD_ERROR_SAMPLE,
                       "%s: its %" PRIu64 " bytes are over the value_bytes limit of %" PRIu64, path,
                       entry.size, md_limit_get(MD_LIMIT_VALUE_BYTES));
    md_buffer *buffer = md_buffer_new(entry.size);
    if (!buffer)
        return md_fail_memory(error);
    md_status status = read_exactly(number, path, 0, entry.size, buffer->data, error);
    if (status == MD_OK)
        *contents = buffer;
    else
        md_buffer_release(buffer);
    return status;
}

static md_status file_read_whole(md_storage *storage, const md_backend *backend, const char *path,
                                 md_stamp *stamp, md_buffer **contents, md_error *error) {
    (void)storage, (void)backend;
    int number = md_descriptor_open(path);
    if (number < 0)
        return md_fail_system(error, errno, "%s: cannot open", path);
    md_status status = read_open_file(number, path, stamp, contents, error);
    close(number);
    return status;
}

static md_status file_open(md_object *object, md_error *error) {
    local_file *file = object->state = calloc(1, sizeof *file);
    if (!file)
        return md_fail_memory(error);
    MD_TRY(md_descriptor_acquire(&file->descriptor, object->url, error));
    md_status status =
        describe_open_file(file->descriptor.number, object->url, &file->entry, error);
    md_descriptor_release(&file->descriptor);
    object->size = file->entry.size;
    object->version = file->entry.version;
    return status;
}

static md_status file_read(md_object *object, uint64_t offset, size_t size, void *destination,
                           md_error *error) {
    local_file *file = object->state;
    md_descriptor *descriptor = &file->descriptor;
    MD_TRY(md_descriptor_acquire(descriptor, object->url, error));
    md_status status =
        read_exactly(descriptor->number, object->url, offset, size, destination, error);
    /* Looking after the read catches a write that overlapped it. */
    md_entry entry;
    if (status == MD_OK)
        status = describe_open_file(descriptor->number, object->url, &entry, error);
    if (status == MD_OK)
        status = md_entry_check(&file->entry, &entry, object->url, error);
    md_descriptor_release(descriptor);
    return status;
}

static void file_close(md_object *object) {
    if (object->state)
        md_descriptor_close(&((local_file *)object->state)->descriptor);
    free(object->state);
}

const md_backend md_file_backend = {
    .stat = file_stat,
    .list = file_list,
    .read_whole = file_read_whole,
    .open = file_open,
    .read = file_read,
    .close = file_close,
};
