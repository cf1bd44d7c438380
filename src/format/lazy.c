#include "format/lazy.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/thread.h"
#include "format/outline.h"

#include <unistd.h>

enum {
    CONFIRMING_THREADS = 64,
    /* A shard is idle once others have been read for IDLE_BYTES, or so many of them wholly. */
    IDLE_SHARDS = 256,
    SWEEPS_IN_IDLE_TIME = 4,
};
#define IDLE_BYTES (UINT64_C(1024) * MD_BLOCK_BYTES)
#define OPENING_POLL MD_MILLISECOND

/* Its copy in the arena, which is the last one that was made if it is the same. */
static md_pack *copy_pack(md_lazy_shards *lazy, const md_source *source, size_t number) {
    if (!source->pack || (number > 0 && source[-1].pack == source->pack))
        return source->pack ? lazy->shards[number - 1].pack : NULL;
    md_pack *pack = md_arena_zeroed(&lazy->arena, 1, sizeof *pack);
    if (pack)
        pack->manifest = md_text(&lazy->arena, "%s", source->pack->manifest);
    return pack;
}

md_status md_lazy_new(const md_open_context *context, const md_sources *sources, md_entry *entries,
                      md_lazy_shards **lazy, md_error *error) {
    size_t count = sources->found.count;
    md_lazy_shards *made = *lazy = calloc(1, sizeof *made + count * sizeof *made->shards);
    if (!made)
        return md_fail_memory(error);
    *made = (md_lazy_shards){*context, context->indexes, entries, .count = count};
    made->context.watch = NULL;
    for (size_t i = 0; i < count; i++) {
        const md_source *source = &sources->found.items[i];
        made->shards[i] = (md_lazy_shard){
            .stub = {source->format, .info.url = md_text(&made->arena, "%s", source->url)},
            .pack = copy_pack(made, source, i),
            .head = source->listed.head};
        made->name = md_key_hash(made->name, source->url, strlen(source->url));
    }
    return md_texts_status(&made->arena, error);
}

void md_lazy_free(md_lazy_shards *lazy) {
    if (!lazy)
        return;
    for (size_t i = 0; i < lazy->count; i++)
        md_buffer_release(lazy->shards[i].open);
    md_arena_free(&lazy->arena);
    free(lazy);
}

/* ---- Checking ---- */

md_status md_lazy_watch_packs(md_lazy_shards *lazy, md_error *error) {
    for (size_t i = 0; i < lazy->count; i++) {
        md_pack *pack = lazy->shards[i].pack;
        md_entry entry;
        if (lazy->entries[i].version || (i > 0 && pack == lazy->shards[i - 1].pack))
            continue;
        MD_TRY(md_storage_stat(lazy->context.storage, pack->manifest, &entry, error));
        pack->version = entry.version;
    }
    return MD_OK;
}

static md_status fail_outdated(md_lazy_shards *lazy, size_t number, bool is_gone, md_error *error) {
    const md_lazy_shard *own = &lazy->shards[number];
    if (lazy->is_unconfirmed)
        md_index_forget(&lazy->context, &lazy->catalog);
    md_error_set(error, MD_ERROR_STORAGE, "%s: the file %s since it was listed%s; %s",
                 own->stub.info.url, is_gone ? "has gone" : "changed",
                 own->pack ? " in the pack's " MD_MANIFEST_NAME : "",
                 own->pack              ? "copy it again, or if the pack is a new one, open that"
                 : lazy->indexes->saved ? "save the index again, and open the dataset again"
                                        : "open the dataset again");
    error->system_code = is_gone ? ENOENT : 0;
    return MD_ERROR_STORAGE;
}

/* A remote pack lists no versions. But another shard has another head, and another pack has
 * another manifest. */
static md_status is_as_packed(const md_lazy_shards *lazy, const md_lazy_shard *own,
                              const md_shard *shard, bool *is_same, md_error *error) {
    MD_SCOPED_BUFFER *head = NULL;
    if (own->head)
        MD_TRY(md_object_fetch(shard->object, 0, MD_MIN(shard->info.size, MD_SINK_HEAD_BYTES),
                               &head, error));
    md_entry now = {.version = own->pack->version};
    md_status status =
        now.version ? md_storage_stat(lazy->context.storage, own->pack->manifest, &now, error)
                    : MD_OK;
    *is_same = now.version == own->pack->version &&
               (!head || md_manifest_head(head->data, head->size) == own->head);
    return status == MD_ERROR_STORAGE && error->system_code == ENOENT ? MD_OK : status;
}

static md_status check(md_lazy_shards *lazy, size_t number, const md_shard *shard, uint64_t version,
                       md_error *error) {
    const md_lazy_shard *own = &lazy->shards[number];
    MD_SCOPED md_byte_writer outline = {0};
    md_outline_encode(shard, &outline);
    MD_TRY(md_byte_writer_status(&outline, error));
    bool is_same =
        shard->info.size == own->stub.info.size && shard->info.rows == own->stub.info.rows &&
        shard->identity == own->stub.identity && outline.bytes.count == own->outline.left &&
        memcmp(outline.bytes.items, own->outline.at, own->outline.left) == 0;
    if (is_same && !strstr(shard->info.url, "://")) {
        md_entry now;
        MD_TRY(md_storage_stat(lazy->context.storage, shard->info.url, &now, error));
        is_same = md_entry_check(&lazy->entries[number], &now, shard->info.url, error) == MD_OK;
    } else if (is_same && (version || !own->pack)) {
        is_same = shard->info.version == version;
    } else if (is_same) {
        MD_TRY(is_as_packed(lazy, own, shard, &is_same, error));
    }
    return is_same ? MD_OK : fail_outdated(lazy, number, false, error);
}

md_status md_lazy_check_adopted(md_lazy_shards *lazy, size_t number, md_error *error) {
    return check(lazy, number, (const md_shard *)lazy->shards[number].open->data, 0, error);
}

static md_status confirm_shard(void *context, size_t number, md_error *error) {
    md_lazy_shards *lazy = context;
    const md_file_info *info = &lazy->shards[number].stub.info;
    md_entry now;
    md_status status = md_storage_stat(lazy->context.storage, info->url, &now, error);
    if (status == MD_OK ? now.version != info->version : error->system_code == ENOENT)
        return fail_outdated(lazy, number, status != MD_OK, error);
    return status;
}

md_status md_lazy_confirm(md_lazy_shards *lazy, md_error *error) {
    if (lazy->is_unconfirmed)
        MD_TRY(md_parallel_run(confirm_shard, lazy, lazy->count, CONFIRMING_THREADS, NULL, error));
    lazy->is_unconfirmed = false;
    return MD_OK;
}

/* ---- Closing ---- */

/* Rows that point into a shard hold it, and may outlast its table. */
static void close_held(md_buffer *holder) {
    md_shard *shard = (md_shard *)holder->data;
    shard->format->close(shard);
    md_storage_release(holder->context);
    md_buffer_destroy(holder);
}

/* One that could not be checked again, or would have to be scanned again, stays open. */
static void close_if_older(md_lazy_shards *lazy, md_lazy_shard *own, uint64_t time) {
    md_lock(own);
    md_buffer *open =
        own->used_at < time && own->version && !lazy->indexes->is_lossy ? own->open : NULL;
    own->open = open ? NULL : own->open;
    md_unlock(own);
    lazy->open_count -= open != NULL;
    md_buffer_release(open);
}

void md_lazy_count_read(md_lazy_shards *lazy, size_t number, int64_t rows, uint64_t bytes) {
    double share = (double)rows / (double)MD_MAX(lazy->shards[number].stub.info.rows, 1);
    uint64_t step = MD_MAX(bytes, (uint64_t)(share * IDLE_BYTES / IDLE_SHARDS));
    uint64_t now = atomic_fetch_add(&lazy->clock, step) + step, due = lazy->next_sweep;
    if (now < MD_MAX(due, IDLE_BYTES) ||
        !atomic_compare_exchange_strong(&lazy->next_sweep, &due,
                                        now + IDLE_BYTES / SWEEPS_IN_IDLE_TIME))
        return;
    for (size_t i = 0; i < lazy->count; i++)
        close_if_older(lazy, &lazy->shards[i], now - IDLE_BYTES);
}

/* So many are open only under random reads, for which any is as good to close as another. */
static void make_room(md_lazy_shards *lazy) {
    for (size_t i = 0; i < MD_MOST_OPEN_SHARDS && lazy->open_count >= MD_MOST_OPEN_SHARDS; i++)
        close_if_older(lazy, &lazy->shards[lazy->hand++ % lazy->count], UINT64_MAX);
}

/* ---- Opening ---- */

static md_status take_over(md_lazy_shards *lazy, md_lazy_shard *own, md_shard *shard,
                           md_shard_ref *ref, md_error *error) {
    md_buffer *holder = md_buffer_wrap(shard, 0);
    if (!holder) {
        shard->format->close(shard);
        return md_fail_memory(error);
    }
    holder->recycle = close_held;
    holder->context = md_storage_retain(lazy->context.storage);
    make_room(lazy);
    lazy->open_count++;
    md_lock(own);
    own->open = holder;
    own->version = shard->info.version;
    own->used_at = lazy->clock;
    *ref = (md_shard_ref){shard, md_buffer_retain(holder), ++own->openings};
    md_unlock(own);
    return MD_OK;
}

md_status md_lazy_adopt(md_lazy_shards *lazy, size_t number, md_shard *shard, md_error *error) {
    MD_SCOPED_SHARD ref = {0};
    return take_over(lazy, &lazy->shards[number], shard, &ref, error);
}

static md_status open_shard(md_lazy_shards *lazy, size_t number, uint64_t version,
                            md_shard_ref *ref, md_error *error) {
    md_lazy_shard *own = &lazy->shards[number];
    md_source source = {own->stub.format, .url = own->stub.info.url};
    md_shard *shard;
    md_status status = md_source_open(&lazy->context, &source, &shard, error);
    if (status == MD_ERROR_STORAGE && error->system_code == ENOENT)
        return fail_outdated(lazy, number, true, error);
    md_entry now;
    if (status == MD_ERROR_FORMAT &&
        md_storage_stat(lazy->context.storage, source.url, &now, &(md_error){0}) == MD_OK &&
        now.size != own->stub.info.size)
        return fail_outdated(lazy, number, false, error);
    MD_TRY(status);
    if ((status = check(lazy, number, shard, version, error)) == MD_OK)
        return take_over(lazy, own, shard, ref, error);
    shard->format->close(shard);
    return status;
}

md_status md_lazy_get(md_lazy_shards *lazy, size_t number, md_shard_ref *ref, md_error *error) {
    md_lazy_shard *own = &lazy->shards[number];
    for (;;) {
        md_lock(own);
        md_buffer *open = own->open;
        /* An opener in another process is one that a fork left behind. */
        bool is_mine = !open && own->opener != getpid();
        uint64_t version = own->version;
        own->opener = is_mine ? getpid() : own->opener;
        own->used_at = lazy->clock;
        if (open)
            *ref = (md_shard_ref){(md_shard *)open->data, md_buffer_retain(open), own->openings};
        md_unlock(own);
        if (open)
            return MD_OK;
        if (is_mine) {
            md_status status = open_shard(lazy, number, version, ref, error);
            md_lock(own);
            own->opener = 0;
            md_unlock(own);
            return status;
        }
        MD_TRY(md_stop_sleep_until(md_clock_now() + OPENING_POLL, error));
    }
}

bool md_lazy_was_opened(md_lazy_shards *lazy, size_t number) {
    md_lock(&lazy->shards[number]);
    bool was_opened = lazy->shards[number].openings > 0;
    md_unlock(&lazy->shards[number]);
    return was_opened;
}
