#include "order/window.h"

#include "base/numbers.h"
#include "base/random.h"

#include <stdlib.h>

enum {
    GROUPS_IN_WINDOW = 32
};

/* What each key that is derived here is for. */
enum {
    KEY_GROUP,
    KEY_TICK,
    KEYS_PER_TICK
};

static md_status set_groups(md_shuffle_window *window, const md_pieces *run, uint64_t window_bytes,
                            md_error *error) {
    md_shuffle_group *group = NULL;
    int64_t at = 0;
    for (size_t i = 0; i < run->count; i++) {
        md_piece part = run->items[i];
        MD_TRY(md_vector_push(&window->piece_starts, at, error));
        MD_TRY(md_vector_push(&window->piece_samples, part.sample, error));
        if (!group || group->bytes >= window_bytes / GROUPS_IN_WINDOW) {
            MD_TRY(md_vector_push(&window->groups, ((md_shuffle_group){.start = at}), error));
            group = &window->groups.items[window->groups.count - 1];
        }
        group->count += part.count;
        group->bytes += part.bytes;
        at += part.count;
    }
    return MD_OK;
}

static void set_lives(md_shuffle_window *window, uint64_t window_bytes) {
    md_shuffle_group *groups = window->groups.items;
    size_t count = window->groups.count, end = 0;
    uint64_t held = 0;
    int64_t last_life = 0;
    for (size_t g = 0; g < count; g++) {
        while (end < count && (end == g || held + groups[end].bytes <= window_bytes))
            held += groups[end++].bytes;
        groups[g].life = (int64_t)(end - g);
        /* Groups that reach the last tick keep the pace of a run that goes on. */
        if (end == count && last_life == 0) {
            uint64_t room = window_bytes / (held / (end - g) + 1);
            last_life = MD_MAX(groups[g].life, (int64_t)MD_MIN(room, GROUPS_IN_WINDOW));
        }
        if (end == count)
            groups[g].life = last_life;
        held -= groups[g].bytes;
    }
    for (size_t tick = 0, oldest = 0; tick < count; tick++) {
        while (oldest + (size_t)groups[oldest].life <= tick)
            oldest++;
        groups[tick].oldest_live = oldest;
    }
}

/* How many of group g's samples come before `tick`. */
static int64_t given_before(const md_shuffle_window *window, size_t g, size_t tick) {
    const md_shuffle_group *group = &window->groups.items[g];
    if (tick == window->groups.count)
        return group->count;
    if (tick <= window->first_tick)
        return 0;
    return group->count * (int64_t)(tick - g) / group->life;
}

static md_status set_ticks(md_shuffle_window *window, md_error *error) {
    int64_t position = 0;
    for (size_t tick = 0; tick < window->groups.count; tick++) {
        MD_TRY(md_vector_push(&window->tick_starts, position, error));
        for (size_t g = window->groups.items[tick].oldest_live; g <= tick; g++)
            position += given_before(window, g, tick + 1) - given_before(window, g, tick);
    }
    return md_vector_push(&window->tick_starts, position, error);
}

md_status md_shuffle_plan(md_shuffle_window *window, const md_pieces *run, uint64_t key,
                          uint64_t window_bytes, bool starts_full, md_error *error) {
    window->key = key;
    MD_TRY(set_groups(window, run, window_bytes, error));
    set_lives(window, window_bytes);
    /* The first tick ends before any group does. */
    const md_shuffle_group *groups = window->groups.items;
    if (starts_full) {
        window->first_tick = window->groups.count - 1;
        for (size_t g = 0; g < window->first_tick; g++)
            window->first_tick = MD_MIN(window->first_tick, g + (size_t)groups[g].life - 1);
    }
    return set_ticks(window, error);
}

void md_shuffle_free(md_shuffle_window *window) {
    free(window->piece_starts.items);
    free(window->piece_samples.items);
    free(window->groups.items);
    free(window->tick_starts.items);
}

int64_t md_shuffle_at(const md_shuffle_window *window, int64_t position, int64_t *needed_until) {
    const int64_t *ticks = window->tick_starts.items;
    size_t tick_count = window->groups.count;
    size_t tick = md_find_run(ticks, tick_count, position);
    int64_t member = md_permute(md_key_derive(window->key, tick * KEYS_PER_TICK + KEY_TICK),
                                ticks[tick + 1] - ticks[tick], position - ticks[tick]);

    size_t g = window->groups.items[tick].oldest_live;
    for (;; g++) {
        int64_t before = given_before(window, g, tick);
        int64_t slice = given_before(window, g, tick + 1) - before;
        if (member < slice) {
            member += before;
            break;
        }
        member -= slice;
    }
    const md_shuffle_group *group = &window->groups.items[g];
    *needed_until = ticks[MD_MIN(g + (size_t)group->life, tick_count)];

    uint64_t group_key = md_key_derive(window->key, g * KEYS_PER_TICK + KEY_GROUP);
    int64_t at = group->start + md_permute(group_key, group->count, member);
    size_t number = md_find_run(window->piece_starts.items, window->piece_starts.count, at);
    return window->piece_samples.items[number] + at - window->piece_starts.items[number];
}
