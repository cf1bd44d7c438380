/* The data file of an LMDB, read without liblmdb: no mapping, and no locks. A scan takes its keys
 * from the tree, and its fields from the values. */
#include "base/magic.h"
#include "base/random.h"
#include "format/lmdb/keys.h"
#include "format/records/read.h"
#include "format/records/reserved.h"
#include "format/value/encoding.h"
#include "storage/readahead.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* So many values, from all over, say how they are encoded. */
    PROBE_ROWS = 128,
    PROBE_BYTES = 16 << 20,
    PROBE_THREADS = 32,
    LONGEST_LISTING = 512,
};

typedef struct lmdb_scan {
    md_lmdb_file file;
    md_record_builder *builder;
    md_lmdb_entries entries;
    md_lmdb_entries databases;
    md_record_range classes, listed_keys;
    md_error *error;
} lmdb_scan;

/* The values that are looked at first. */
typedef struct probes {
    md_object *object;
    size_t count, too_large;
    md_record_range ranges[PROBE_ROWS];
    md_buffer *values[PROBE_ROWS];
} probes;

/* Adds a tree's samples to the entries, and sets aside what else it has. */
static md_status walk(lmdb_scan *scan, const md_lmdb_tree *tree) {
    size_t kept = scan->entries.count;
    MD_TRY(md_lmdb_walk(&scan->file, tree, &scan->entries, scan->error));
    bool has_integer_keys = tree->flags & MD_LMDB_INTEGER_KEYS;
    scan->builder->coding.key_form = has_integer_keys ? MD_KEYS_INTEGER : MD_KEYS_BYTES;
    for (size_t i = kept; i < scan->entries.count; i++) {
        md_lmdb_entry entry = scan->entries.items[i];
        md_cursor key = md_lmdb_key(&entry);
        if (entry.is_database)
            MD_TRY(md_vector_push(&scan->databases, entry, scan->error));
        else if (md_cursor_equals(key, MD_RECORD_CLASSES))
            scan->classes = entry.value;
        else if (md_cursor_equals(key, MD_RECORD_EXIF_ROTATE))
            scan->builder->exif_rotate = true;
        else if (md_cursor_equals(key, "__keys__"))
            scan->listed_keys = entry.value;
        else if (has_integer_keys || !md_lmdb_is_metadata(key))
            scan->entries.items[kept++] = entry;
    }
    scan->entries.count = kept;
    return MD_OK;
}

/* Finds the samples in the one database that has any: the main one, or a named one. */
static md_status find_samples(lmdb_scan *scan) {
    MD_TRY(walk(scan, &scan->file.main));
    size_t filled = scan->entries.count > 0;
    char listing[LONGEST_LISTING];
    size_t used = (size_t)sprintf(listing, "%s", filled ? ", the main one" : "");
    md_lmdb_tree chosen = {0};
    for (size_t i = 0; i < scan->databases.count && used < sizeof listing; i++) {
        md_lmdb_tree tree;
        MD_TRY(md_lmdb_named_tree(&scan->file, &scan->databases.items[i], &tree, scan->error));
        if (!tree.entries)
            continue;
        chosen = tree;
        filled++;
        used += (size_t)snprintf(listing + used, sizeof listing - used, ", \"%.100s\"",
                                 scan->databases.items[i].key);
    }
    if (filled > 1)
        return md_fail(scan->error, MD_ERROR_FORMAT,
                       "%s: it holds several databases (%s), and only a sole one is read; copy "
                       "the one with the samples, with mdb_dump -s and mdb_load",
                       scan->file.source->object->url, listing + 2);
    return chosen.entries ? walk(scan, &chosen) : MD_OK;
}

/* Decodes a metadata value; the root stays null if it is absent or cannot be decoded. */
static md_status read_metadata(lmdb_scan *scan, md_record_range range, md_record *record) {
    if (!range.size || range.size > md_limit_get(MD_LIMIT_VALUE_BYTES))
        return MD_OK;
    uint8_t *data = md_arena_alloc(record->arena, range.size);
    if (!data)
        return md_fail_memory(scan->error);
    MD_TRY(md_object_read(scan->file.source->object, range.offset, range.size, data, scan->error));
    md_cursor bytes = md_cursor_over(data, range.size);
    md_encoding guess;
    MD_TRY(md_encoding_guess(bytes, &guess, scan->error));
    md_status status = md_record_decode(record, guess, bytes, scan->error);
    if (status != MD_OK)
        record->root = (md_node){0};
    return status == MD_ERROR_SAMPLE ? MD_OK : status;
}

static md_status read_classes(lmdb_scan *scan) {
    MD_SCOPED_ARENA arena = {0};
    md_record stored = {.arena = &arena};
    MD_TRY(read_metadata(scan, scan->classes, &stored));
    md_status status = md_record_builder_add_classes(scan->builder, &stored.root, scan->error);
    if (status == MD_ERROR_FORMAT)
        md_error_locate(scan->error, "%s: " MD_RECORD_CLASSES, scan->file.source->object->url);
    return status;
}

static md_status sort_entries(lmdb_scan *scan) {
    md_lmdb_sort_by_number(&scan->entries);
    MD_SCOPED_ARENA arena = {0};
    md_record listed = {.arena = &arena};
    MD_TRY(read_metadata(scan, scan->listed_keys, &listed));
    return md_lmdb_sort_as_listed(&scan->file, &scan->entries, &listed, scan->error);
}

static md_status make_rows(lmdb_scan *scan) {
    md_record_builder *builder = scan->builder;
    if (builder->coding.key_form == MD_KEYS_BYTES) {
        bool is_paired;
        MD_TRY(md_lmdb_pair(&scan->file, &scan->entries, builder, &is_paired, scan->error));
        if (is_paired)
            return MD_OK;
        MD_TRY(sort_entries(scan));
    }
    for (size_t i = 0; i < scan->entries.count; i++) {
        MD_TRY(md_vector_push(&builder->ranges, scan->entries.items[i].value, scan->error));
        MD_TRY(md_vector_push(&builder->ranges, scan->entries.items[i].key_range, scan->error));
    }
    builder->rows = scan->entries.count;
    return MD_OK;
}

static void choose_probes(const md_record_builder *builder, uint32_t part, probes *chosen) {
    int64_t rows = (int64_t)builder->rows;
    uint64_t bytes = 0;
    for (int64_t i = 0; i < rows && chosen->count < PROBE_ROWS && bytes < PROBE_BYTES; i++) {
        uint64_t row = (uint64_t)md_permute(0, rows, i);
        md_record_range range = *md_record_builder_range(builder, row, part);
        if (range.size > md_limit_get(MD_LIMIT_VALUE_BYTES)) {
            chosen->too_large++;
        } else if (range.offset) {
            chosen->ranges[chosen->count++] = range;
            bytes += range.size;
        }
    }
}

static md_status fetch_probe(void *context, size_t index, md_error *error) {
    probes *chosen = context;
    return md_object_fetch(chosen->object, chosen->ranges[index].offset, chosen->ranges[index].size,
                           &chosen->values[index], error);
}

static md_cursor bytes_of(const probes *chosen, size_t index) {
    return md_cursor_over(chosen->values[index]->data, chosen->values[index]->size);
}

/* The commonest, so that a damaged value is a bad sample and no more. */
static md_status choose_encoding(const probes *chosen, uint8_t *encoding, md_error *error) {
    size_t votes[MD_ENCODING_COUNT] = {0};
    md_encoding commonest = MD_ENCODING_TEXT;
    for (size_t i = 0; i < chosen->count; i++) {
        md_encoding guess;
        MD_TRY(md_encoding_guess(bytes_of(chosen, i), &guess, error));
        /* One printable byte is also a small MessagePack integer. */
        votes[guess] += guess != MD_ENCODING_TEXT || chosen->ranges[i].size > 1;
    }
    for (md_encoding other = 0; other < MD_ENCODING_COUNT; other++)
        if (votes[other] > votes[commonest])
            commonest = other;
    bool is_mixed = commonest == MD_ENCODING_TEXT && votes[MD_ENCODING_BYTES];
    *encoding = (uint8_t)(is_mixed ? MD_ENCODING_BYTES : commonest);
    return MD_OK;
}

/* MD_ERROR_SAMPLE if it cannot be decoded. */
static md_status count_value(lmdb_scan *scan, uint32_t part, md_cursor bytes) {
    MD_SCOPED_ARENA arena = {0};
    md_record record = {.arena = &arena};
    MD_TRY(md_record_decode(&record, scan->builder->coding.encodings[part], bytes, scan->error));
    return md_record_fields_add(&scan->builder->fields, part, &record, bytes.left, scan->error);
}

/* Any record may have a field or a type that the others lack. They are read as they lie in the
 * file, after the first sample, which decides the order of the fields. */
static md_status count_all(lmdb_scan *scan, uint32_t part) {
    MD_SCOPED_ARENA arena = {0};
    md_range *ranges = md_arena_zeroed(&arena, scan->builder->rows + 1, sizeof *ranges);
    if (!ranges)
        return md_fail_memory(scan->error);
    size_t count = 0, refused = 0;
    for (uint64_t row = 0; row < scan->builder->rows; row++) {
        md_record_range range = *md_record_builder_range(scan->builder, row, part);
        if (range.offset && range.size <= md_limit_get(MD_LIMIT_VALUE_BYTES))
            ranges[count++] = (md_range){range.offset, range.size};
    }
    md_ranges_sort(MD_RANGES(ranges + 1, count ? count - 1 : 0));
    const md_scan *source = scan->file.source;
    MD_SCOPED_BY(md_readahead_free) md_readahead ahead = {.object = source->object};
    ahead.limit = source->object->size;
    md_watch_expect(source->watch, "indexing", count);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *data;
        MD_TRY(md_watch_advance(source->watch, 1, scan->error));
        MD_TRY(md_readahead_read(&ahead, ranges[i].offset, ranges[i].size, &data, scan->error));
        md_status status = count_value(scan, part, md_cursor_over(data, ranges[i].size));
        if (status != MD_OK && status != MD_ERROR_SAMPLE)
            return status;
        if (status == MD_ERROR_SAMPLE && ++refused == count) {
            md_error_locate(scan->error,
                            "%s: none of its values can be read; the one at byte %" PRIu64,
                            source->object->url, ranges[i].offset);
            return scan->error->status = MD_ERROR_FORMAT;
        }
    }
    return MD_OK;
}

/* Bare images and whole numbers have nothing more to show, so the probes stand for them. */
static md_status count_values(lmdb_scan *scan, uint32_t part, const probes *chosen) {
    uint8_t *encoding = &scan->builder->coding.encodings[part];
    if (*encoding != MD_ENCODING_DECIMAL)
        MD_TRY(choose_encoding(chosen, encoding, scan->error));
    size_t images = 0;
    for (size_t i = 0; i < chosen->count; i++)
        images += md_is_common_image(chosen->values[i]->data, chosen->values[i]->size);
    if (*encoding != MD_ENCODING_DECIMAL && 2 * images <= chosen->count)
        return count_all(scan, part);
    for (size_t i = 0; i < chosen->count; i++)
        MD_TRY(count_value(scan, part, bytes_of(chosen, i)));
    return MD_OK;
}

static md_status count_part(lmdb_scan *scan, uint32_t part) {
    const md_scan *source = scan->file.source;
    probes chosen = {.object = source->object};
    choose_probes(scan->builder, part, &chosen);
    if (chosen.too_large && !chosen.count)
        return md_fail(scan->error, MD_ERROR_FORMAT,
                       "%s: its values are over the value_bytes limit", source->object->url);
    md_status status = md_parallel_run(fetch_probe, &chosen, chosen.count,
                                       source->is_remote ? PROBE_THREADS : 1, NULL, scan->error);
    if (status == MD_OK)
        status = count_values(scan, part, &chosen);
    for (size_t i = 0; i < chosen.count; i++)
        md_buffer_release(chosen.values[i]);
    return status;
}

static md_status scan_all(lmdb_scan *scan, const md_scan *source) {
    MD_TRY(md_lmdb_open(&scan->file, source, scan->error));
    scan->builder->coding.paging = scan->file.paging;
    MD_TRY(find_samples(scan));
    MD_TRY(make_rows(scan));
    for (uint32_t part = 0; part < scan->builder->coding.part_count; part++)
        MD_TRY(count_part(scan, part));
    return read_classes(scan);
}

static md_status scan_file(const md_scan *source, md_byte_writer *blob, md_error *error) {
    MD_SCOPED_BY(md_record_builder_free) md_record_builder builder = {.coding.part_count = 1};
    lmdb_scan scan = {.builder = &builder, .error = error};
    md_status status = scan_all(&scan, source);
    free(scan.entries.items);
    free(scan.databases.items);
    md_arena_free(&scan.file.keys);
    return status == MD_OK ? md_record_builder_save(&builder, blob, error) : status;
}

static md_status lmdb_open(const md_open_context *context, const char *url, md_shard **shard,
                           md_error *error) {
    return md_indexed_open(context, &md_lmdb_format, url, url, scan_file, shard, error);
}

const md_format md_lmdb_format = {
    .name = "lmdb",
    .recognise = md_lmdb_recognise,
    .open = lmdb_open,
    .layout = md_record_layout,
    .read = md_record_read,
    .close = md_indexed_close,
};
