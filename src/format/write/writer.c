/* md_writer: checks samples, hands them to a layout, and publishes what that made. */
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
    const md_format_entry *kind;
    pid_t process;
    bool has_ended; /* it failed, or is finished */
    md_storage *storage;
    md_names replaced;
    md_publication *publication;
    md_manifest manifest;
    md_store *store; /* once the fields are known */
    md_value *values;
    md_arena arena;
};

static void destroy(md_writer *writer) {
    if (writer->store)
        writer->kind->layout->close(writer->store);
    free(writer->store);
    if (writer->publication)
        writer->publication->publisher->close(writer->publication);
    md_manifest_free(&writer->manifest);
    md_names_free(&writer->replaced);
    md_storage_free(writer->storage);
    md_arena_free(&writer->arena);
    free(writer);
}

md_status md_writer_open(const char *dest, const md_writer_options *options, md_writer **writer,
                         md_error *error) {
    static const md_writer_options defaults;
    static const md_open_options plain_storage;
    md_writer *made = calloc(1, sizeof *made);
    if (!made)
        return md_fail_memory(error);
    made->options = *(options ? options : &defaults);
    options = &made->options;
    made->options.shard_size = options->shard_size ? options->shard_size : DEFAULT_SHARD_BYTES;
    made->process = getpid();
    md_status status = md_format_to_write(options->format, &made->kind, error);
    if (status == MD_OK && made->kind->layout == &md_lmdb_layout && !options->lmdb_put)
        status = md_fail(error, MD_ERROR_ARGUMENT, "writing an LMDB needs the option lmdb_put");
    if (status == MD_OK)
        status = md_storage_new(options->storage ? options->storage : &plain_storage,
                                &made->storage, error);
    if (status == MD_OK)
        status = md_destination_claim(made->storage, dest, options->overwrite, &made->replaced,
                                      &made->publication, error);
    if (status == MD_OK)
        *writer = made;
    else
        destroy(made);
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
    if (writer->store)
        return md_fail(error, MD_ERROR_ARGUMENT, "a writer's fields are declared once");
    MD_TRY(md_fields_normalise(fields, count, &writer->arena, &fields, error));
    writer->values = md_arena_zeroed(&writer->arena, count, sizeof *writer->values);
    writer->store = writer->values ? calloc(1, writer->kind->layout->size) : NULL;
    if (!writer->store)
        return md_fail_memory(error);
    writer->manifest.format = writer->kind->reader->name;
    *writer->store = (md_store){.publication = writer->publication,
                                .manifest = &writer->manifest,
                                .options = &writer->options,
                                .format = writer->kind->writer,
                                .fields = fields,
                                .field_count = count};
    return end_on_failure(writer, writer->kind->layout->open(writer->store, error));
}

static md_status convert_sample(md_writer *writer, md_value key, const md_array *const *arrays,
                                md_arena *arena, md_error *error) {
    const md_store *store = writer->store;
    if (key.state != MD_VALUE_PRESENT || key.size > LONGEST_KEY)
        return md_fail(error, MD_ERROR_ARGUMENT, "its key is longer than %d bytes", LONGEST_KEY);
    for (size_t i = 0; i < store->field_count; i++)
        MD_TRY(md_value_from_array(&store->fields[i], arrays[i], arena, &writer->values[i], error));
    const md_store_layout *layout = writer->kind->layout;
    return layout->check ? layout->check(store, writer->values, error) : MD_OK;
}

md_status md_writer_write(md_writer *writer, const char *key, size_t key_size,
                          const md_array *const *values, md_error *error) {
    MD_TRY(check_usable(writer, error));
    md_store *store = writer->store;
    if (!store)
        return md_fail(error, MD_ERROR_ARGUMENT, "declare a writer's fields before its samples");
    char number[24];
    if (key_size == 0) {
        key_size = (size_t)snprintf(number, sizeof number, "%09" PRId64, store->rows);
        key = number;
    }
    md_arena arena = {0};
    md_value name = md_text_to_utf8(key, key_size, &arena);
    md_status status = arena.ran_short ? md_fail_memory(error)
                                       : convert_sample(writer, name, values, &arena, error);
    if (status == MD_OK)
        status =
            end_on_failure(writer, writer->kind->layout->write(store, name, writer->values, error));
    else
        md_error_locate(error, "%s: sample %" PRId64 " (%.*s)", writer->publication->url,
                        store->rows, (int)MD_MIN(key_size, 200), key);
    store->rows += status == MD_OK;
    md_arena_free(&arena);
    return status;
}

static md_status write_manifest(md_writer *writer, md_error *error) {
    md_sink *sink;
    MD_TRY(md_store_create(writer->store, MD_MANIFEST_NAME, &sink, error));
    md_status status = md_manifest_write(&writer->manifest, sink, error);
    if (status == MD_OK)
        status = md_sink_finish(sink, error);
    md_sink_close(sink);
    return status;
}

md_status md_writer_finish(md_writer *writer, md_error *error) {
    MD_TRY(check_usable(writer, error));
    writer->has_ended = true;
    if (!writer->store || writer->store->rows == 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: no samples were written, so it is unchanged",
                       writer->publication->url);
    MD_TRY(writer->kind->layout->finish(writer->store, error));
    MD_TRY(write_manifest(writer, error));
    return writer->publication->publisher->commit(writer->publication, error);
}

void md_writer_free(md_writer *writer) {
    /* The child of a fork must leave the parent's files alone. */
    if (writer && writer->process == getpid())
        destroy(writer);
}
