#include "format/lmdb/keys.h"

#include "base/numbers.h"
#include "format/value/convert.h"
#include "format/value/encoding.h"
#include "format/value/text.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    LONGEST_NUMBER = 18,
    MOST_STRAYS = 16, /* keys beside paired ones that are taken for metadata */
    /* A paired entry's rank is its number, then its part. */
    PART_RANKS = MD_RECORD_MAX_PARTS,
};
#define NO_RANK UINT64_MAX

bool md_lmdb_is_metadata(md_cursor key) {
    static const char *const names[] = {"num-samples", "num_samples", "length", "keys"};
    for (size_t i = 0; i < MD_COUNT_OF(names); i++)
        if (md_cursor_equals(key, names[i]))
            return true;
    return key.left > 4 && memcmp(key.at, "__", 2) == 0 &&
           memcmp(key.at + key.left - 2, "__", 2) == 0;
}

/* Splits a key into what precedes its first digit, a number, and the rest, which stays in `key`. */
static uint64_t take_number(md_cursor *key, md_cursor *prefix) {
    size_t size = 0;
    while (size < key->left && !isdigit(key->at[size]))
        size++;
    *prefix = md_cursor_split(key, size);
    uint64_t number = key->left ? 0 : NO_RANK;
    for (int digits = 0; key->left && isdigit(*key->at); digits += number > 0) {
        if (digits == LONGEST_NUMBER)
            return NO_RANK;
        number = number * 10 + (md_cursor_byte(key) - '0');
    }
    return number;
}

static int compare_ranks(const void *left, const void *right) {
    const md_lmdb_entry *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    /* As LMDB does, so that entries of one rank keep its order. */
    int order = memcmp(a->key, b->key, MD_MIN(a->key_range.size, b->key_range.size));
    return order ? order : (int)a->key_range.size - (int)b->key_range.size;
}

static void sort_by_rank(md_lmdb_entries *entries) {
    for (size_t i = 1; i < entries->count; i++) {
        if (entries->items[i - 1].rank > entries->items[i].rank) {
            qsort(entries->items, entries->count, sizeof *entries->items, compare_ranks);
            return;
        }
    }
}

void md_lmdb_sort_by_number(md_lmdb_entries *entries) {
    md_cursor first = {0};
    for (size_t i = 0; i < entries->count; i++) {
        md_cursor rest = md_lmdb_key(&entries->items[i]), prefix;
        entries->items[i].rank = take_number(&rest, &prefix);
        first = i == 0 ? prefix : first;
        /* A letter after the digits means a hash, and an unprintable key a binary number. */
        if (entries->items[i].rank == NO_RANK || (rest.left && isalpha(*rest.at)) ||
            prefix.left != first.left || memcmp(prefix.at, first.at, first.left) != 0 ||
            !md_is_printable(md_lmdb_key(&entries->items[i])))
            return;
    }
    sort_by_rank(entries);
}

md_status md_lmdb_sort_as_listed(const md_lmdb_file *file, md_lmdb_entries *entries,
                                 const md_record *listed, md_error *error) {
    if (listed->root.kind != MD_NODE_LIST)
        return MD_OK;
    MD_SCOPED_NAMES names = {0};
    for (size_t i = 0; i < entries->count; i++) {
        md_lmdb_entry *entry = &entries->items[i];
        entry->rank = listed->root.size + i;
        MD_TRY(md_names_add(&names, entry->key, entry->key_range.size, NULL, error));
    }
    if (names.texts.count != entries->count)
        return md_fail(error, MD_ERROR_FORMAT, "%s: damaged: its tree has a key twice",
                       file->source->object->url);
    size_t found = 0;
    md_value missing = {0};
    for (uint32_t i = 0; i < listed->root.size; i++) {
        md_node key = listed->root.items[i];
        if (md_node_restore(&key, listed->arena, error) == MD_ERROR_MEMORY)
            return MD_ERROR_MEMORY;
        char digits[MD_NODE_DIGITS];
        md_cursor name = md_node_name(&key, digits);
        if (!name.left || md_lmdb_is_metadata(name))
            continue;
        int64_t number = md_names_find(&names, name.at, name.left);
        if (number >= 0) {
            entries->items[number].rank = MD_MIN(entries->items[number].rank, i);
            found++;
        } else if (missing.state != MD_VALUE_PRESENT) {
            missing = md_key_value(name, listed->arena);
        }
    }
    if (found && missing.state == MD_VALUE_PRESENT)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: __keys__ lists \"%.*s\", which is not there; write it again, or "
                       "delete __keys__ to read the samples that are left",
                       file->source->object->url, (int)missing.size, missing.data);
    sort_by_rank(entries);
    return MD_OK;
}

typedef struct pairing {
    md_cursor names[MD_RECORD_MAX_PARTS];
    size_t counts[MD_RECORD_MAX_PARTS], decimals[MD_RECORD_MAX_PARTS];
    uint32_t part_count;
    size_t strays; /* keys of another form, which get NO_RANK */
} pairing;

/* False if there are too many names for them to be parts. The image is part 0. */
static bool rank_parts(md_lmdb_entries *entries, pairing *parts) {
    for (size_t i = 0; i < entries->count; i++) {
        md_lmdb_entry *entry = &entries->items[i];
        md_cursor rest = md_lmdb_key(entry), name;
        uint64_t number = take_number(&rest, &name);
        entry->rank = NO_RANK;
        uint8_t joint = name.left > 1 ? name.at[--name.left] : 0;
        if (number == NO_RANK || rest.left || (joint != '-' && joint != '_') ||
            !md_is_printable(name)) {
            parts->strays++;
            continue;
        }
        if (!parts->counts[0] && (md_cursor_equals(name, "image") || md_cursor_equals(name, "img")))
            parts->names[0] = name;
        uint32_t part = 0;
        while (part < parts->part_count && (parts->names[part].left != name.left ||
                                            memcmp(parts->names[part].at, name.at, name.left) != 0))
            part++;
        if (part == MD_RECORD_MAX_PARTS)
            return false;
        parts->part_count = MD_MAX(parts->part_count, part + 1);
        parts->names[part] = name;
        parts->counts[part]++;
        parts->decimals[part] += entry->is_decimal;
        entry->rank = number * PART_RANKS + part;
    }
    return true;
}

static md_status describe_parts(const pairing *parts, md_record_builder *builder, md_error *error) {
    builder->coding.part_count = parts->part_count;
    for (uint32_t part = 0; part < parts->part_count; part++) {
        const char *name =
            md_arena_text(&builder->arena, parts->names[part].at, parts->names[part].left);
        if (!name)
            return md_fail_memory(error);
        builder->part_names[part] = name;
        if (parts->decimals[part] < parts->counts[part])
            continue;
        builder->coding.encodings[part] = MD_ENCODING_DECIMAL;
        if (!builder->label_path || strcmp(name, "label") == 0) {
            builder->label_path = "";
            builder->label_part = part;
        }
    }
    return MD_OK;
}

/* `entries` are sorted by rank. */
static md_status add_rows(const md_lmdb_file *file, const md_lmdb_entry *entries, size_t count,
                          md_record_builder *builder, md_error *error) {
    size_t width = md_record_width(&builder->coding);
    for (size_t i = 0; i < count; i++) {
        const md_lmdb_entry *entry = &entries[i];
        if (i > 0 && entry->rank == entry[-1].rank)
            return md_fail(error, MD_ERROR_FORMAT,
                           "%s: the keys \"%s\" and \"%s\" are the same field of one sample",
                           file->source->object->url, entry[-1].key, entry->key);
        if (i == 0 || entry->rank / PART_RANKS != entry[-1].rank / PART_RANKS) {
            for (size_t j = 1; j <= width; j++)
                MD_TRY(md_vector_push(&builder->ranges,
                                      j < width ? (md_record_range){0} : entry->key_range, error));
            MD_TRY(md_vector_push(&builder->labels, MD_LABEL_UNKNOWN, error));
            builder->rows++;
        }
        uint64_t row = builder->rows - 1, part = entry->rank % PART_RANKS;
        *md_record_builder_range(builder, row, part) = entry->value;
        if (part == builder->label_part)
            builder->labels.items[row] = entry->integer;
    }
    return MD_OK;
}

md_status md_lmdb_pair(const md_lmdb_file *file, md_lmdb_entries *entries,
                       md_record_builder *builder, bool *is_paired, md_error *error) {
    pairing parts = {.part_count = 1};
    *is_paired = rank_parts(entries, &parts) && parts.part_count > 1 && parts.counts[0] > 0 &&
                 parts.strays <= MD_MIN(parts.counts[0], MOST_STRAYS);
    if (!*is_paired)
        return MD_OK;
    sort_by_rank(entries);
    size_t count = entries->count - parts.strays;
    if (parts.strays) {
        md_value key = md_key_value(md_lmdb_key(&entries->items[count]), &builder->arena);
        md_watch_notice(file->source->watch,
                        "%s: %zu of its keys, such as \"%.*s\", belong to no sample",
                        file->source->object->url, parts.strays, (int)key.size, key.data);
    }
    MD_TRY(describe_parts(&parts, builder, error));
    return add_rows(file, entries->items, count, builder, error);
}
