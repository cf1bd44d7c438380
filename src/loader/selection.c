#include "loader/selection.h"

#include "base/numbers.h"
#include "base/random.h"

#include <inttypes.h>

enum {
    WORD_BITS = 64,
    STRETCH_WORDS = 8,
    STRETCH_BITS = STRETCH_WORDS * WORD_BITS,
};

static size_t count_stretches(const md_selection *selection) {
    return (size_t)(selection->limit / STRETCH_BITS) + 1;
}

static void add_number(md_selection *selection, int64_t number) {
    selection->identity = md_key_derive(selection->identity, (uint64_t)number);
    if (selection->indices)
        selection->indices[selection->length] = number;
    else
        selection->bits[number / WORD_BITS] |= UINT64_C(1) << number % WORD_BITS;
    selection->length++;
}

static md_status fill(md_selection *selection, const int64_t *indices, int64_t count,
                      const uint8_t *mask, md_error *error) {
    bool is_list = indices && count < selection->limit / WORD_BITS;
    for (int64_t i = 0; indices && i < count; i++) {
        if (indices[i] < 0 || indices[i] >= selection->limit)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "index %" PRId64 " is out of range for %" PRId64 " samples", indices[i],
                           selection->limit);
        is_list |= i > 0 && indices[i] <= indices[i - 1];
    }
    md_arena *arena = &selection->arena;
    size_t stretches = is_list ? 0 : count_stretches(selection);
    selection->indices = is_list ? md_arena_zeroed(arena, (size_t)count, sizeof(int64_t)) : NULL;
    selection->bits = md_arena_zeroed(arena, stretches, STRETCH_WORDS * sizeof(uint64_t));
    selection->counts = md_arena_zeroed(arena, stretches + 1, sizeof(int64_t));
    if ((is_list && !selection->indices) || !selection->bits || !selection->counts)
        return md_fail_memory(error);
    for (int64_t i = 0; i < (indices ? count : selection->limit); i++)
        if (indices || mask[i])
            add_number(selection, indices ? indices[i] : i);
    for (size_t i = 0; i < stretches; i++) {
        selection->counts[i + 1] = selection->counts[i];
        for (size_t word = i * STRETCH_WORDS; word < (i + 1) * STRETCH_WORDS; word++)
            selection->counts[i + 1] += __builtin_popcountll(selection->bits[word]);
    }
    return MD_OK;
}

md_status md_selection_new(const int64_t *indices, int64_t count, const uint8_t *mask,
                           int64_t limit, md_selection **selection, md_error *error) {
    if (count < 0 || limit < 0 || !(indices || mask))
        return md_fail(error, MD_ERROR_ARGUMENT, "a selection needs indices or a mask");
    md_selection *made = calloc(1, sizeof *made);
    if (!made)
        return md_fail_memory(error);
    atomic_init(&made->refcount, 1);
    made->limit = limit;
    md_status status = fill(made, indices, count, mask, error);
    if (status == MD_OK)
        *selection = made;
    else
        md_selection_release(made);
    return status;
}

md_selection *md_selection_retain(md_selection *selection) {
    if (selection)
        md_refcount_add(&selection->refcount);
    return selection;
}

void md_selection_release(md_selection *selection) {
    if (!selection || !md_refcount_drop(&selection->refcount))
        return;
    md_arena_free(&selection->arena);
    free(selection);
}

int64_t md_selection_length(const md_selection *selection) {
    return selection->length;
}

uint64_t md_selection_identity(const md_selection *selection) {
    return selection->identity;
}

int64_t md_selection_at(const md_selection *selection, int64_t position) {
    if (selection->indices)
        return selection->indices[position];
    size_t stretch = md_find_run(selection->counts, count_stretches(selection), position);
    size_t word = stretch * STRETCH_WORDS;
    int64_t skipped = position - selection->counts[stretch];
    for (int set; (set = __builtin_popcountll(selection->bits[word])) <= skipped; word++)
        skipped -= set;
    uint64_t bits = selection->bits[word];
    for (; skipped > 0; skipped--)
        bits &= bits - 1;
    return (int64_t)word * WORD_BITS + __builtin_ctzll(bits);
}

void md_selection_read(const md_selection *selection, int64_t first, int64_t count,
                       int64_t *indices) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t above = i && !selection->indices ? selection->bits[indices[i - 1] / WORD_BITS] >>
                                                        indices[i - 1] % WORD_BITS >> 1
                                                  : 0;
        indices[i] = above ? indices[i - 1] + 1 + __builtin_ctzll(above)
                           : md_selection_at(selection, first + i);
    }
}

int64_t md_selection_below(const md_selection *selection, int64_t number) {
    int64_t count = selection->counts[number / STRETCH_BITS];
    for (int64_t word = number / STRETCH_BITS * STRETCH_WORDS; word < number / WORD_BITS; word++)
        count += __builtin_popcountll(selection->bits[word]);
    uint64_t lower = (UINT64_C(1) << number % WORD_BITS) - 1;
    return count + __builtin_popcountll(selection->bits[number / WORD_BITS] & lower);
}
