/* Finding one chunk's pages, to make its map from. "Page" means what it does in map.h. */
#ifndef MD_FORMAT_PARQUET_SURVEY_H
#define MD_FORMAT_PARQUET_SURVEY_H

#include "format/parquet/file.h"

typedef struct md_pq_sighting {
    uint64_t offset;
    int64_t first_row;
    uint64_t plain_size, values;
    bool begins_mid_row, uses_dictionary;
} md_pq_sighting;

/* Set `place` and zero the rest; free `pages` at the end. */
typedef struct md_pq_survey {
    const md_pq_place *place;
    MD_VECTOR(md_pq_sighting) pages;
    uint64_t end; /* of the last page */
    uint64_t dictionary_plain_size;
    bool has_unencoded_sizes; /* in `plain_size`, from the offset index */
    /* A page's uncompressed size, and its count of list elements, go by its stored size. */
    bool is_even;
} md_pq_survey;

/* From the chunk's offset index; or from the pages' headers, if `index` is empty or damaged. */
md_status md_pq_survey_run(md_pq_survey *survey, md_cursor index, md_error *error);

/* Whether the pages lie in order within their chunk, and cover its rows. */
bool md_pq_survey_fits(const md_pq_survey *survey);

/* ---- survey_cache.c ---- */

typedef md_status md_pq_surveys_fn(md_pq_survey *surveys, size_t count, md_error *error);

/* Fills surveys of one file from the index cache, or else by `run`, and keeps what that found. */
md_status md_pq_surveys_recall(md_pq_survey *surveys, size_t count, md_pq_surveys_fn *run,
                               md_error *error);

#endif
