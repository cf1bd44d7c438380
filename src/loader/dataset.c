/* Making a dataset: from the outputs that were asked for to each shard's columns. */
#include "loader/dataset.h"

#include "base/numbers.h"
#include "base/text.h"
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

/* An image is read once for its pixels and its header. */
static void choose_column(md_dataset *dataset, md_dataset_output *output) {
    const md_dataset_output *other = dataset->outputs;
    for (; other < output && !output->shares_column; other++) {
        output->shares_column =
            other->decoder.field == output->decoder.field &&
            (other->decoder.kind->reads_header || output->decoder.kind->reads_header);
        output->column = other->column;
    }
    if (!output->shares_column)
        output->column = dataset->width++;
}

static md_status take_output(md_dataset *dataset, md_dataset_output *output, const md_output *asked,
                             md_error *error);

/* Its type is the last of bool, int64, float32 and float64 that a field has, as torch promotes. */
static md_status take_stacked(md_dataset *dataset, md_dataset_output *output,
                              const md_output *asked, const md_field **field, md_error *error) {
    md_field *made = md_arena_zeroed(&dataset->arena, 1, sizeof *made);
    if (!made)
        return md_fail_memory(error);
    output->stacked = &dataset->outputs[dataset->source_count];
    output->stacked_count = asked->stacked_count;
    for (size_t i = 0; i < asked->stacked_count; i++) {
        md_dataset_output *member = &dataset->outputs[dataset->source_count++];
        MD_TRY(take_output(dataset, member, &(md_output){"number", .field = asked->stacked[i]},
                           error));
        md_type type = member->decoder.type;
        type = md_type_is_integer(type) ? MD_TYPE_INT64
               : md_type_is_float(type) ? MD_MAX(type, MD_TYPE_FLOAT32)
                                        : type;
        *made = (md_field){output->stacked->decoder.field->name, MD_MAX(made->type, type),
                           .is_list = true};
    }
    *field = made;
    return MD_OK;
}

static md_status take_output(md_dataset *dataset, md_dataset_output *output, const md_output *asked,
                             md_error *error) {
    static const md_field virtual[] = {
        [MD_ORIGIN_KEY] = {"__key__", .type = MD_TYPE_TEXT},
        [MD_ORIGIN_INDEX] = {"__index__", .type = MD_TYPE_INT64},
        [MD_ORIGIN_VALID] = {"__valid__", .type = MD_TYPE_BOOL},
        [MD_ORIGIN_SOURCE] = {"__source__", .type = MD_TYPE_INT64},
    };
    for (md_value_origin origin = MD_ORIGIN_KEY; asked->field && origin <= MD_ORIGIN_SOURCE;
         origin++)
        if (strcmp(asked->field, virtual[origin].name) == 0)
            output->origin = origin;
    const md_field *field = &virtual[output->origin];
    const md_output size = {.stacked = asked->size_fields,
                            .stacked_count = asked->size_field_count};
    if (size.stacked_count)
        MD_TRY(take_stacked(dataset, output, &size, &(const md_field *){0}, error));
    if (asked->stacked_count) {
        output->origin = MD_ORIGIN_STACKED;
        MD_TRY(take_stacked(dataset, output, asked, &field, error));
    } else if (output->origin == MD_ORIGIN_STORED) {
        MD_TRY(find_field(dataset->table, asked->field, &field, error));
        output->given = md_table_find_given(dataset->table, field->name);
        output->origin = output->given.column ? MD_ORIGIN_GIVEN : MD_ORIGIN_STORED;
    }
    output->allows_null = asked->allows_null;
    output->is_listed = asked->is_listed || asked->per_object;
    output->root = asked->root ? md_text(&dataset->arena, "%s", asked->root) : NULL;
    output->title = asked->title ? md_text(&dataset->arena, "%s", asked->title)
                                 : md_text(&dataset->arena, "\"%s\"", field->name);
    MD_TRY(md_texts_status(&dataset->arena, error));
    MD_TRY(md_decoder_open(&output->decoder, field, asked, &dataset->arena, error));
    if (output->origin <= MD_ORIGIN_KEY)
        choose_column(dataset, output);
    if (!asked->fallback || !output->decoder.kind->takes_files)
        return MD_OK;
    return md_dataset_new(dataset->table, &(md_output){"bytes", .field = asked->fallback}, 1,
                          dataset->length, &output->fallback, error);
}

static void find_columns(md_dataset *dataset, size_t shard_index) {
    const md_shard *shard = dataset->table->shards[shard_index];
    int *columns = dataset->columns + shard_index * dataset->width;
    for (size_t i = 0; i < dataset->source_count; i++) {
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

static md_status find_annotated(md_dataset *dataset, const md_output *asked, md_error *error) {
    bool is_needed = false, is_wrong = false;
    for (size_t i = 0; i < dataset->output_count; i++) {
        const md_dataset_output *output = &dataset->outputs[i];
        const md_decoder *decoder = &output->decoder;
        is_needed |= md_decoder_is_annotation(decoder);
        is_wrong |= decoder->per_object && output->origin == MD_ORIGIN_STACKED;
        if (!asked[i].annotated)
            continue;
        is_wrong |= dataset->leading || !decoder->kind->can_be_annotated || asked[i].allows_null ||
                    decoder->type == MD_TYPE_NESTED || output->stacked_count > MD_AXES;
        dataset->leading = output;
        dataset->annotated = asked[i].annotated;
    }
    return is_wrong || (is_needed && !dataset->leading)
               ? md_fail(error, MD_ERROR_ARGUMENT, "annotations need one decoded image to lie on")
               : MD_OK;
}

static md_status prepare(md_dataset *dataset, const md_output *outputs, size_t count,
                         md_error *error) {
    md_arena *arena = &dataset->arena;
    size_t sources = count;
    for (size_t i = 0; i < count; i++)
        sources += outputs[i].stacked_count + outputs[i].size_field_count;
    dataset->outputs = md_arena_zeroed(arena, sources, sizeof *dataset->outputs);
    if (!dataset->outputs)
        return md_fail_memory(error);
    dataset->output_count = dataset->source_count = count;
    for (size_t i = 0; i < count; i++)
        MD_TRY(take_output(dataset, &dataset->outputs[i], &outputs[i], error));
    MD_TRY(find_annotated(dataset, outputs, error));

    size_t shards = dataset->table->shard_count;
    dataset->columns = md_arena_zeroed(arena, shards * dataset->width, sizeof *dataset->columns);
    dataset->converts = md_arena_zeroed(arena, shards, sizeof *dataset->converts);
    dataset->blocks = md_arena_zeroed(arena, shards, sizeof *dataset->blocks);
    dataset->prepared = md_arena_zeroed(arena, shards, sizeof *dataset->prepared);
    if (!dataset->columns || !dataset->converts || !dataset->blocks || !dataset->prepared)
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
        bool are_listed = dataset->outputs[i].is_listed && other->outputs[i].is_listed;
        agrees = (a->type == b->type || are_listed) &&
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
    for (size_t i = 0; i < dataset->source_count; i++) {
        md_decoder_close(&dataset->outputs[i].decoder);
        md_dataset_release(dataset->outputs[i].fallback);
    }
    md_arena_free(&dataset->arena);
    md_table_release(dataset->table);
    free(dataset);
}
