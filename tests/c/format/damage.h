/* Damaged bytes in allocations of their exact size, so that a sanitizer sees any read past them. */
#ifndef MD_TESTS_FORMAT_DAMAGE_H
#define MD_TESTS_FORMAT_DAMAGE_H

#include "../check.h"
#include "base/random.h"
#include "base/type.h"
#include "format/rows.h"

static inline uint8_t *exact_copy(const void *data, size_t size) {
    uint8_t *copy = malloc(size ? size : 1);
    CHECK(copy);
    return memcpy(copy, data, size);
}

/* Changes up to three bytes: by one, to another of the input's, to an extreme, or to anything. */
static inline uint8_t *damaged_copy(const void *data, size_t size, md_random *random) {
    uint8_t *copy = exact_copy(data, size);
    for (uint64_t left = 1 + md_random_below(random, 3); left > 0; left--) {
        uint8_t *byte = &copy[md_random_below(random, size)];
        const uint8_t choices[] = {
            *byte + 1, *byte - 1, copy[md_random_below(random, size)],
            0,         0xff,      (uint8_t)md_random_bits(random),
        };
        *byte = choices[md_random_below(random, sizeof choices)];
    }
    return copy;
}

/* Reads all that a value points to. */
static inline void touch_value(const md_value *value, const md_field *field) {
    if (value->state == MD_VALUE_BAD)
        CHECK(strlen(value->reason) > 0);
    else if (value->state == MD_VALUE_PRESENT &&
             (field->is_list || !md_type_is_number(field->type)))
        md_key_hash(0, value->data, value->size);
}

#endif
