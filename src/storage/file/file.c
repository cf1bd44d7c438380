/* Local and mounted files. */
#include "base/numbers.h"
#include "base/random.h"
#include "storage/descriptors.h"
#include "storage/publish.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

typedef struct local_file {
    md_object base;
    md_descriptor descriptor;
    md_entry entry;
} local_file;

static md_entry describe(const struct stat *info) {
    /* The device number is left out: it differs between the machines that mount one server. */
    uint64_t contents[] = {info->st_ino, (uint64_t)info->st_size,
                           (uint64_t)md_nanoseconds(info->st_mtim)};
    uint64_t attributes[] = {info->st_mode, info->st_uid, info->st_gid, info->st_nlink};
    /* Copying tools set the time of modification back, but none can set this one. */
    md_entry entry = {
        .kind = S_ISREG(info->st_mode)   ? MD_ENTRY_FILE
                : S_ISDIR(info->st_mode) ? MD_ENTRY_FOLDER
                                         : MD_ENTRY_OTHER,
        .size = (uint64_t)info->st_size,
        .modified = md_nanoseconds(info->st_ctim),
        .inode = md_key_derive(info->st_dev, info->st_ino) | 1,
    };
    for (size_t i = 0; i < MD_COUNT_OF(contents); i++)
        entry.contents = md_key_derive(entry.contents, contents[i]);
    for (size_t i = 0; i < MD_COUNT_OF(attributes); i++)
        entry.attributes = md_key_derive(entry.attributes, attributes[i]);
    entry.version = md_key_derive(entry.contents, (uint64_t)entry.modified) | 1;
    return entry;
}

static uint64_t file_identify(md_backend *backend, const char *path) {
    (void)backend;
    return md_key_hash(0, path, strlen(path));
}

static md_status file_stat(md_backend *backend, const char *path, md_entry *entry,
                           md_error *error) {
    (void)backend;
    struct stat info;
    if (stat(path, &info) != 0)
        return md_fail_system(error, errno, "%s: cannot open", path);
    *entry = describe(&info);
    return MD_OK;
}

static md_status file_list(md_backend *backend, const char *path, const char *start,
                           md_entry_fn *visit, void *context, md_error *error) {
    (void)backend, (void)start;
    MD_SCOPED_DIR *folder = opendir(path);
    for (const char *name; folder && (name = md_next_name(folder));) {
        struct stat info;
        md_entry entry = {.kind = MD_ENTRY_BROKEN_LINK};
        if (fstatat(dirfd(folder), name, &info, 0) == 0)
            entry = describe(&info);
        else if (errno != ENOENT && errno != ELOOP && errno != ENOTDIR)
            return md_fail_system(error, errno, "%s/%s: cannot look at", path, name);
        MD_TRY(visit(context, name, &entry, error));
    }
    return errno ? md_fail_system(error, errno, "%s: cannot list", path) : MD_OK;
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
    size_t done = md_read_all(number, destination, size, offset);
    if (done == size)
        return MD_OK;
    return errno
               ? md_fail_system(error, errno, "%s: cannot read byte %" PRIu64, path, offset + done)
               : md_fail_changed(path, error);
}

static md_status file_read_whole(md_backend *backend, const char *path, md_validator *validator,
                                 md_buffer **contents, md_error *error) {
    (void)backend;
    MD_SCOPED_DESCRIPTOR number = md_descriptor_open(path);
    if (number < 0)
        return md_fail_system(error, errno, "%s: cannot open", path);
    md_entry entry;
    MD_TRY(describe_open_file(number, path, &entry, error));
    if (validator) {
        md_validator before = *validator;
        snprintf(validator->text, sizeof validator->text, "%" PRIx64, entry.version);
        *contents = NULL;
        if (strcmp(before.text, validator->text) == 0)
            return MD_OK;
    }
    if (entry.size > md_limit_get(MD_LIMIT_VALUE_BYTES))
        return md_fail(error, MD_ERROR_SAMPLE,
                       "%s: its %" PRIu64 " bytes are over the value_bytes limit of %" PRIu64, path,
                       entry.size, md_limit_get(MD_LIMIT_VALUE_BYTES));
    MD_SCOPED_BUFFER *buffer = md_buffer_new(entry.size);
    if (!buffer)
        return md_fail_memory(error);
    MD_TRY(read_exactly(number, path, 0, entry.size, buffer->data, error));
    *contents = md_buffer_retain(buffer);
    return MD_OK;
}

static md_status file_open(md_object *object, md_error *error) {
    local_file *file = (local_file *)object;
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
    local_file *file = (local_file *)object;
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
    md_descriptor_close(&((local_file *)object)->descriptor);
}

extern const md_publisher md_file_publisher;

const md_backend_kind md_file_backend = {
    .size = sizeof(md_backend),
    .object_size = sizeof(local_file),
    .publisher = &md_file_publisher,
    .identify = file_identify,
    .stat = file_stat,
    .list = file_list,
    .read_whole = file_read_whole,
    .open = file_open,
    .read = file_read,
    .close = file_close,
};
