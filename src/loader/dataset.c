/* Making a dataset: from the outputs that were asked for to each shard's columns. */
#include "loader/dataset.h"

#include "field/registry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static md_status find_field(const md_table *table, const char *name, const md_field **field,
                            md_error *error) {
    const char *url = table->shards[0]->info.url;
    *field = name ? md_joint_schema_find(&table->schema, name) : NULL;
    if (!*field)
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: no field \"%s\"", url, name ? name : "");
    if ((*field)->type == MD_TYPE_UNSUPPORTED)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: the field \"%s\" cannot be read (%s); leave it out with fields=", url,
                       name, (*field)->reason ? (*field)->reason : "its type is not supported");
    return MD_OK;
}

static md_status take_given(md_dataset *dataset, md_dataset_output *output, const md_output *asked,
                            const md_field **field, md_error *error) {
    static const md_field integers = {"label", .type = MD_TYPE_INT64};
    static const md_field reals = {"label", .type = MD_TYPE_FLOAT64};
    *field = asked->given_type == MD_TYPE_INT64 ? &integers : &reals;
    if (!asked->is_given || asked->given_type != (*field)->type)
        return md_fail(error, MD_ERROR_ARGUMENT, "given labels must be int64 or float64");
    size_t count = (size_t)dataset->length;
    if (asked->given_count != count)
        return md_fail(error, MD_ERROR_ARGUMENT, "each sample needs one label");
    int64_t *given = md_arena_alloc(&dataset->arena, count * sizeof *given);
    bool *is_given = md_arena_alloc(&dataset->arena, count * sizeof *is_given);
    if (!given || !is_given)
        return md_fail_memory(error);
    output->origin = MD_ORIGIN_GIVEN;
    output->given = memcpy(given, asked->given, count * sizeof *given);
    output->is_given = memcpy(is_given, asked->is_given, count * sizeof *is_given);
    return MD_OK;
}

static md_status take_output(md_dataset *dataset, md_dataset_output *output, const md_output *asked,
                             md_error *error) {
    static const md_field virtual[] = {
        [MD_ORIGIN_KEY] = {"__key__", .type = MD_TYPE_TEXT},
        [MD_ORIGIN_INDEX] = {"__index__", .type = MD_TYPE_INT64},
        [MD_ORIGIN_VALID] = {"__valid__", .type = MD_TYPE_BOOL},
    };
    for (md_value_origin origin = MD_ORIGIN_KEY; asked->field && origin <= MD_ORIGIN_VALID;
         origin++)
        if (strcmp(asked->field, virtual[origin].name) == 0)
            output->origin = origin;
    const md_field *field = &virtual[output->origin];
    if (asked->given)
        MD_TRY(take_given(dataset, output, asked, &field, error));
    else if (output->origin == MD_ORIGIN_STORED)
        MD_TRY(find_field(dataset->table, asked->field, &field, error));
    if (output->origin <= MD_ORIGIN_KEY)
        output->column = dataset->width++;
    output->allows_null = asked->allows_null;
    return md_decoder_open(&output->decoder, field, asked, &dataset->arena, error);
}

static void find_columns(md_dataset *dataset, size_t shard_index) {
    const md_shard *shard = dataset->table->shards[shard_index];
    int *columns = dataset->columns + shard_index * dataset->width;
    for (size_t i = 0; i < dataset->output_count; i++) {
        const md_dataset_output *output = &dataset->outputs[i];
        if (output->origin == MD_ORIGIN_KEY)
            columns[output->column] = MD_COLUMN_KEY;
        if (output->origin != MD_ORIGIN_STORED)
            continue;
        const md_field *field = output->decoder.field;
        int column = columns[output->column] = md_joint_schema_column(field, shard);
        if (column >= 0 && md_joint_schema_differs(field, &shard->fields[column]))
            dataset->converts[shard_index] = true;
    }
}

static md_status prepare(md_dataset *dataset, const md_output *outputs, size_t count,
                         md_error *error) {
    md_arena *arena = &dataset->arena;
    dataset->outputs = md_arena_zeroed(arena, count, sizeof *dataset->outputs);
    if (!dataset->outputs)
        return md_fail_memory(error);
    dataset->output_count = count;
    for (size_t i = 0; i < count; i++)
        MD_TRY(take_output(dataset, &dataset->outputs[i], &outputs[i], error));

    size_t shards = dataset->table->shard_count;
    dataset->columns = md_arena_zeroed(arena, shards * dataset->width, sizeof *dataset->columns);
    dataset->converts = md_arena_zeroed(arena, shards, sizeof *dataset->converts);
    dataset->blocks = md_arena_zeroed(arena, shards, sizeof *dataset->blocks);
    if (!dataset->columns || !dataset->converts || !dataset->blocks)
        return md_fail_memory(error);
    for (size_t i = 0; i < shards; i++)
        find_columns(dataset, i);
    return MD_OK;
}

md_status md_dataset_new(md_table *table, const md_output *outputs, size_t count, int64_t length,
                         md_dataset **dataset, md_error *error) {
    if (count == 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "a dataset needs at least one field");
    if (length < 0 || length > md_table_length(table))
        return md_fail(error, MD_ERROR_ARGUMENT, "cannot take %" PRId64 " of %" PRId64 " rows",
                       length, md_table_length(table));
    md_dataset *made = calloc(1, sizeof *made);
    if (!made)
        return md_fail_memory(error);
    atomic_init(&made->refcount, 1);
    made->table = md_table_retain(table);
    made->length = length;
    md_status status = prepare(made, outputs, count, error);
    if (status == MD_OK)
        *dataset = made;
    else
        md_dataset_release(made);
    return status;
}

bool md_dataset_agrees(const md_dataset *dataset, const md_dataset *other) {
    bool agrees = dataset->output_count == other->output_count;
    for (size_t i = 0; agrees && i < dataset->output_count; i++) {
        const md_decoder *a = &dataset->outputs[i].decoder, *b = &other->outputs[i].decoder;
        agrees = a->type == b->type &&
                 (a->kind == b->kind || !(a->kind->is_costly || b->kind->is_costly));
    }
    return agrees;
}

md_dataset *md_dataset_retain(md_dataset *dataset) {
    md_refcount_add(&dataset->refcount);
    return dataset;
}

void md_dataset_release(md_dataset *dataset) {
    if (!dataset || !md_refcount_drop(&dataset->refcount))
        return;
    for (size_t i = 0; i < MD_RECENT_BLOCKS; i++)
        md_rows_release(dataset->recent[i].rows);
    for (size_t i = 0; dataset->blocks && i < dataset->table->shard_count; i++) {
        md_shard_blocks *blocks = dataset->blocks[i];
        if (blocks)
            free(blocks->layout.blocks.items);
        free(blocks);
    }
    for (size_t i = 0; i < dataset->output_count; i++)
        md_decoder_close(&dataset->outputs[i].decoder);
    md_arena_free(&dataset->arena);
    md_table_release(dataset->table);
    free(dataset);
}
