/* Reading all of a source through the public interface, for fuzzing and for failing allocations. */
#ifndef MD_TESTS_READING_H
#define MD_TESTS_READING_H

#include "base/random.h"
#include "check.h"

enum {
    MOST_OUTPUTS = 16,
    MOST_SCANNED = 48,
};

static inline uint64_t hash_text(uint64_t hash, const char *text) {
    return text ? md_key_hash(hash, text, strlen(text)) : hash;
}

static inline uint64_t hash_item(uint64_t hash, const md_array *item) {
    if (!item || item->type == MD_TYPE_UNSUPPORTED)
        return hash + 1;
    for (int64_t i = 0; item->type >= MD_TYPE_LIST && i < item->shape[0]; i++)
        hash = hash_item(hash, (const md_array *)item->data + i);
    return item->type >= MD_TYPE_LIST ? hash : md_key_hash(hash, item->data, item->size);
}

/* Goes over every byte of a batch, and frees it. Only a bad sample is no failure. */
static inline md_status hash_batch(md_batch *batch, uint64_t *hash) {
    md_status status = md_batch_check(batch, &check_error);
    for (size_t column = 0; status == MD_OK && column < md_batch_width(batch); column++) {
        for (int64_t slot = 0; slot < md_batch_length(batch); slot++)
            *hash = hash_item(*hash, md_batch_item(batch, column, slot));
    }
    const md_bad_sample *bad;
    for (size_t i = 0; (bad = md_batch_bad_sample(batch, i)); i++)
        *hash = hash_text(hash_text(hash_text(*hash, bad->key), bad->file), bad->cause);
    md_batch_free(batch);
    return status == MD_ERROR_SAMPLE ? MD_OK : status;
}

/* Its first samples together, its last one alone, and its blocks. */
static inline md_status hash_dataset(md_dataset *dataset, int64_t length, uint64_t *hash) {
    md_batch *batch;
    int64_t count = length < MOST_SCANNED ? length : MOST_SCANNED;
    md_status status = md_dataset_scan(dataset, 0, count, &batch, &check_error);
    if (status == MD_OK)
        status = hash_batch(batch, hash);
    if (status == MD_OK && length > 0)
        status = md_dataset_get(dataset, length - 1, NULL, 0, &batch, &check_error);
    if (status == MD_OK && length > 0)
        status = hash_batch(batch, hash);
    md_view *view = NULL;
    if (status == MD_OK)
        status = md_view_new(&(md_view_options){&dataset, .part_count = 1}, &view, &check_error);
    if (status == MD_OK)
        *hash = md_key_derive(*hash, (uint64_t)md_view_describe(view)->length);
    md_view_release(view);
    return status;
}

static inline md_status hash_outputs(md_table *table, const md_output *outputs, size_t count,
                                     uint64_t *hash) {
    md_dataset *dataset = NULL;
    int64_t length = md_table_length(table);
    md_status status = md_dataset_new(table, outputs, count, length, &dataset, &check_error);
    if (status == MD_OK)
        status = hash_dataset(dataset, length, hash);
    md_dataset_release(dataset);
    return status;
}

/* Through a table that has its last row twice, and a column of its own. */
static inline md_status hash_joined(md_table *table, md_output output, uint64_t *hash) {
    int64_t last = md_table_length(table) - 1, rows[] = {last, 0, last}, ends[] = {1, 1, 3};
    md_given_column column = {{"given", .type = MD_TYPE_TEXT}, "abc", 3, .ends = ends};
    md_table *joined = NULL;
    md_status status = md_table_join(table, rows, 3, &column, 1, &joined, &check_error);
    if (status == MD_OK)
        status = hash_outputs(joined, (md_output[]){output, {.field = "given"}}, 2, hash);
    md_table_release(joined);
    return status;
}

/* Every readable field and the keys; and then the last field alone, which is read another way. */
static inline md_status hash_source(const char *url, const md_open_options *options,
                                    uint64_t *hash) {
    md_table *table;
    md_status status = md_table_open(&url, 1, options, &table, &check_error);
    if (status != MD_OK)
        return status;
    md_output outputs[MOST_OUTPUTS] = {{.field = "__key__"}};
    size_t count = 1;
    const md_field *field;
    for (size_t i = 0; (field = md_table_field(table, i)); i++) {
        *hash = hash_text(hash_text(*hash, field->name), field->reason) + field->type;
        for (size_t k = 0; k < field->class_count; k++)
            *hash = hash_text(*hash, field->classes[k]);
        if (field->type != MD_TYPE_UNSUPPORTED && count < MOST_OUTPUTS)
            outputs[count++] = (md_output){.field = field->name, .allows_null = true};
        if (field->type == MD_TYPE_NESTED && count < MOST_OUTPUTS)
            outputs[count++] =
                (md_output){.field = field->name, .allows_null = true, .member = "a"};
    }
    status = hash_outputs(table, outputs, count, hash);
    if (status == MD_OK)
        status = hash_outputs(table, &outputs[count - 1], 1, hash);
    if (status == MD_OK && md_table_length(table) > 0)
        status = hash_joined(table, outputs[count - 1], hash);
    md_table_release(table);
    return status;
}

#endif
