#include "format/parquet/page_index.h"

#include "base/random.h"
#include "format/index/cache.h"
#include "format/parquet/cache.h"
#include "format/parquet/page_list.h"
#include "storage/ranges.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* The offset indexes of all columns lie together, so one read usually gets those wanted. */
    INDEX_GAP_BYTES = 64 << 10,
};

/* On an estimate from the average of a chunk. */
#define EVEN_MARGIN 1.0625

md_pq_sums md_pq_sums_before(const md_pq_page_index *index, size_t page) {
    if (index->sums)
        return index->sums[page];
    double stored = (double)(index->offsets[page] - index->offsets[0]);
    uint64_t values = (uint64_t)(stored * index->values_per_byte);
    return (md_pq_sums){.plain_size = (uint64_t)(stored * index->plain_per_byte),
                        .values = values + (uint64_t)md_pq_first_row(index, page)};
}

void md_pq_index_free(md_pq_page_index *index) {
    if (!index)
        return;
    for (size_t i = 0; index->cached && i < index->count; i++)
        md_pq_cache_drop(&index->cached[i]);
    md_pq_cache_drop(&index->cached_dictionary);
    free(index->offsets);
    free(index->starts);
    free(index->sums);
    free(index->cached);
    free(index);
}

static md_pq_page_index *new_index(size_t count, bool has_starts, bool has_sums) {
    md_pq_page_index *index = calloc(1, sizeof *index);
    if (!index)
        return NULL;
    index->count = count;
    index->offsets = calloc(count + 1, sizeof *index->offsets);
    index->starts = has_starts ? calloc(count + 1, sizeof *index->starts) : NULL;
    index->cached = has_starts ? calloc(count + 1, sizeof(md_pq_cached *)) : NULL;
    index->sums = has_sums ? calloc(count + 1, sizeof *index->sums) : NULL;
    if (index->offsets && (!has_starts || (index->starts && index->cached)) &&
        (!has_sums || index->sums))
        return index;
    md_pq_index_free(index);
    return NULL;
}

static md_status publish(const md_pq_page_list *list, md_error *error) {
    const md_pq_chunk_ref *ref = list->ref;
    size_t count = list->pages.count;
    md_pq_page_index *index = new_index(count, (int64_t)count != ref->rows, !list->is_even);
    if (!index)
        return md_fail_memory(error);
    md_pq_sums sums = {0};
    for (size_t i = 0; i <= count; i++) {
        md_pq_page_location page =
            i < count ? list->pages.items[i]
                      : (md_pq_page_location){.offset = list->end, .first_row = ref->rows};
        index->offsets[i] = page.offset;
        if (index->starts)
            index->starts[i] = page.first_row;
        sums.begins_mid_row = page.begins_mid_row;
        if (index->sums)
            index->sums[i] = sums;
        sums.plain_size += page.plain_size;
        sums.values += page.values;
        if (page.uses_dictionary && index->offsets[0] > ref->chunk->offset)
            index->dictionary_pages = i + 1;
    }
    const md_pq_chunk *chunk = ref->chunk;
    double margin = chunk->codec == MD_CODEC_NONE ? 1 : EVEN_MARGIN;
    index->plain_per_byte = margin * (double)chunk->plain_size / (double)chunk->size;
    if (ref->leaf->is_list)
        index->values_per_byte = EVEN_MARGIN * (double)chunk->values / (double)chunk->size;
    index->dictionary_plain_size = list->dictionary_plain_size;
    md_pq_page_index *none = NULL;
    if (!atomic_compare_exchange_strong(&ref->chunk->page_index, &none, index))
        md_pq_index_free(index);
    return MD_OK;
}

/* The page lists of some chunks of one file. Those with an offset index come first. */
typedef struct index_job {
    md_pq_page_list *lists;
    size_t count;
    md_object *object;
    md_fetch_list offset_indexes;
} index_job;

static md_status fill_job(void *context, size_t i, md_error *error) {
    const index_job *all = context;
    const md_fetch_list *fetched = &all->offset_indexes;
    md_cursor offsets = i < fetched->count ? fetched->items[i].bytes : (md_cursor){0};
    all->lists[i].pages.count = 0;
    return md_pq_page_list_fill(&all->lists[i], offsets, error);
}

static md_status fill_lists(index_job *all, md_error *error) {
    for (size_t i = 0; i < all->count && all->lists[i].ref->chunk->index_size; i++) {
        const md_pq_chunk *chunk = all->lists[i].ref->chunk;
        MD_TRY(
            md_fetch_list_add(&all->offset_indexes, chunk->index_offset, chunk->index_size, error));
    }
    MD_TRY(md_fetch_list_run(&all->offset_indexes, all->object, INDEX_GAP_BYTES, error));
    return md_reads_run(all->object, fill_job, all, all->count, error);
}

/* For each list, the index cache has four words and then its pages. */
static md_status build_blob(void *context, md_index_output *output, md_error *error) {
    index_job *all = context;
    MD_TRY(fill_lists(all, error));
    for (const md_pq_page_list *list = all->lists; list < all->lists + all->count; list++) {
        size_t size = list->pages.count * sizeof(md_pq_page_location);
        uint64_t head[] = {list->end, list->dictionary_plain_size, list->is_even, size};
        MD_TRY(md_bytes_append(&output->blob.bytes, head, sizeof head, error));
        MD_TRY(md_bytes_append(&output->blob.bytes, list->pages.items, size, error));
    }
    return MD_OK;
}

static md_status load_blob(void *context, md_buffer *blob, md_error *error) {
    const index_job *all = context;
    md_cursor cursor = md_cursor_over(blob->data, blob->size);
    for (md_pq_page_list *list = all->lists; list < all->lists + all->count; list++) {
        list->end = md_cursor_le(&cursor, sizeof(uint64_t));
        list->dictionary_plain_size = md_cursor_le(&cursor, sizeof(uint64_t));
        list->is_even = md_cursor_le(&cursor, sizeof(uint64_t));
        md_cursor pages = md_cursor_split(&cursor, md_cursor_le(&cursor, sizeof(uint64_t)));
        md_pq_page_location page;
        for (list->pages.count = 0; pages.left >= sizeof page;) {
            memcpy(&page, md_cursor_take(&pages, sizeof page), sizeof page);
            MD_TRY(md_vector_push(&list->pages, page, error));
        }
        if (cursor.failed || !md_pq_page_list_fits(list))
            return md_fail(error, MD_ERROR_FORMAT, "%s: the index of its pages is damaged",
                           all->object->url);
    }
    return MD_OK;
}

/* Worth it because, with no offset index, a list takes a request for each page in turn. */
static md_status fill_through_cache(index_job *all, const md_open_context *context,
                                    md_error *error) {
    /* Each choice of columns has an index of its own. */
    uint64_t chunks = all->object->size;
    for (size_t i = 0; i < all->count; i++)
        chunks = md_key_derive(chunks, all->lists[i].ref->chunk->offset);
    char kind[32];
    snprintf(kind, sizeof kind, "parquet2-%016" PRIx64, chunks);
    md_index_job job = {
        .kind = kind,
        .url = all->object->url,
        .version = all->object->version,
        .context = all,
        .build = build_blob,
        .load = load_blob,
    };
    return md_index_open(context, &job, error);
}

md_status md_pq_indexes_load(const md_pq_chunk_ref *refs, size_t count, bool keep,
                             md_error *error) {
    MD_SCOPED MD_VECTOR(md_pq_page_list) lists = {0};
    for (int is_indexed = 1; is_indexed >= 0; is_indexed--)
        for (size_t i = 0; i < count; i++)
            if (!refs[i].chunk->page_index && (refs[i].chunk->index_size > 0) == is_indexed)
                MD_TRY(md_vector_push(&lists, (md_pq_page_list){.ref = &refs[i]}, error));
    if (!lists.count)
        return MD_OK;
    index_job all = {lists.items, lists.count, .object = refs->file->object};
    md_status status = keep && refs->file->context.cache_dir
                           ? fill_through_cache(&all, &refs->file->context, error)
                           : fill_lists(&all, error);
    md_fetch_list_free(&all.offset_indexes);
    for (size_t i = 0; i < all.count; i++) {
        if (status == MD_OK)
            status = publish(&all.lists[i], error);
        free(all.lists[i].pages.items);
    }
    return status;
}
