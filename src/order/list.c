/* The caller's own order. Replacements come from it too. */
#include "base/random.h"
#include "order/order.h"

#include <inttypes.h>
#include <string.h>

typedef struct list_order {
    md_order base;
    uint64_t sample_key;
    int64_t offset;
    int64_t indices[];
} list_order;

static int64_t list_choice(const md_order *base, int64_t number) {
    int64_t index = ((const list_order *)base)->indices[number];
    return index < 0 ? ~index : index;
}

static md_draw list_at(const md_order *base, int64_t position) {
    const list_order *order = (const list_order *)base;
    return (md_draw){
        .index = list_choice(base, position),
        .key = md_key_derive(order->sample_key, (uint64_t)(order->offset + position)),
        .is_padding = order->indices[position] < 0,
        .block_needed_until = MD_NEEDED_ALWAYS,
    };
}

md_status md_order_from_list(const md_order_options *options, const int64_t *indices, int64_t count,
                             int64_t offset, md_order **order, md_error *error) {
    static const md_order_kind kind = {.at = list_at, .choice = list_choice};
    for (int64_t i = 0; i < count; i++)
        if (indices[i] >= options->length || ~indices[i] >= options->length)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "index %" PRId64 " is out of range for %" PRId64 " samples", indices[i],
                           options->length);
    size_t size = (size_t)count * sizeof *indices;
    list_order *made = md_order_allocate(&kind, sizeof *made + size, options->length);
    if (!made)
        return md_fail_memory(error);
    if (size)
        memcpy(made->indices, indices, size);
    made->base.length = made->base.choices = count;
    made->offset = offset;
    uint64_t key = md_key_derive(md_key_derive(options->seed, options->epoch), MD_KEY_LISTS);
    made->sample_key = md_key_derive(key, (uint64_t)options->rank);
    *order = &made->base;
    return MD_OK;
}
