#include "format/records/shard.h"

#include "base/numbers.h"
#include "format/index.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    VALUE_OVERHEAD = sizeof(md_value) + 16, /* with an arena's padding */
    KEY_BYTES = 64,
};

typedef struct opening {
    md_record_shard *shard;
    md_record_scan_fn *scan;
    md_watch *watch;
} opening;

static md_status build_ledger(void *context, md_index_draft *index, md_error *error) {
    const opening *job = context;
    md_record_source source = {job->shard->object, job->watch, job->shard->is_remote};
    md_ledger_draft draft = {.summary.part_count = 1};
    md_status status = job->scan(&source, &draft, error);
    if (status == MD_OK)
        status = md_ledger_save(&draft, &index->blob, error);
    md_ledger_draft_free(&draft);
    return status;
}

static md_status load_ledger(void *context, md_buffer *blob, md_error *error) {
    md_ledger *ledger = &((opening *)context)->shard->ledger;
    md_ledger_free(ledger);
    return md_ledger_load(ledger, blob, error);
}

md_status md_record_describe(md_record_shard *shard, md_error *error) {
    md_ledger *ledger = &shard->ledger;
    md_field *fields = md_arena_zeroed(&ledger->arena, ledger->field_count, sizeof *fields);
    if (!fields)
        return md_fail_memory(error);
    for (size_t i = 0; i < ledger->field_count; i++)
        fields[i] = ledger->fields[i].field;
    shard->base.fields = fields;
    shard->base.field_count = ledger->field_count;
    shard->base.info = (md_file_info){.url = shard->object->url,
                                      .size = shard->object->size,
                                      .rows = (int64_t)ledger->summary.rows};
    return MD_OK;
}

static md_status open_shard(md_record_shard *shard, md_record_scan_fn *scan,
                            const md_open_context *context, const char *url, md_error *error) {
    MD_TRY(md_object_open(context->storage, url, &shard->object, error));
    shard->is_remote = md_storage_is_remote(context->storage, url);
    char kind[32];
    snprintf(kind, sizeof kind, "%s" MD_LEDGER_VERSION, shard->base.format->name);
    md_index_job job = {
        .kind = kind,
        .url = url,
        .version = shard->object->version,
        .context = &(opening){shard, scan, context->watch},
        .build = build_ledger,
        .load = load_ledger,
    };
    MD_TRY(md_index_open(context, &job, error));
    return md_record_describe(shard, error);
}

md_status md_record_open(const md_format *format, md_record_scan_fn *scan,
                         const md_open_context *context, const char *url, md_shard **shard,
                         md_error *error) {
    md_record_shard *opened = calloc(1, sizeof *opened);
    if (!opened)
        return md_fail_memory(error);
    opened->base.format = format;
    md_status status = open_shard(opened, scan, context, url, error);
    if (status == MD_OK)
        *shard = &opened->base;
    else
        md_record_close(&opened->base);
    return status;
}

void md_record_close(md_shard *shard) {
    md_record_shard *self = (md_record_shard *)shard;
    md_ledger_free(&self->ledger);
    md_object_close(self->object);
    free(self);
}

md_status md_record_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                           md_error *error) {
    const md_ledger *ledger = &((md_record_shard *)shard)->ledger;
    uint64_t shares[MD_RECORD_MAX_PARTS] = {0}, overhead = width * VALUE_OVERHEAD;
    for (size_t i = 0; i < width; i++) {
        if (columns[i] >= 0)
            shares[ledger->fields[columns[i]].part] += ledger->fields[columns[i]].share;
        overhead += columns[i] == MD_COLUMN_KEY ? KEY_BYTES : 0;
    }
    layout->access = MD_ACCESS_RANGES;
    md_block block = {0};
    for (uint64_t row = 0; row < ledger->summary.rows; row++) {
        const md_extent *places = &ledger->places[row * md_ledger_width(&ledger->summary)];
        block.rows++;
        block.bytes += overhead;
        for (uint32_t part = 0; part < ledger->summary.part_count; part++) {
            /* A quarter more, for values that keep the rest of their record alive. */
            block.bytes += places[part].size * shares[part] / MD_SHARE_UNIT * 5 / 4;
            block.scratch_bytes += places[part].size;
        }
        if (MD_MAX(block.bytes, block.scratch_bytes) >= MD_BLOCK_BYTES ||
            row + 1 == ledger->summary.rows) {
            MD_TRY(md_vector_push(&layout->blocks, block, error));
            block = (md_block){0};
        }
    }
    return MD_OK;
}
