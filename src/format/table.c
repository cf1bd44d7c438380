#include "format/table.h"

#include "base/numbers.h"
#include "base/random.h"
#include "format/arrow/import.h"
#include "format/catalog.h"
#include "format/folder/folder.h"
#include "format/index/saved.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_OPENED_AT_ONCE = 8 /* shards of a table; more are opened as they are reached */
};

typedef struct opening {
    md_open_context context;
    const char **urls; /* without their secrets */
    size_t url_count;
    const char *format;
    uint64_t listed;
    md_sources sources;
    md_table *table;
} opening;

static md_status new_table(const md_open_options *options, md_table **table, md_error *error) {
    *table = calloc(1, sizeof **table);
    if (!*table)
        return md_fail_memory(error);
    atomic_init(&(*table)->refcount, 1);
    if (!((*table)->indexes = calloc(1, sizeof(md_indexes))))
        return md_fail_memory(error);
    return md_storage_new(options, &(*table)->storage, error);
}

static md_status reserve_shards(md_table *table, size_t count, md_error *error) {
    table->shards = calloc(count, sizeof(md_shard *));
    table->starts = calloc(count + 1, sizeof *table->starts);
    table->entries = calloc(count, sizeof *table->entries);
    if (!table->shards || !table->starts || !table->entries)
        return md_fail_memory(error);
    table->shard_count = count;
    return MD_OK;
}

static md_status join_shards(md_table *table, md_error *error) {
    for (size_t i = 0; i < table->shard_count; i++) {
        const md_shard *shard = table->shards[i];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): open_shard has set each one */
        if (__builtin_add_overflow(table->starts[i], shard->info.rows, &table->starts[i + 1]))
            return md_fail(error, MD_ERROR_FORMAT, "%s: damaged: it claims too many rows",
                           shard->info.url);
        uint64_t facts[] = {(uint64_t)shard->info.rows, shard->info.size, shard->identity};
        table->identity = md_key_hash(table->identity, facts, sizeof facts);
    }
    table->length = table->starts[table->shard_count];
    return md_joint_schema_join(&table->schema, table->shards, table->shard_count, error);
}

static md_status find_sources(void *context, size_t index, md_error *error) {
    (void)index;
    opening *work = context;
    if (work->context.indexes->saved)
        MD_TRY(md_saved_indexes_check(work->context.storage, work->context.indexes->saved, error));
    return md_sources_find(&work->context, work->urls, work->url_count, work->format,
                           &work->sources, error);
}

/* Before it is opened, so that no change is missed. A failure is left for opening to explain. */
static md_status look_at_local_file(void *context, size_t index, md_error *error) {
    opening *work = context;
    md_source *source = &work->sources.found.items[index];
    if (source->format == &md_folder_format || strstr(source->url, "://"))
        return MD_OK;
    if (!source->entry.version)
        md_storage_stat(work->table->storage, source->url, &source->entry, error);
    work->table->entries[index] = source->entry;
    return MD_OK;
}

static md_status open_shard(void *context, size_t index, md_error *error) {
    opening *work = context;
    return md_source_open(&work->context, &work->sources.found.items[index],
                          &work->table->shards[index], error);
}

static md_status describe_shards(void *context, size_t index, md_error *error) {
    (void)index;
    opening *work = context;
    md_table *table = work->table;
    MD_TRY(md_lazy_new(&work->context, &work->sources, table->entries, &table->lazy, error));
    MD_TRY(md_catalog_describe(&work->context, &work->sources, work->listed, table->lazy, error));
    for (size_t i = 0; i < table->shard_count; i++) {
        const md_shard *stub = table->shards[i] = &table->lazy->shards[i].stub;
        if (stub->notice)
            md_watch_notice(work->context.watch, "%s: %s", stub->info.url, stub->notice);
    }
    return MD_OK;
}

static md_status open_shards(opening *work, md_error *error) {
    md_table *table = work->table;
    md_watch *watch = work->context.watch;
    MD_TRY(md_parallel_run(find_sources, work, 1, 1, watch, error));
    const md_source *sources = work->sources.found.items;
    size_t count = work->sources.found.count;
    size_t threads = md_sources_threads(&work->context, &work->sources);
    MD_TRY(reserve_shards(table, count, error));
    MD_TRY(md_parallel_run(look_at_local_file, work, count, sources->pack ? 1 : threads, watch,
                           error));
    MD_TRY(count > MOST_OPENED_AT_ONCE && sources->format != &md_folder_format
               ? md_parallel_run(describe_shards, work, 1, 1, watch, error)
               : md_parallel_run(open_shard, work, count, threads, watch, error));
    md_storage_check_cache(table->storage, watch->notice, watch->context);
    for (size_t i = 0; i < count; i++) {
        const md_shard *shard = work->table->shards[i];
        if (shard->omission && !work->format)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "%s: reading it as class folders would have %s; name the images that "
                           "you want with a pattern such as \"*.jpg\", or pass format=\"%s\" to "
                           "read it so",
                           shard->info.url, shard->omission, shard->format->name);
        table->identity = md_key_hash(table->identity, sources[i].name, strlen(sources[i].name));
    }
    return join_shards(table, error);
}

static md_status open_listed(opening *work, const md_open_options *options, md_error *error) {
    md_table *table = work->table;
    MD_TRY(reserve_shards(table, 1, error));
    MD_TRY(md_folder_from_listing(table->storage, work->urls[0],
                                  md_cursor_over(options->listing, options->listing_size),
                                  table->shards, error));
    md_storage_check_cache(table->storage, options->notice, options->context);
    return join_shards(table, error);
}

static const char *copy_text(md_arena *arena, const char *text) {
    return text ? md_arena_text(arena, text, strlen(text)) : NULL;
}

static void end_opening(opening *work) {
    md_sources_free(&work->sources);
    md_table_release(work->table);
}

md_status md_table_open(const char *const *sources, size_t count, const md_open_options *options,
                        md_table **table, md_error *error) {
    static const md_open_options defaults;
    options = options ? options : &defaults;
    if (count == 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "no source was given; name a file or a folder");
    md_watch watch = {
        .progress = options->progress, .notice = options->notice, .context = options->context};
    MD_SCOPED_BY(end_opening)
    opening work = {.url_count = count, .format = options->format, .listed = options->listed};
    MD_TRY(new_table(options, &work.table, error));
    md_indexes *indexes = work.table->indexes;
    const char *saved = options->index;
    if (saved)
        MD_TRY(md_storage_conceal(work.table->storage, saved, &saved, error));
    indexes->saved = copy_text(&indexes->used.arena, saved);
    work.context = (md_open_context){work.table->storage,
                                     copy_text(&indexes->used.arena, options->cache_dir),
                                     indexes,
                                     &watch,
                                     options->images,
                                     options->has_sidecars};
    work.urls = md_arena_zeroed(&work.sources.arena, count, sizeof *work.urls);
    if (!work.urls || indexes->used.arena.ran_short)
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        MD_TRY(md_storage_conceal(work.table->storage, sources[i], &work.urls[i], error));
    MD_TRY(options->listing ? open_listed(&work, options, error) : open_shards(&work, error));
    *table = md_table_retain(work.table);
    return MD_OK;
}

md_status md_table_open_files(const char *const *paths, const int64_t *labels, size_t count,
                              md_table **table, md_error *error) {
    MD_SCOPED_BY(end_opening) opening work = {0};
    MD_TRY(new_table(NULL, &work.table, error));
    MD_TRY(reserve_shards(work.table, 1, error));
    MD_TRY(
        md_folder_from_files(work.table->storage, paths, labels, count, work.table->shards, error));
    MD_TRY(join_shards(work.table, error));
    *table = md_table_retain(work.table);
    return MD_OK;
}

md_status md_table_open_arrow(struct ArrowArrayStream *stream, const char *name, md_table **table,
                              md_error *error) {
    md_shard *shard;
    MD_TRY(md_arrow_import_stream(stream, name, &shard, error));
    MD_SCOPED_BY(end_opening) opening work = {0};
    if (new_table(NULL, &work.table, error) != MD_OK ||
        reserve_shards(work.table, 1, error) != MD_OK) {
        shard->format->close(shard);
        return error->status;
    }
    work.table->shards[0] = shard;
    MD_TRY(join_shards(work.table, error));
    *table = md_table_retain(work.table);
    return MD_OK;
}

md_table *md_table_retain(md_table *table) {
    md_refcount_add(&table->refcount);
    return table;
}

static void close_shards(md_table *table) {
    for (size_t i = 0; !table->lazy && i < table->shard_count; i++)
        if (table->shards[i])
            table->shards[i]->format->close(table->shards[i]);
    md_lazy_free(table->lazy);
    if (table->indexes)
        md_names_free(&table->indexes->used);
    free(table->indexes);
    md_storage_release(table->storage);
    free(table->shards);
    free(table->entries);
    free(table->starts);
}

void md_table_release(md_table *table) {
    if (!table || !md_refcount_drop(&table->refcount))
        return;
    if (table->base)
        md_table_release(table->base);
    else
        close_shards(table);
    md_joint_schema_free(&table->schema);
    free(table->columns.items);
    free(table);
}

md_status md_table_check_shard(md_table *table, size_t shard, md_error *error) {
    const char *path = table->shards[shard]->info.url;
    md_entry now;
    /* A file that is gone has no newer contents. */
    if (!table->entries[shard].version ||
        md_storage_stat(table->storage, path, &now, error) != MD_OK)
        return MD_OK;
    return md_entry_check(&table->entries[shard], &now, path, error);
}

md_status md_table_check(md_table *table, md_error *error) {
    for (size_t i = 0; i < table->shard_count; i++)
        if (!table->lazy || md_lazy_was_opened(table->lazy, i))
            MD_TRY(md_table_check_shard(table, i, error));
    return MD_OK;
}

md_status md_table_confirm(md_table *table, md_error *error) {
    return table->lazy ? md_lazy_confirm(table->lazy, error) : MD_OK;
}

size_t md_table_shard_of(const md_table *table, int64_t row) {
    return md_find_run(table->starts, table->shard_count, row);
}

int64_t md_table_length(const md_table *table) {
    return table->length;
}

const char *md_table_format(const md_table *table) {
    return table->shards[0]->format->name;
}

uint64_t md_table_identity(const md_table *table) {
    return table->identity;
}

const md_field *md_table_field(const md_table *table, size_t index) {
    return index < table->schema.fields.count ? &table->schema.fields.items[index] : NULL;
}

const md_file_info *md_table_file(const md_table *table, size_t index) {
    return index < table->shard_count ? &table->shards[index]->info : NULL;
}
