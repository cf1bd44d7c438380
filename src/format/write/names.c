#include "format/write/names.h"

#include "base/numbers.h"
#include "base/random.h"

#include <stdlib.h>

void md_put_path_part(md_byte_writer *out, const void *text, size_t size, const char *also) {
    const uint8_t *bytes = text;
    if (size == 0)
        md_put_bytes(out, "%", 1);
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[i];
        /* Windows drops a final dot or space. "__NAME__" is for a WebDataset's own members. */
        bool is_unsafe = byte < ' ' || strchr("\x7f%/\\:*?\"<>|", byte) || strchr(also, byte) ||
                         (byte == '.' && i == 0) || (i + 1 == size && strchr(". ", byte)) ||
                         (i == 0 && size > 1 && memcmp(bytes, "__", 2) == 0);
        if (is_unsafe)
            md_put_printf(out, "%%%02X", byte);
        else
            md_put_bytes(out, &byte, 1);
    }
}

/* 0 marks an empty slot. */
static bool insert(md_seen *set, uint64_t hash) {
    size_t at = (hash >> 1) & (set->capacity - 1);
    while (set->slots[at] && set->slots[at] != hash)
        at = (at + 1) & (set->capacity - 1);
    bool is_new = !set->slots[at];
    set->slots[at] = hash;
    set->count += is_new;
    return is_new;
}

md_status md_seen_add(md_seen *set, const void *name, size_t size, bool *is_new, md_error *error) {
    if (set->count >= set->capacity / 4 * 3) {
        md_seen larger = {.capacity = MD_MAX(2 * set->capacity, 64)};
        larger.slots = calloc(larger.capacity, sizeof *larger.slots);
        if (!larger.slots)
            return md_fail_memory(error);
        for (size_t i = 0; i < set->capacity; i++) {
            if (set->slots[i])
                insert(&larger, set->slots[i]);
        }
        free(set->slots);
        *set = larger;
    }
    *is_new = insert(set, md_key_hash(0, name, size) | 1);
    return MD_OK;
}
