#include "format/value/inference.h"

#include <stdlib.h>

enum {
    BOOLEANS = 1U << MD_NODE_BOOL,
    FLOATS = 1U << MD_NODE_FLOAT32 | 1U << MD_NODE_FLOAT64,
    NUMBERS = MD_KINDS_NEGATIVE | 1U << MD_NODE_INTEGER | 1U << MD_NODE_UNSIGNED | FLOATS,
    STRINGS =
        1U << MD_NODE_STRING | 1U << MD_NODE_BYTES | 1U << MD_NODE_ARRAY | 1U << MD_NODE_PIXELS,
};

md_field_stats *md_inference_find(const md_schema_inference *inference, md_cursor path) {
    int64_t number = md_names_find(&inference->paths, path.at, path.left);
    return number < 0 ? NULL : &inference->stats.items[number];
}

md_status md_inference_add(md_schema_inference *inference, md_cursor path, md_field_stats first,
                           md_field_stats **stats, md_error *error) {
    MD_TRY(md_vector_reserve(&inference->stats, 1, error));
    MD_TRY(md_names_add(&inference->paths, path.at, path.left, NULL, error));
    *stats = &inference->stats.items[inference->stats.count++];
    **stats = first;
    return MD_OK;
}

void md_inference_free(md_schema_inference *inference) {
    md_names_free(&inference->paths);
    free(inference->stats.items);
}

static md_family family_of(unsigned kinds, bool is_list, bool is_json) {
    if (!(kinds & ~(unsigned)(is_json ? NUMBERS : NUMBERS | BOOLEANS)))
        return is_list ? MD_FAMILY_NUMBER_LIST : MD_FAMILY_NUMBER;
    if (kinds == BOOLEANS)
        return is_list ? MD_FAMILY_BOOLEAN_LIST : MD_FAMILY_BOOLEAN;
    return is_list ? MD_FAMILY_NESTED : kinds & STRINGS ? MD_FAMILY_STRING : MD_FAMILY_OTHER;
}

md_family md_field_stats_count(md_field_stats *stats, unsigned kinds, bool is_list,
                               const char *other) {
    if (!is_list && kinds == 1U << MD_NODE_MAP) {
        stats->maps++;
        return MD_FAMILY_NESTED;
    }
    md_family family = family_of(kinds, is_list, stats->is_json);
    *(kinds ? &stats->counts[family] : &stats->empty_lists) += 1;
    stats->kinds[family] |= kinds;
    if (family == MD_FAMILY_OTHER && !stats->other)
        stats->other = other;
    return family;
}

/* Of `first` and the families after it. */
static md_family commonest(const md_field_stats *stats, md_family first) {
    for (md_family other = first + 1; other < MD_FAMILY_COUNT; other++)
        if (stats->counts[other] > stats->counts[first])
            first = other;
    return first;
}

/* The narrowest type that holds every kind of number that was seen. */
static md_type number_type(unsigned kinds) {
    if (kinds == BOOLEANS)
        return MD_TYPE_BOOL;
    if (kinds & FLOATS)
        return kinds == 1U << MD_NODE_FLOAT32 ? MD_TYPE_FLOAT32 : MD_TYPE_FLOAT64;
    return kinds & 1U << MD_NODE_UNSIGNED && !(kinds & MD_KINDS_NEGATIVE) ? MD_TYPE_UINT64
                                                                          : MD_TYPE_INT64;
}

bool md_field_stats_type(md_field_stats stats, md_field *field) {
    if (stats.is_json || !stats.counts[commonest(&stats, MD_FAMILY_NUMBER)])
        stats.counts[commonest(&stats, MD_FAMILY_NUMBER_LIST)] += stats.empty_lists;
    md_family family = commonest(&stats, MD_FAMILY_NUMBER);
    *field = (md_field){0};
    if (family == MD_FAMILY_OTHER) {
        field->reason = stats.other;
    } else if (family == MD_FAMILY_NESTED || !stats.counts[family]) {
        field->type = MD_TYPE_NESTED;
        field->is_redundant = !stats.counts[family];
    } else if (family != MD_FAMILY_STRING) {
        field->type = number_type(stats.kinds[family]);
        field->is_list = family >= MD_FAMILY_NUMBER_LIST;
    } else if (stats.blobs == 0) {
        field->type = MD_TYPE_TEXT;
    } else {
        field->type = 2 * stats.arrays > stats.counts[family] ? MD_TYPE_NPY : MD_TYPE_BYTES;
        field->is_image = field->type == MD_TYPE_BYTES && stats.images > 0;
    }
    return stats.counts[family] > 0 || stats.maps > 0;
}
