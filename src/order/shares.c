#include "order/shares.h"

#include "base/numbers.h"
#include "base/random.h"

md_epoch_phase md_share_phase(const md_order_options *options, size_t level) {
    return level < options->history_count
               ? options->history[level]
               : (md_epoch_phase){MD_MAX(options->world_size, 1), 0, options->batch_size};
}

int64_t md_share_total(const md_order_options *options, size_t level) {
    int64_t total = options->length;
    for (size_t i = 0; i < level; i++) {
        md_epoch_phase done = options->history[i];
        total = done.taken > total / done.world_size ? 0 : total - done.taken * done.world_size;
    }
    return total;
}

md_status md_share_plan(const md_order_options *options, md_share *share, md_error *error) {
    int64_t ranks = MD_MAX(options->world_size, 1);
    if (options->length < 0 || options->rank < 0 || options->rank >= ranks)
        return md_fail(error, MD_ERROR_ARGUMENT, "the length or the rank is out of range");
    for (size_t i = 0; i < options->history_count; i++)
        if (options->history[i].world_size < 1 || options->history[i].taken < 0)
            return md_fail(error, MD_ERROR_ARGUMENT, "the history of the epoch is out of range");

    int64_t first_ranks = md_share_phase(options, 0).world_size;
    int64_t total = md_share_total(options, options->history_count);
    int64_t size = md_share_size(total, ranks, options->rank);
    int64_t length = options->remainder == MD_REMAINDER_PAD    ? md_divide_up(total, ranks)
                     : options->remainder == MD_REMAINDER_DROP ? total / ranks
                                                               : size;
    uint64_t key = md_key_derive(options->seed, options->epoch);
    uint64_t dealt_in = options->epoch - (first_ranks > 1 ? options->reshuffles : 0);
    *share = (md_share){
        .rank = options->rank,
        .world_size = ranks,
        .first_world_size = first_ranks,
        .total = total,
        .length = length,
        .own = MD_MIN(size, length),
        .deal_key = md_key_derive(md_key_derive(options->seed, dealt_in), MD_KEY_SHUFFLE),
        .shuffle_key = md_key_derive(key, MD_KEY_SHUFFLE),
        .sample_key = md_key_derive(key, MD_KEY_SAMPLES),
        .padding_key = md_key_derive(md_key_derive(key, MD_KEY_PADDING), (uint64_t)options->rank),
    };
    return MD_OK;
}

md_draw md_share_draw(const md_share *share, int64_t position, int64_t overall, int64_t index) {
    bool is_padding = position >= share->own;
    return (md_draw){
        .index = index,
        .key =
            is_padding ? share->padding_key : md_key_derive(share->sample_key, (uint64_t)overall),
        .is_padding = is_padding,
        .block_needed_until = MD_NEEDED_ALWAYS,
    };
}
