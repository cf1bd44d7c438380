#include "format/index/shard.h"

#include "format/index/cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FEW_PARTS = 16 /* enough for most single rows, without asking for memory */
};

md_status md_indexed_new(const md_format *format, md_storage *storage, md_indexed_shard **shard,
                         md_error *error) {
    *shard = malloc(sizeof **shard);
    if (!*shard)
        return md_fail_memory(error);
    **shard = (md_indexed_shard){.base.format = format, .storage = storage, .temporary_file = -1};
    return MD_OK;
}

void md_indexed_close(md_shard *shard) {
    md_indexed_shard *self = (md_indexed_shard *)shard;
    md_sample_index_free(&self->index);
    md_object_close(self->object);
    if (self->temporary_file >= 0)
        close(self->temporary_file);
    md_arena_free(&self->arena);
    free(self);
}

void md_indexed_abandon(md_indexed_shard **shard) {
    if (*shard)
        md_indexed_close(&(*shard)->base);
}

md_shard *md_indexed_finish(md_indexed_shard **opened, md_watch *watch) {
    md_indexed_shard *shard = *opened;
    const md_index_schema *schema = &shard->index.schema;
    md_shard *base = &shard->base;
    base->info.size = shard->object ? shard->object->size : shard->index.bytes;
    base->info.rows = shard->index.rows;
    base->info.wrapper = schema->wrapper;
    base->info.tables = schema->tables;
    base->object = shard->object;
    base->identity = shard->index.identity;
    base->fields = schema->fields.items;
    base->field_count = schema->fields.count;
    base->omission = schema->leaves_out_many ? schema->notice : NULL;
    base->notice = schema->notice;
    if (schema->notice)
        md_watch_notice(watch, "%s: %s", base->info.url, schema->notice);
    *opened = NULL;
    return base;
}

typedef struct file_opening {
    md_indexed_shard *shard;
    md_scan_fn *scan;
    md_watch *watch;
} file_opening;

static md_status build_index(void *context, md_index_output *output, md_error *error) {
    const file_opening *open = context;
    md_scan source = {open->shard->object, open->watch, open->shard->is_remote};
    return open->scan(&source, &output->blob, error);
}

static md_status load_index(void *context, md_buffer *blob, md_error *error) {
    md_indexed_shard *shard = ((const file_opening *)context)->shard;
    md_status status = md_sample_index_load(
        &shard->index, blob, md_cursor_over(blob->data, blob->size), shard->object->size, error);
    if (status == MD_ERROR_FORMAT)
        md_error_locate(error, "%s", shard->base.info.url);
    return status;
}

md_status md_indexed_open(const md_open_context *context, const md_format *format, const char *url,
                          const char *path, md_scan_fn *scan, md_shard **result, md_error *error) {
    MD_SCOPED_BY(md_indexed_abandon) md_indexed_shard *shard = NULL;
    MD_TRY(md_indexed_new(format, context->storage, &shard, error));
    shard->base.info.url = md_arena_printf(&shard->arena, "%s", url);
    if (!shard->base.info.url)
        return md_fail_memory(error);
    MD_TRY(md_object_open(context->storage, path, &shard->object, error));
    shard->is_remote = md_storage_is_remote(context->storage, path);
    char kind[32];
    snprintf(kind, sizeof kind, "%s" MD_SAMPLE_INDEX_VERSION, format->name);
    md_index_job job = {.kind = kind,
                        .url = path,
                        .version = shard->object->version,
                        .context = &(file_opening){shard, scan, context->watch},
                        .build = build_index,
                        .load = load_index};
    shard->object->is_scanning = true;
    MD_TRY(md_index_open(context, &job, error));
    shard->object->is_scanning = false;
    *result = md_indexed_finish(&shard, context->watch);
    return MD_OK;
}

md_status md_indexed_blocks(const md_indexed_shard *shard, md_row_cost_fn *add_cost, void *context,
                            md_layout *layout, md_error *error) {
    md_block block = {0};
    md_sample_cursor sample;
    md_sample_seek(&sample, &shard->index, 0);
    for (int64_t left = shard->index.rows; left > 0; left--) {
        md_sample_next(&sample);
        block.rows++;
        if (add_cost(context, &sample, &block) || left == 1) {
            MD_TRY(md_vector_push(&layout->blocks, block, error));
            block = (md_block){0};
        }
    }
    return MD_OK;
}

static md_value label_value(const md_field *field, int64_t label) {
    if (field->type != MD_TYPE_TEXT)
        return md_value_integer(label);
    if (label < 0 || (uint64_t)label >= field->class_count)
        return (md_value){0};
    return md_value_bytes(field->classes[label], strlen(field->classes[label]));
}

static md_status fill_from_index(md_row_reader *reader, const md_sample_cursor *sample,
                                 md_value *row) {
    const md_index_schema *schema = &reader->shard->index.schema;
    for (size_t i = 0; i < reader->rows->width; i++) {
        int column = reader->columns[i];
        if (column == MD_COLUMN_KEY && !schema->records.part_count)
            MD_TRY(md_sample_key(sample, "", &reader->rows->arena, &row[i], reader->error));
        if (column < 0)
            continue;
        md_origin_kind kind = schema->origins.items[column].kind;
        if (kind == MD_ORIGIN_LABEL ||
            (kind == MD_ORIGIN_RECORD_LABEL && sample->label != MD_LABEL_UNKNOWN))
            row[i] = label_value(&schema->fields.items[column], sample->label);
    }
    return MD_OK;
}

static md_status plan_rows(md_row_reader *reader, md_part_plan_fn *plan, md_row_range *wanted,
                           size_t capacity, size_t *count) {
    md_sample_cursor sample;
    md_sample_seek(&sample, &reader->shard->index, reader->first);
    for (md_row_range part = {.row = 0}; part.row < reader->rows->count; part.row++) {
        md_sample_next(&sample);
        MD_TRY(fill_from_index(reader, &sample, md_rows_at(reader->rows, part.row, 0)));
        while (md_sample_next_part(&sample, &part.number, &part.extent)) {
            bool is_wanted = false;
            MD_TRY(plan(reader, &sample, &part, &is_wanted));
            if (is_wanted && *count < capacity)
                wanted[(*count)++] = part;
        }
    }
    return MD_OK;
}

md_status md_indexed_read(md_row_reader *reader, md_part_plan_fn *plan, md_parts_read_fn *read) {
    md_row_range few[FEW_PARTS];
    size_t capacity = read ? (size_t)reader->rows->count * reader->rows->width : 0, count = 0;
    md_row_range *wanted = capacity <= FEW_PARTS ? few : malloc(capacity * sizeof *wanted);
    if (!wanted)
        return md_fail_memory(reader->error);
    md_status status = plan_rows(reader, plan, wanted, capacity, &count);
    if (status == MD_OK && read && count > 0)
        status = read(reader, wanted, count);
    if (wanted != few)
        free(wanted);
    return status;
}
