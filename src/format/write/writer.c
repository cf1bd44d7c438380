/* md_writer: checks samples, cuts them into shards, and publishes what the format made. */
#include "base/numbers.h"
#include "format/registry.h"
#include "format/write/destination.h"
#include "format/write/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DEFAULT_SHARD_BYTES = 512 << 20,
    LONGEST_KEY = 1024, /* escaped, it still fits in a path */
};

struct md_writer {
    md_writer_options options;
    const md_writer_format *format;
    pid_t process;
    bool has_ended; /* it failed, or is finished */
    md_storage *storage;
    md_names replaced;
    md_publication *publication;
    md_manifest manifest;
    md_store blank;  /* what each store begins as; it has fields once they are declared */
    md_store *store; /* the open one */
    char shard_name[128];
    int64_t rows;
    md_value *values;
    md_arena arena;
};

static md_status open_store(md_writer *writer, md_error *error) {
    md_store *store = writer->store = calloc(1, writer->format->size);
    if (!store)
        return md_fail_memory(error);
    *store = writer->blank;
    if (writer->format->extension) {
        snprintf(writer->shard_name, sizeof writer->shard_name, "part-%05zu%s%s",
                 writer->manifest.files.count, writer->publication->tag, writer->format->extension);
        MD_TRY(md_store_create(store, writer->shard_name, &store->sink, error));
    }
    return writer->format->open(store, error);
}

static md_status finish_store(md_writer *writer, md_error *error) {
    md_store *store = writer->store;
    MD_TRY(writer->format->finish(store, error));
    return store->sink ? md_store_keep(store, writer->shard_name, &store->sink, error) : MD_OK;
}

static void close_store(md_writer *writer) {
    if (!writer->store)
        return;
    writer->format->close(writer->store);
    md_sink_close(writer->store->sink);
    free(writer->store);
    writer->store = NULL;
}

md_status md_writer_open(const char *dest, const md_writer_options *options, md_writer **writer,
                         md_error *error) {
    static const md_writer_options defaults;
    const md_format_entry *entry;
    options = options ? options : &defaults;
    MD_TRY(md_format_to_write(options->format, &entry, error));
    if (entry->writer == &md_lmdb_writer && !options->lmdb_put)
        return md_fail(error, MD_ERROR_ARGUMENT, "writing an LMDB needs the option lmdb_put");
    md_writer *made = calloc(1, sizeof *made);
    if (!made)
        return md_fail_memory(error);
    *made = (md_writer){.options = *options, .format = entry->writer, .process = getpid()};
    made->manifest.format = entry->reader->name;
    made->options.shard_size = options->shard_size ? options->shard_size : DEFAULT_SHARD_BYTES;
    md_status status = md_storage_new(options->storage, &made->storage, error);
    if (status == MD_OK)
        status = md_destination_claim(made->storage, dest, options->overwrite, &made->replaced,
                                      &made->publication, error);
    if (status == MD_OK)
        *writer = made;
    else
        md_writer_free(made);
    return status;
}

static md_status check_usable(const md_writer *writer, md_error *error) {
    if (writer->process != getpid())
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: its writer belongs to the parent process",
                       writer->publication->url);
    if (writer->has_ended)
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: its writer has failed or is finished",
                       writer->publication->url);
    return MD_OK;
}

static md_status end_on_failure(md_writer *writer, md_status status) {
    writer->has_ended |= status != MD_OK;
    return status;
}

md_status md_writer_declare(md_writer *writer, const md_field *fields, size_t count,
                            md_error *error) {
    MD_TRY(check_usable(writer, error));
    if (writer->values)
        return md_fail(error, MD_ERROR_ARGUMENT, "a writer's fields are declared once");
    MD_TRY(md_fields_normalise(fields, count, &writer->arena, &fields, error));
    writer->values = md_arena_zeroed(&writer->arena, count, sizeof *writer->values);
    if (!writer->values)
        return md_fail_memory(error);
    writer->blank = (md_store){.fields = fields,
                               .field_count = count,
                               .publication = writer->publication,
                               .manifest = &writer->manifest,
                               .options = &writer->options};
    return end_on_failure(writer, open_store(writer, error));
}

static md_status convert_sample(md_writer *writer, md_value key, const md_array *const *arrays,
                                md_arena *arena, md_error *error) {
    const md_store *store = writer->store;
    if (key.state != MD_VALUE_PRESENT || key.size > LONGEST_KEY)
        return md_fail(error, MD_ERROR_ARGUMENT, "its key is longer than %d bytes", LONGEST_KEY);
    for (size_t i = 0; i < store->field_count; i++)
        MD_TRY(md_value_from_array(&store->fields[i], arrays[i], arena, &writer->values[i], error));
    return writer->format->check ? writer->format->check(store, writer->values, error) : MD_OK;
}

/* Whether the sample in `values` belongs in the next shard. */
static bool is_full(const md_writer *writer) {
    const md_store *store = writer->store;
    if (!store->sink || !store->rows)
        return false;
    uint64_t size = store->sink->size + store->pending_bytes;
    for (size_t i = 0; i < store->field_count; i++)
        size += md_field_has_data(&store->fields[i]) ? writer->values[i].size : sizeof(int64_t);
    return size > writer->options.shard_size;
}

static md_status store_sample(md_writer *writer, md_value key, md_error *error) {
    if (is_full(writer)) {
        MD_TRY(finish_store(writer, error));
        close_store(writer);
        MD_TRY(open_store(writer, error));
    }
    MD_TRY(writer->format->write(writer->store, key, writer->values, error));
    writer->store->rows++;
    writer->rows++;
    return MD_OK;
}

md_status md_writer_write(md_writer *writer, const char *key, size_t key_size,
                          const md_array *const *values, md_error *error) {
    MD_TRY(check_usable(writer, error));
    if (!writer->store)
        return md_fail(error, MD_ERROR_ARGUMENT, "declare a writer's fields before its samples");
    char number[24];
    if (key_size == 0) {
        key_size = (size_t)snprintf(number, sizeof number, "%09" PRId64, writer->rows);
        key = number;
    }
    MD_SCOPED_ARENA arena = {0};
    md_value name = md_text_to_utf8(key, key_size, &arena);
    md_status status = arena.ran_short ? md_fail_memory(error)
                                       : convert_sample(writer, name, values, &arena, error);
    if (status == MD_OK)
        return end_on_failure(writer, store_sample(writer, name, error));
    md_error_locate(error, "%s: sample %" PRId64 " (%.*s)", writer->publication->url, writer->rows,
                    (int)MD_MIN(key_size, 200), key);
    return status;
}

md_status md_writer_finish(md_writer *writer, md_error *error) {
    MD_TRY(check_usable(writer, error));
    writer->has_ended = true;
    if (writer->rows == 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: no samples were written, so it is unchanged",
                       writer->publication->url);
    MD_TRY(finish_store(writer, error));
    return md_store_commit(writer->store, &writer->manifest, error);
}

void md_writer_free(md_writer *writer) {
    /* The child of a fork must leave the parent's files alone. */
    if (!writer || writer->process != getpid())
        return;
    close_store(writer);
    if (writer->publication)
        writer->publication->publisher->close(writer->publication);
    md_manifest_free(&writer->manifest);
    md_names_free(&writer->replaced);
    md_storage_release(writer->storage);
    md_arena_free(&writer->arena);
    free(writer);
}
