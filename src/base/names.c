#include "base/names.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>

/* The slot that holds the name, or the empty one where it belongs. */
static uint32_t *find_slot(const md_names *names, const void *text, size_t size) {
    size_t mask = names->slot_count - 1;
    for (size_t at = md_key_hash(0, text, size) & mask;; at = (at + 1) & mask) {
        uint32_t held = names->slots[at];
        if (!held || (names->sizes.items[held - 1] == size &&
                      (size == 0 || memcmp(names->texts.items[held - 1], text, size) == 0)))
            return &names->slots[at];
    }
}

static md_status make_room(md_names *names, md_error *error) {
    MD_TRY(md_vector_reserve(&names->texts, 1, error));
    MD_TRY(md_vector_reserve(&names->sizes, 1, error));
    if (names->texts.count < names->slot_count / 2)
        return MD_OK;
    size_t slot_count = names->slot_count ? names->slot_count * 2 : 16;
    uint32_t *slots = slot_count <= UINT32_MAX ? calloc(slot_count, sizeof *slots) : NULL;
    if (!slots)
        return md_fail_memory(error);
    free(names->slots);
    names->slots = slots;
    names->slot_count = slot_count;
    for (size_t i = 0; i < names->texts.count; i++)
        *find_slot(names, names->texts.items[i], names->sizes.items[i]) = (uint32_t)i + 1;
    return MD_OK;
}

int64_t md_names_find(const md_names *names, const void *text, size_t size) {
    return names->slots ? (int64_t)*find_slot(names, text, size) - 1 : -1;
}

md_status md_names_add(md_names *names, const void *text, size_t size, int64_t *number,
                       md_error *error) {
    MD_TRY(make_room(names, error));
    uint32_t *slot = find_slot(names, text, size);
    if (!*slot) {
        const char *copy = md_arena_text(&names->arena, text, size);
        if (!copy)
            return md_fail_memory(error);
        names->texts.items[names->texts.count++] = copy;
        names->sizes.items[names->sizes.count++] = size;
        *slot = (uint32_t)names->texts.count;
    }
    if (number)
        *number = *slot - 1;
    return MD_OK;
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char **md_names_sorted(const md_names *names, md_arena *arena) {
    const char **sorted = md_arena_zeroed(arena, names->texts.count, sizeof *sorted);
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < names->texts.count; i++) {
        sorted[i] = md_arena_text(arena, names->texts.items[i], names->sizes.items[i]);
        if (!sorted[i])
            return NULL;
    }
    qsort(sorted, names->texts.count, sizeof *sorted, compare_texts);
    return sorted;
}

void md_names_free(md_names *names) {
    free(names->texts.items);
    free(names->sizes.items);
    free(names->slots);
    md_arena_free(&names->arena);
    *names = (md_names){0};
}
