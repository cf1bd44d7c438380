/* Cached rows, made compact: a label takes a byte or two, and a path little beyond its text. */
#include "base/numbers.h"
#include "format/parquet/cache.h"

static bool has_contents(const md_pq_leaf *leaf) {
    return leaf->is_list || md_pq_leaf_is_bytes(leaf);
}

md_status md_pq_cached_compact(md_pq_cached *cached, const md_pq_leaf *leaf, size_t count,
                               md_error *error) {
    const md_value *values = cached->values;
    int64_t lowest = INT64_MAX, highest = INT64_MIN; /* a float's bits count as an integer */
    uint64_t text_size = 0;
    bool has_null = false;
    for (size_t i = 0; i < count; i++) {
        if (values[i].state > MD_VALUE_PRESENT ||
            (values[i].state == MD_VALUE_NULL && values[i].integer))
            return MD_OK;
        has_null |= values[i].state == MD_VALUE_NULL;
        if (values[i].state == MD_VALUE_PRESENT) {
            lowest = MD_MIN(lowest, values[i].integer);
            highest = MD_MAX(highest, values[i].integer);
            text_size += values[i].size;
        }
    }

    bool is_text = has_contents(leaf);
    uint64_t base = is_text ? 0 : (uint64_t)lowest;
    uint64_t highest_code = is_text ? text_size : (uint64_t)highest - base;
    size_t code_size = (size_t)(64 - __builtin_clzll(highest_code | 1) + 7) / 8;
    /* Codes are read and written as whole words, so one word follows the last. */
    size_t codes_size = count * code_size + sizeof(uint64_t);
    size_t nulls_size = has_null ? count / 8 + 1 : 0;
    uint64_t size = codes_size + nulls_size + text_size;
    if (size >= cached->contents.bytes + cached->entries.bytes)
        return MD_OK;

    md_arena compact = {0};
    uint8_t *codes;
    MD_TRY(md_pq_allocate(&compact, size, &codes, error));
    uint8_t *nulls = memset(codes + codes_size, 0, nulls_size), *text = nulls + nulls_size;
    uint64_t code = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i].state == MD_VALUE_NULL) {
            nulls[i / 8] |= (uint8_t)(1U << i % 8);
        } else if (is_text) {
            memcpy(text + code, values[i].data, values[i].size);
            code += values[i].size;
        } else {
            code = (uint64_t)values[i].integer - base;
        }
        memcpy(codes + i * code_size, &code, sizeof code);
    }
    md_arena_free(&cached->contents);
    md_arena_free(&cached->entries);
    cached->contents = compact;
    cached->values = NULL;
    cached->codes = codes;
    cached->text = is_text ? text : NULL;
    cached->nulls = has_null ? nulls : NULL;
    cached->code_size = code_size;
    cached->base = base;
    return MD_OK;
}

static uint64_t code_at(const md_pq_cached *cached, size_t row) {
    uint64_t word;
    memcpy(&word, cached->codes + row * cached->code_size, sizeof word);
    return word & UINT64_MAX >> (64 - 8 * cached->code_size);
}

static md_value value_at(const md_pq_cached *cached, size_t row) {
    if (cached->values)
        return cached->values[row];
    if (cached->nulls && cached->nulls[row / 8] >> row % 8 & 1)
        return (md_value){0};
    if (!cached->text)
        return md_value_integer((int64_t)(cached->base + code_at(cached, row)));
    uint64_t start = row ? code_at(cached, row - 1) : 0;
    return md_value_bytes(cached->text + start, code_at(cached, row) - start);
}

md_status md_pq_cached_copy(const md_pq_cached *cached, const md_pq_leaf *leaf,
                            const md_pq_target *target, md_error *error) {
    size_t count = (size_t)target->count;
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++) {
        target->values[i * target->stride] = value_at(cached, (size_t)target->skip + i);
        size += target->values[i * target->stride].size;
    }
    if (!has_contents(leaf))
        return MD_OK;
    /* Rows that repeat a dictionary's entries can be larger than all that they point to. */
    if (size >= cached->contents.bytes)
        return md_arena_hold_all(target->arena, &cached->contents, error);
    uint8_t *copy;
    MD_TRY(md_pq_allocate(target->arena, size, &copy, error));
    for (size_t i = 0; i < count; i++) {
        md_value *value = &target->values[i * target->stride];
        if (value->state == MD_VALUE_NULL || value->state == MD_VALUE_BAD)
            continue;
        value->data = memcpy(copy, value->data, value->size);
        copy += value->size;
    }
    return MD_OK;
}
