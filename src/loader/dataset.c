/* Making a dataset: from the outputs that were asked for to each shard's columns. */
#include "loader/dataset.h"

#include "base/type.h"
#include "format/write/values.h"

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

static md_status take_classes(md_dataset_output *output, const md_output *asked, md_error *error) {
    const md_field *field = output->field;
    bool is_named = field->type == MD_TYPE_TEXT || field->type == MD_TYPE_BYTES ||
                    (md_type_is_integer(field->type) && field->class_count > 0);
    if (!asked->classes || !is_named || field->is_list)
        return MD_OK;
    output->has_classes = output->is_scalar = true;
    output->type = MD_TYPE_INT64;
    for (size_t i = 0; i < asked->class_count; i++) {
        int64_t number;
        const char *name = asked->classes[i];
        MD_TRY(md_names_add(&output->classes, name, strlen(name), &number, error));
        if ((size_t)number != i)
            return md_fail(error, MD_ERROR_ARGUMENT, "classes has \"%s\" twice", name);
    }
    return MD_OK;
}

static md_status take_field(md_dataset *dataset, md_dataset_output *output, const md_output *asked,
                            md_error *error) {
    MD_TRY(find_field(dataset->table, asked->field, &output->field, error));
    const md_field *field = output->field;
    output->name = field->name;
    output->column = dataset->width++;
    output->is_scalar = !md_field_has_data(field);
    output->type = field->type;
    if (output->is_scalar && md_type_is_integer(field->type) && field->type != MD_TYPE_UINT64)
        output->type = MD_TYPE_INT64;
    if (asked->kind == MD_OUTPUT_IMAGE) {
        if (field->type != MD_TYPE_BYTES)
            return md_fail(error, MD_ERROR_ARGUMENT, "the field \"%s\" holds %s, not images",
                           field->name, md_type_name(field->type));
        output->type = MD_TYPE_UINT8;
        output->clips_16_bits = asked->clips_16_bits;
    }
    return asked->kind == MD_OUTPUT_LABEL ? take_classes(output, asked, error) : MD_OK;
}

static md_status take_given(md_dataset *dataset, md_dataset_output *output, const md_output *asked,
                            md_error *error) {
    if (!asked->given || !asked->is_given ||
        (asked->given_type != MD_TYPE_INT64 && asked->given_type != MD_TYPE_FLOAT64))
        return md_fail(error, MD_ERROR_ARGUMENT, "given labels must be int64 or float64");
    size_t count = (size_t)dataset->length, size = count * md_type_size(asked->given_type);
    uint8_t *given = md_arena_alloc(&dataset->arena, size);
    bool *is_given = md_arena_alloc(&dataset->arena, count * sizeof *is_given);
    if (!given || !is_given)
        return md_fail_memory(error);
    output->given = memcpy(given, asked->given, size);
    output->is_given = memcpy(is_given, asked->is_given, count * sizeof *is_given);
    output->name = "label";
    output->type = asked->given_type;
    return MD_OK;
}

static md_status take_output(md_dataset *dataset, md_dataset_output *output, const md_output *asked,
                             md_error *error) {
    output->kind = asked->kind;
    output->is_scalar = asked->kind != MD_OUTPUT_KEY;
    switch (asked->kind) {
    case MD_OUTPUT_VALUE:
    case MD_OUTPUT_BYTES:
    case MD_OUTPUT_IMAGE:
    case MD_OUTPUT_LABEL:
        return take_field(dataset, output, asked, error);
    case MD_OUTPUT_GIVEN:
        return take_given(dataset, output, asked, error);
    case MD_OUTPUT_INDEX:
        output->name = "__index__";
        output->type = MD_TYPE_INT64;
        return MD_OK;
    case MD_OUTPUT_KEY:
        output->name = "__key__";
        output->type = MD_TYPE_TEXT;
        output->column = dataset->width++;
        return MD_OK;
    case MD_OUTPUT_VALID:
        output->name = "__valid__";
        output->type = MD_TYPE_BOOL;
        return MD_OK;
    }
    return md_fail(error, MD_ERROR_ARGUMENT, "unknown kind of output");
}

static void find_columns(md_dataset *dataset, size_t shard_index) {
    const md_shard *shard = dataset->table->shards[shard_index];
    int *columns = dataset->columns + shard_index * dataset->width;
    for (size_t i = 0; i < dataset->output_count; i++) {
        const md_dataset_output *output = &dataset->outputs[i];
        if (output->kind == MD_OUTPUT_KEY)
            columns[output->column] = MD_COLUMN_KEY;
        if (!output->field)
            continue;
        int column = columns[output->column] = md_joint_schema_column(output->field, shard);
        if (column >= 0 && md_joint_schema_differs(output->field, &shard->fields[column]))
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

bool md_dataset_describe(const md_dataset *dataset, size_t output, md_output_kind *kind,
                         md_type *type) {
    if (output >= dataset->output_count)
        return false;
    *kind = dataset->outputs[output].kind;
    *type = dataset->outputs[output].type;
    return true;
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
        md_names_free(&dataset->outputs[i].classes);
    md_arena_free(&dataset->arena);
    md_table_release(dataset->table);
    free(dataset);
}
