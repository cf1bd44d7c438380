/* Surveys in the index cache. With no offset index, one takes a request for each page in turn. */
#include "base/random.h"
#include "format/index.h"
#include "format/parquet/survey.h"

#include <inttypes.h>
#include <stdio.h>

/* The blob is 64-bit words. For each survey: these, then a page's words for each page. */
enum {
    PAGE_COUNT,
    END,
    DICTIONARY_SIZE,
    IS_EVEN,
    SURVEY_WORDS
};
enum {
    OFFSET,
    FIRST_ROW,
    PLAIN_SIZE,
    VALUES,
    FLAGS,
    PAGE_WORDS
};
enum {
    BEGINS_MID_ROW = 1,
    USES_DICTIONARY = 2
};

typedef struct recall {
    md_pq_survey *surveys;
    size_t count;
    md_pq_surveys_fn *run;
} recall;

static md_status save_survey(const md_pq_survey *survey, md_bytes *blob, md_error *error) {
    uint64_t head[SURVEY_WORDS] = {
        [PAGE_COUNT] = survey->pages.count,
        [END] = survey->end,
        [DICTIONARY_SIZE] = survey->dictionary_plain_size,
        [IS_EVEN] = survey->is_even,
    };
    MD_TRY(md_bytes_append(blob, head, sizeof head, error));
    for (size_t i = 0; i < survey->pages.count; i++) {
        const md_pq_sighting *page = &survey->pages.items[i];
        uint64_t words[PAGE_WORDS] = {
            [OFFSET] = page->offset,
            [FIRST_ROW] = (uint64_t)page->first_row,
            [PLAIN_SIZE] = page->plain_size,
            [VALUES] = page->values,
            [FLAGS] = (page->begins_mid_row ? BEGINS_MID_ROW : 0) |
                      (page->uses_dictionary ? USES_DICTIONARY : 0),
        };
        MD_TRY(md_bytes_append(blob, words, sizeof words, error));
    }
    return MD_OK;
}

static md_status build(void *context, md_index_draft *draft, md_error *error) {
    const recall *state = context;
    for (size_t i = 0; i < state->count; i++)
        state->surveys[i].pages.count = 0;
    MD_TRY(state->run(state->surveys, state->count, error));
    for (size_t i = 0; i < state->count; i++)
        MD_TRY(save_survey(&state->surveys[i], &draft->blob, error));
    return MD_OK;
}

static void take_words(md_cursor *blob, uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        words[i] = md_cursor_le(blob, sizeof *words);
}

static md_status load_survey(md_pq_survey *survey, md_cursor *blob, md_error *error) {
    uint64_t head[SURVEY_WORDS], words[PAGE_WORDS];
    take_words(blob, head, SURVEY_WORDS);
    survey->end = head[END];
    survey->dictionary_plain_size = head[DICTIONARY_SIZE];
    survey->is_even = head[IS_EVEN];
    for (survey->pages.count = 0; survey->pages.count < head[PAGE_COUNT] && !blob->failed;) {
        take_words(blob, words, PAGE_WORDS);
        md_pq_sighting page = {
            .offset = words[OFFSET],
            .first_row = (int64_t)words[FIRST_ROW],
            .plain_size = words[PLAIN_SIZE],
            .values = words[VALUES],
            .begins_mid_row = words[FLAGS] & BEGINS_MID_ROW,
            .uses_dictionary = words[FLAGS] & USES_DICTIONARY,
        };
        MD_TRY(md_vector_push(&survey->pages, page, error));
    }
    if (blob->failed || !md_pq_survey_fits(survey))
        return md_fail(error, MD_ERROR_FORMAT, "%s: the index of its pages is damaged",
                       survey->place->file->object->url);
    return MD_OK;
}

static md_status load(void *context, md_buffer *blob, md_error *error) {
    const recall *state = context;
    md_cursor cursor = md_cursor_over(blob->data, blob->size);
    for (size_t i = 0; i < state->count; i++)
        MD_TRY(load_survey(&state->surveys[i], &cursor, error));
    return MD_OK;
}

md_status md_pq_surveys_recall(md_pq_survey *surveys, size_t count, md_pq_surveys_fn *run,
                               md_error *error) {
    const md_pq_file *file = surveys->place->file;
    /* Each choice of columns has an index of its own. */
    uint64_t chunks = file->object->size;
    for (size_t i = 0; i < count; i++)
        chunks = md_key_derive(chunks, surveys[i].place->chunk->offset);
    char kind[32];
    snprintf(kind, sizeof kind, "parquet1-%016" PRIx64, chunks);
    md_open_context context = {.storage = file->object->storage, .cache_dir = file->cache_dir};
    md_index_job job = {
        .kind = kind,
        .url = file->object->url,
        .version = file->object->version,
        .context = &(recall){surveys, count, run},
        .build = build,
        .load = load,
    };
    return md_index_open(&context, &job, error);
}
