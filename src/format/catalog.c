/* A catalog is its number of outlines, each outline after its size, and for each shard the number
 * of its outline, its rows, size, identity and version. All numbers are varints. */
#include "format/catalog.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "base/thread.h"
#include "format/outline.h"
#include "format/sources/versions.h"

#include <inttypes.h>

enum {
    MOST_EXAMPLES = 16, /* shards of packs that are opened for their fields */
    KEPT_OPEN = 256,    /* of those that making a catalog opens */
};

/* ---- From manifests ---- */

typedef struct examples {
    const md_sources *sources;
    md_lazy_shards *lazy;
    const md_open_context *context;
    size_t shards[MOST_EXAMPLES], count;
} examples;

/* The example that has the fields of this shard; or `count`. */
static size_t find_example(const examples *found, size_t shard) {
    const md_source *all = found->sources->found.items;
    size_t i = 0;
    while (i < found->count && (all[found->shards[i]].pack != all[shard].pack ||
                                all[found->shards[i]].listed.fields != all[shard].listed.fields))
        i++;
    return i;
}

/* False unless a few shards are known to stand for all. */
static bool choose_examples(examples *found) {
    for (size_t i = 0; i < found->sources->found.count; i++) {
        const md_source *source = &found->sources->found.items[i];
        if (!source->pack || !(source->listed.head || source->format == &md_parquet_format))
            return false;
        if (find_example(found, i) < found->count)
            continue;
        if (found->count == MOST_EXAMPLES)
            return false;
        found->shards[found->count++] = i;
    }
    return true;
}

static md_status open_example(void *context, size_t index, md_error *error) {
    const examples *found = context;
    size_t number = found->shards[index];
    const md_source *source = &found->sources->found.items[number];
    md_lazy_shard *own = &found->lazy->shards[number];
    md_shard *shard;
    MD_TRY(md_source_open(found->context, source, &shard, error));
    MD_TRY(md_lazy_adopt(found->lazy, number, shard, error));
    MD_SCOPED md_byte_writer out = {0};
    md_outline_encode(shard, &out);
    MD_TRY(md_byte_writer_status(&out, error));
    md_lock(found);
    own->outline = md_cursor_over(
        md_arena_text(&found->lazy->arena, out.bytes.items, out.bytes.count), out.bytes.count);
    md_status status = own->outline.at
                           ? md_outline_decode(own->outline, &found->lazy->arena, &own->stub, error)
                           : md_fail_memory(error);
    md_unlock(found);
    return status;
}

static void copy_outline(md_lazy_shard *to, const md_lazy_shard *from) {
    md_shard stub = from->stub;
    stub.format = to->stub.format;
    stub.info.url = to->stub.info.url;
    to->stub = stub;
    to->outline = from->outline;
}

static md_status describe_packs(examples *found, md_error *error) {
    md_lazy_shards *lazy = found->lazy;
    MD_TRY(md_parallel_run(open_example, found, found->count, MOST_EXAMPLES, NULL, error));
    for (size_t i = 0; i < lazy->count; i++) {
        const md_source *source = &found->sources->found.items[i];
        md_shard *stub = &lazy->shards[i].stub;
        copy_outline(&lazy->shards[i], &lazy->shards[found->shards[find_example(found, i)]]);
        stub->info.rows = source->listed.samples;
        stub->info.size = source->listed.size;
        stub->identity = source->listed.keys;
        uint64_t of_pack = lazy->shards[i].pack->version;
        stub->info.version = of_pack ? md_key_derive(of_pack, i) | 1 : source->entry.version;
    }
    for (size_t i = 0; i < found->count; i++)
        MD_TRY(md_lazy_check_adopted(lazy, found->shards[i], error));
    return MD_OK;
}

/* ---- From a catalog ---- */

typedef struct cataloguing {
    const md_open_context *context;
    const md_sources *sources;
    md_lazy_shards *lazy;
    md_names outlines; /* under md_lock */
    int64_t *outline_of;
} cataloguing;

static md_status note_shard(cataloguing *work, size_t number, const md_shard *shard,
                            md_error *error) {
    md_shard *stub = &work->lazy->shards[number].stub;
    stub->info = (md_file_info){stub->info.url, shard->info.size, shard->info.rows,
                                .version = shard->info.version};
    stub->identity = shard->identity;
    MD_SCOPED md_byte_writer out = {0};
    md_outline_encode(shard, &out);
    MD_TRY(md_byte_writer_status(&out, error));
    md_lock(work);
    md_status status = md_names_add(&work->outlines, out.bytes.items, out.bytes.count,
                                    &work->outline_of[number], error);
    md_unlock(work);
    return status;
}

static md_status visit_shard(void *context, size_t number, md_error *error) {
    cataloguing *work = context;
    md_shard *shard;
    MD_TRY(md_source_open(work->context, &work->sources->found.items[number], &shard, error));
    md_status status = note_shard(work, number, shard, error);
    if (status == MD_OK &&
        (number < KEPT_OPEN || !shard->info.version || work->lazy->indexes->is_lossy))
        return md_lazy_adopt(work->lazy, number, shard, error);
    shard->format->close(shard);
    return status;
}

static md_status build_catalog(void *context, md_index_output *output, md_error *error) {
    cataloguing *work = context;
    const md_lazy_shards *lazy = work->lazy;
    MD_SCOPED_ARENA arena = {0};
    if (!(work->outline_of = md_arena_zeroed(&arena, lazy->count, sizeof(int64_t))))
        return md_fail_memory(error);
    MD_TRY(md_parallel_run(visit_shard, work, lazy->count,
                           md_sources_threads(work->context, work->sources), NULL, error));
    md_byte_writer *out = &output->blob;
    md_put_varint(out, work->outlines.texts.count);
    for (size_t i = 0; i < work->outlines.texts.count; i++)
        md_put_sized(out, work->outlines.texts.items[i], work->outlines.sizes.items[i]);
    for (size_t i = 0; i < lazy->count; i++) {
        const md_shard *stub = &lazy->shards[i].stub;
        uint64_t facts[] = {(uint64_t)work->outline_of[i], (uint64_t)stub->info.rows,
                            stub->info.size, stub->identity, stub->info.version};
        for (size_t k = 0; k < MD_COUNT_OF(facts); k++)
            md_put_varint(out, facts[k]);
        output->is_volatile |= !stub->info.version;
    }
    return md_byte_writer_status(out, error);
}

static md_status load_catalog(void *context, md_buffer *blob, md_error *error) {
    md_lazy_shards *lazy = ((const cataloguing *)context)->lazy;
    md_cursor cursor = md_cursor_over(blob->data, blob->size);
    size_t count = md_cursor_count(&cursor);
    MD_SCOPED_ARENA arena = {0};
    md_lazy_shard *outlined = md_arena_zeroed(&arena, count, sizeof *outlined);
    if (!outlined)
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        outlined[i].outline = md_cursor_split(&cursor, md_cursor_varint(&cursor));
        MD_TRY(md_outline_decode(outlined[i].outline, &lazy->arena, &outlined[i].stub, error));
    }
    for (size_t i = 0; i < lazy->count; i++) {
        uint64_t number = md_cursor_varint(&cursor), rows = md_cursor_varint(&cursor);
        if (number >= count || rows > INT64_MAX)
            return md_fail(error, MD_ERROR_FORMAT, "its catalog is damaged");
        md_lazy_shard *own = &lazy->shards[i];
        copy_outline(own, &outlined[number]);
        own->stub.info.rows = (int64_t)rows;
        own->stub.info.size = md_cursor_varint(&cursor);
        own->stub.identity = md_cursor_varint(&cursor);
        own->version = own->stub.info.version = md_cursor_varint(&cursor);
    }
    if (cursor.failed || cursor.left)
        return md_fail(error, MD_ERROR_FORMAT, "its catalog is damaged");
    return md_arena_hold(&lazy->arena, blob, error);
}

static void end_cataloguing(cataloguing *work) {
    md_names_free(&work->outlines);
}

md_status md_catalog_describe(const md_open_context *context, md_sources *sources, uint64_t listed,
                              md_lazy_shards *lazy, md_error *error) {
    examples found = {sources, lazy, .context = context};
    if (choose_examples(&found)) {
        MD_TRY(md_lazy_watch_packs(lazy, error));
        return describe_packs(&found, error);
    }
    MD_SCOPED_BY(end_cataloguing) cataloguing work = {context, sources, .lazy = lazy};
    md_index_job *job = &lazy->catalog;
    job->kind = md_text(&lazy->arena, "catalog1-%s-%016" PRIx64, lazy->shards->stub.format->name,
                        lazy->name);
    job->url = lazy->shards->stub.info.url;
    MD_TRY(md_texts_status(&lazy->arena, error));
    bool is_partial = false;
    MD_TRY(md_sources_version(context, sources, listed, &job->version, &is_partial, error));
    md_index_job own = {job->kind, job->url, job->version, &work, build_catalog, load_catalog};
    MD_TRY(md_index_open(context, &own, error));
    lazy->is_unconfirmed = is_partial && work.outlines.texts.count == 0;
    return MD_OK;
}
