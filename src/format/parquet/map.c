#include "format/parquet/map.h"

#include "format/parquet/cache.h"
#include "format/parquet/survey.h"
#include "storage/ranges.h"

#include <stdlib.h>

enum {
    /* The offset indexes of all columns lie together, so one read usually gets those wanted. */
    INDEX_GAP_BYTES = 64 << 10,
};

/* On an estimate from the average of a chunk. */
#define EVEN_MARGIN 1.0625

void md_pq_map_free(md_pq_map *map) {
    if (!map)
        return;
    for (size_t i = 0; map->cached && i < map->count; i++)
        md_pq_cache_drop(&map->cached[i]);
    md_pq_cache_drop(&map->cached_dictionary);
    free(map->offsets);
    free(map->starts);
    free(map->sums);
    free(map->cached);
    free(map);
}

static md_pq_map *new_map(size_t count, bool has_starts, bool has_sums) {
    md_pq_map *map = calloc(1, sizeof *map);
    if (!map)
        return NULL;
    map->count = count;
    map->offsets = calloc(count + 1, sizeof *map->offsets);
    map->starts = has_starts ? calloc(count + 1, sizeof *map->starts) : NULL;
    map->cached = has_starts ? calloc(count + 1, sizeof(md_pq_cached *)) : NULL;
    map->sums = has_sums ? calloc(count + 1, sizeof *map->sums) : NULL;
    if (map->offsets && (!has_starts || (map->starts && map->cached)) && (!has_sums || map->sums))
        return map;
    md_pq_map_free(map);
    return NULL;
}

static md_status publish_map(const md_pq_survey *survey, md_error *error) {
    const md_pq_place *place = survey->place;
    size_t count = survey->pages.count;
    md_pq_map *map = new_map(count, (int64_t)count != place->rows, !survey->is_even);
    if (!map)
        return md_fail_memory(error);
    md_pq_sums sums = {0};
    for (size_t i = 0; i <= count; i++) {
        md_pq_sighting page =
            i < count ? survey->pages.items[i]
                      : (md_pq_sighting){.offset = survey->end, .first_row = place->rows};
        map->offsets[i] = page.offset;
        if (map->starts)
            map->starts[i] = page.first_row;
        sums.begins_mid_row = page.begins_mid_row;
        if (map->sums)
            map->sums[i] = sums;
        sums.plain_size += page.plain_size;
        sums.values += page.values;
        if (page.uses_dictionary && map->offsets[0] > place->chunk->offset)
            map->dictionary_pages = i + 1;
    }
    const md_pq_chunk *chunk = place->chunk;
    double margin = chunk->codec == MD_PQ_UNCOMPRESSED ? 1 : EVEN_MARGIN;
    map->plain_per_byte = margin * (double)chunk->plain_size / (double)chunk->size;
    if (place->leaf->is_list)
        map->values_per_byte = EVEN_MARGIN * (double)chunk->values / (double)chunk->size;
    map->dictionary_plain_size = survey->dictionary_plain_size;
    md_pq_map *none = NULL;
    if (!atomic_compare_exchange_strong(&place->chunk->map, &none, map))
        md_pq_map_free(map);
    return MD_OK;
}

typedef struct survey_team {
    md_pq_survey *surveys;
    md_fetch_list indexes; /* of the first surveys, which are those that have one */
} survey_team;

static md_status survey_job(void *context, size_t index, md_error *error) {
    const survey_team *team = context;
    md_cursor offsets =
        index < team->indexes.count ? team->indexes.items[index].bytes : (md_cursor){0};
    return md_pq_survey_run(&team->surveys[index], offsets, error);
}

static md_status run_surveys(md_pq_survey *surveys, size_t count, md_error *error) {
    survey_team team = {.surveys = surveys};
    md_object *object = surveys->place->file->object;
    md_status status = MD_OK;
    for (size_t i = 0; i < count && surveys[i].place->chunk->index_size && status == MD_OK; i++) {
        const md_pq_chunk *chunk = surveys[i].place->chunk;
        status = md_fetch_list_add(&team.indexes, chunk->index_offset, chunk->index_size, error);
    }
    if (status == MD_OK)
        status = md_fetch_list_run(&team.indexes, object, INDEX_GAP_BYTES, error);
    if (status == MD_OK)
        status = md_reads_run(object, survey_job, &team, count, error);
    md_fetch_list_free(&team.indexes);
    return status;
}

md_status md_pq_maps_load(const md_pq_place *places, size_t count, bool keep, md_error *error) {
    MD_VECTOR(md_pq_survey) surveys = {0};
    MD_TRY(md_vector_reserve(&surveys, count, error));
    for (int is_indexed = 1; is_indexed >= 0; is_indexed--)
        for (size_t i = 0; i < count; i++)
            if (!places[i].chunk->map && (places[i].chunk->index_size > 0) == is_indexed)
                surveys.items[surveys.count++] = (md_pq_survey){.place = &places[i]};
    md_status status = MD_OK;
    if (surveys.count)
        status = keep && places->file->cache_dir
                     ? md_pq_surveys_recall(surveys.items, surveys.count, run_surveys, error)
                     : run_surveys(surveys.items, surveys.count, error);
    for (size_t i = 0; i < surveys.count; i++) {
        if (status == MD_OK)
            status = publish_map(&surveys.items[i], error);
        free(surveys.items[i].pages.items);
    }
    free(surveys.items);
    return status;
}
