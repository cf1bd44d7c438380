#include "loader/copy.h"

#include "base/byte_writer.h"
#include "base/crc.h"
#include "base/numbers.h"
#include "base/random.h"
#include "format/index/lock.h"
#include "loader/read.h"
#include "storage/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOCAL_THREADS = 8,
    REMOTE_THREADS = 32,
    WRITE_BYTES = 1 << 20,
    CRC_BYTES = sizeof(uint32_t),
};

static bool is_number(const md_dataset_output *output) {
    return !md_field_has_data(output->decoder.field);
}

/* It begins from the row's index, so that no other row passes for it. */
static uint32_t row_crc(int64_t index, const uint8_t *bytes, size_t size) {
    return md_crc32((uint32_t)index, bytes, size);
}

static void put_row(md_byte_writer *out, const md_dataset *dataset, const md_value *row,
                    int64_t index) {
    size_t start = out->bytes.count;
    for (size_t i = 0; i < dataset->source_count; i++) {
        const md_dataset_output *output = &dataset->outputs[i];
        if (!md_output_has_column(output))
            continue;
        md_value value = row[output->column];
        md_put_varint(out, value.state);
        if (value.state == MD_VALUE_BAD) {
            md_put_text(out, value.reason);
        } else if (value.state == MD_VALUE_PRESENT && is_number(output)) {
            md_put_varint(out, (uint64_t)value.integer); /* or a float's bits */
        } else if (value.state != MD_VALUE_NULL) {
            md_put_varint(out, value.size);
            md_put_bytes(out, value.data, value.size);
        }
    }
    uint32_t crc =
        out->failed ? 0 : row_crc(index, out->bytes.items + start, out->bytes.count - start);
    md_put_bytes(out, &crc, sizeof crc);
}

static bool take_row(const md_buffer *stored, const md_dataset *dataset, md_value *row,
                     int64_t index) {
    size_t size = stored->size - CRC_BYTES;
    uint32_t crc = row_crc(index, stored->data, size);
    md_cursor cursor = md_cursor_over(stored->data, size);
    for (size_t i = 0; i < dataset->source_count; i++) {
        const md_dataset_output *output = &dataset->outputs[i];
        uint64_t state = md_output_has_column(output) ? md_cursor_varint(&cursor) : MD_VALUE_NULL;
        if (state == MD_VALUE_BAD) {
            row[output->column] = md_value_bad(md_cursor_text(&cursor));
        } else if (state == MD_VALUE_PRESENT || (state == MD_VALUE_NESTED && !is_number(output))) {
            uint64_t number = md_cursor_varint(&cursor);
            row[output->column] = is_number(output)
                                      ? md_value_integer((int64_t)number)
                                      : md_value_bytes(md_cursor_take(&cursor, number), number);
            row[output->column].state = (md_value_state)state;
        }
    }
    return !cursor.failed && memcmp(&crc, stored->data + size, sizeof crc) == 0;
}

static md_status fail_writing(const char *path, md_error *error) {
    return md_fail_system(error, errno, "%s: cannot write this copy of the data", path);
}

static md_status write_rows(int file, const char *path, const md_dataset *dataset, md_rows *rows,
                            int64_t first, md_error *error) {
    size_t table_size = ((size_t)rows->count + 1) * sizeof(uint64_t);
    MD_SCOPED_ARENA arena = {0};
    uint64_t *starts = md_arena_alloc(&arena, table_size), written = table_size;
    if (!starts)
        return md_fail_memory(error);
    MD_SCOPED md_byte_writer out = {0};
    starts[0] = written;
    bool is_good = lseek(file, (off_t)written, SEEK_SET) >= 0;
    for (int64_t row = 0; row < rows->count && is_good && !out.failed; row++) {
        put_row(&out, dataset, md_rows_at(rows, row, 0), first + row);
        starts[row + 1] = written + out.bytes.count;
        if (out.bytes.count >= WRITE_BYTES || row + 1 == rows->count) {
            is_good = md_write_all(file, out.bytes.items, out.bytes.count);
            written += out.bytes.count;
            out.bytes.count = 0;
        }
    }
    MD_TRY(md_byte_writer_status(&out, error));
    is_good = is_good && lseek(file, 0, SEEK_SET) == 0 && md_write_all(file, starts, table_size);
    return is_good ? MD_OK : fail_writing(path, error);
}

/* The checksums make up for the lack of an fsync. */
static md_status write_block(const md_view *view, size_t block, const char *path,
                             const char *scratch, md_error *error) {
    md_location start = md_view_locate_block(view, block);
    md_dataset *dataset = view->parts[start.part];
    md_rows *rows;
    md_storage_pause_cache(dataset->table->storage, true); /* it would be a second copy */
    md_status status = md_dataset_read(dataset, start.stored, start.source.rows, &rows, error);
    md_storage_pause_cache(dataset->table->storage, false);
    MD_TRY(status);
    int file = open(scratch, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
    status = file < 0 ? fail_writing(path, error)
                      : write_rows(file, path, dataset, rows, start.stored, error);
    if (file >= 0 && close(file) != 0 && status == MD_OK)
        status = fail_writing(path, error);
    if (status == MD_OK && rename(scratch, path) != 0)
        status = fail_writing(path, error);
    unlink(scratch);
    md_rows_release(rows);
    return status;
}

typedef struct block_paths {
    char file[PATH_MAX], lock[PATH_MAX], scratch[PATH_MAX];
} block_paths;

static void name_block(block_paths *paths, const char *folder, size_t block) {
    snprintf(paths->file, PATH_MAX, "%s/%zu", folder, block);
    snprintf(paths->lock, PATH_MAX, "%s/%zu.lock", folder, block);
    snprintf(paths->scratch, PATH_MAX, "%s/%zu.part-%d", folder, block, (int)gettid());
}

typedef struct copy_job {
    const md_view *view;
    const char *folder;
    const bool *skips;
    md_watch watch;
} copy_job;

/* 0 if it is not to be copied. */
static uint64_t wanted_bytes(const copy_job *job, size_t block) {
    md_location first = md_view_locate_block(job->view, block);
    bool is_wanted = !(job->skips && job->skips[first.part]) &&
                     first.source.access == MD_ACCESS_BLOCKS && md_view_members(job->view, block);
    return is_wanted ? MD_MAX(first.source.bytes, 1) : 0;
}

/* Each process takes the blocks in an order of its own, so that ranks share the work. */
static md_status copy_block(void *context, size_t turn, md_error *error) {
    copy_job *job = context;
    const md_view *view = job->view;
    size_t block =
        (size_t)md_permute((uint64_t)getpid(), (int64_t)view->spans.block_count, (int64_t)turn);
    uint64_t bytes = wanted_bytes(job, block);
    if (!bytes)
        return MD_OK;
    block_paths paths;
    name_block(&paths, job->folder, block);
    md_index_lock lock = {0};
    if (access(paths.file, F_OK) != 0)
        MD_TRY(md_index_lock_acquire(&lock, paths.lock, &job->watch, error));
    md_watch_expect(&job->watch, "copying the data for random access", 0);
    md_status status = access(paths.file, F_OK) == 0
                           ? MD_OK
                           : write_block(view, block, paths.file, paths.scratch, error);
    md_index_lock_release(&lock);
    MD_TRY(status);
    return md_watch_advance(&job->watch, bytes, error);
}

md_status md_copy_make(const md_view *view, const md_copy_options *options, md_error *error) {
    copy_job job = {view, options->folder, options->skips,
                    .watch = {.progress = options->progress, .context = options->context}};
    for (size_t part = 0; part < view->part_count; part++)
        MD_TRY(md_table_confirm(view->parts[part]->table, error));
    for (size_t block = 0; block < view->spans.block_count; block++)
        job.watch.total += wanted_bytes(&job, block);
    uint64_t fitting = options->memory_budget / (view->info.largest_block + 2 * WRITE_BYTES);
    size_t threads = MD_CLAMP(fitting, 1, view->info.is_remote ? REMOTE_THREADS : LOCAL_THREADS);
    return md_parallel_run(copy_block, &job, view->spans.block_count, threads, &job.watch, error);
}

/* MD_ERROR_FORMAT, with no message, stands for a file that is missing or damaged. */
static md_status read_row(const char *path, const md_dataset *dataset, md_location location,
                          md_rows *rows, md_error *error) {
    int file = md_descriptor_open(path);
    if (file < 0)
        return MD_ERROR_FORMAT;
    uint64_t ends[2];
    struct stat info;
    md_buffer *stored = NULL;
    md_status status = MD_ERROR_FORMAT;
    if (pread(file, ends, sizeof ends, location.row * (off_t)sizeof *ends) == sizeof ends &&
        fstat(file, &info) == 0 && ends[1] <= (uint64_t)info.st_size && ends[0] < ends[1] &&
        ends[1] - ends[0] > CRC_BYTES) {
        stored = md_buffer_new(ends[1] - ends[0]);
        if (!stored)
            status = md_fail_memory(error);
        else if (pread(file, stored->data, stored->size, (off_t)ends[0]) == (ssize_t)stored->size &&
                 take_row(stored, dataset, rows->values, location.stored))
            status = md_arena_hold(&rows->arena, stored, error);
    }
    if (status != MD_OK)
        memset(rows->values, 0, rows->width * sizeof *rows->values);
    md_buffer_release(stored);
    close(file);
    return status;
}

/* One block at a time, since no budget counts its memory. */
static md_status repair(const md_view *view, const char *folder, md_location location,
                        md_rows *rows, md_error *error) {
    const md_dataset *dataset = view->parts[location.part];
    block_paths paths;
    snprintf(paths.file, PATH_MAX, "%s", folder);
    md_make_folders(paths.file);
    chmod(folder, S_IRWXU);
    name_block(&paths, folder, location.block);
    snprintf(paths.lock, PATH_MAX, "%s/repair.lock", folder);
    md_index_lock lock;
    MD_TRY(md_index_lock_acquire(&lock, paths.lock, NULL, error));
    md_status status = read_row(paths.file, dataset, location, rows, error);
    if (status == MD_ERROR_FORMAT) {
        status = write_block(view, location.block, paths.file, paths.scratch, error);
        if (status == MD_OK &&
            (status = read_row(paths.file, dataset, location, rows, error)) == MD_ERROR_FORMAT)
            status = md_fail(error, MD_ERROR_STORAGE,
                             "%s: this copy of the data cannot be read back; check that disk",
                             paths.file);
    }
    md_index_lock_release(&lock);
    return status;
}

md_status md_copy_read(const md_view *view, const char *folder, md_location location,
                       md_rows **rows, md_error *error) {
    const md_dataset *dataset = view->parts[location.part];
    md_rows *read = md_rows_new(1, dataset->width);
    if (!read)
        return md_fail_memory(error);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%zu", folder, location.block);
    md_status status = read_row(path, dataset, location, read, error);
    if (status == MD_ERROR_FORMAT)
        status = repair(view, folder, location, read, error);
    if (status != MD_OK) {
        md_rows_release(read);
        return status;
    }
    md_storage_traffic()->cache_hits++;
    *rows = read;
    return MD_OK;
}
