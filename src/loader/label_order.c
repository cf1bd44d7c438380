/* Whether samples lie in the order of their labels, or are grouped by them in any other way.
 *
 * Short runs of labels are read from all over the view. In shuffled data, two samples of one run
 * have the same label no more often than two of different runs, however uneven the classes are. */
#include "base/numbers.h"
#include "base/random.h"
#include "base/type.h"
#include "loader/read.h"
#include "loader/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    RUNS = 64,
    RUNS_BY_SHARD = 16, /* where each has a remote shard opened, and perhaps scanned */
    THREADS = 32,
    LONGEST_RUN = 128,
    /* Where labels may lie between the images, a run spans about so many bytes, or else rows. */
    RUN_BYTES = 256 << 10,
    SHORT_RUN = 8,
    /* Real numbers count as equal within each of so many quantiles. */
    QUANTILES = 16,
    STANDARD_DEVIATIONS = 5,
};

/* Of the pairs in a run. So few take about 3% of the classes from a batch of 256 from 8 blocks. */
#define HARMLESS_EXCESS 0.002

typedef struct label {
    uint64_t key;
    size_t run;
} label;

typedef struct probe {
    const md_view *view;
    md_dataset *const *labels;
    int64_t runs;
    size_t counts[RUNS];
    label found[RUNS * LONGEST_RUN];
    atomic_bool is_real;
} probe;

/* Keys of real numbers sort as they do. */
static uint64_t real_key(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

static void add_label(probe *state, size_t run, const md_field *field, md_value value) {
    if (value.state != MD_VALUE_PRESENT)
        return;
    uint64_t key = (uint64_t)value.integer;
    if (md_field_has_data(field)) {
        key = md_key_hash(0, value.data, value.size);
    } else if (md_type_is_float(field->type)) {
        key = real_key(value.real);
        state->is_real = true;
    }
    state->found[run * LONGEST_RUN + state->counts[run]++] = (label){key, run};
}

/* A run begins at one of the view's samples, and goes on as the shard does. */
static md_status read_run(void *context, size_t run, md_error *error) {
    probe *state = context;
    const md_view *view = state->view;
    /* The last reaches the end, where a rare class is likeliest to lie. */
    int64_t longest = MD_MIN(view->info.length / state->runs, LONGEST_RUN);
    int64_t member = (view->info.length - longest) * (int64_t)run / MD_MAX(state->runs - 1, 1);
    md_location start = md_view_locate(view, md_view_member(view, member));
    md_dataset *dataset = state->labels[start.part];
    if (!dataset)
        return MD_OK;
    const md_view_block *block = &start.source;
    int64_t count = RUN_BYTES / (int64_t)(block->bytes / (uint64_t)block->rows + 1);
    count =
        block->access == MD_ACCESS_BLOCKS ? LONGEST_RUN : MD_CLAMP(count, SHORT_RUN, LONGEST_RUN);
    const md_table *table = dataset->table;
    const md_dataset_output *output = dataset->outputs;
    int64_t end = table->starts[md_table_shard_of(table, start.stored) + 1];
    end = table->is_selected ? end : MD_MIN(end, dataset->length);
    count = MD_MIN(MD_MIN(count, longest), end - start.stored);

    md_sample sample = {dataset, .index = start.index};
    MD_TRY(md_dataset_read(dataset, start.stored, count, &sample.stored.rows, error));
    for (; sample.stored.row < count; sample.stored.row++, sample.index++) {
        /* A row that the table does not select has no given label, so the view's next one stands
         * in. */
        if (table->is_selected && view->by_block && output->origin == MD_ORIGIN_GIVEN) {
            md_location next = md_view_locate(view, view->by_block[member + sample.stored.row]);
            if (next.part != start.part)
                break;
            sample.index = next.index;
        }
        add_label(state, run, output->decoder.field, md_sample_value(&sample, output));
    }
    md_rows_release(sample.stored.rows);
    return MD_OK;
}

static int by_key(const void *left, const void *right) {
    uint64_t a = ((const label *)left)->key, b = ((const label *)right)->key;
    return (a > b) - (a < b);
}

static double pairs_among(size_t count) {
    return (double)count * ((double)count - 1) / 2;
}

static bool are_grouped(probe *state) {
    label *found = state->found;
    size_t count = 0;
    double near_pairs = 0, near_equal = 0, equal = 0;
    for (size_t run = 0; run < RUNS; run++) {
        memmove(found + count, found + run * LONGEST_RUN, state->counts[run] * sizeof *found);
        count += state->counts[run];
        near_pairs += pairs_among(state->counts[run]);
    }
    qsort(found, count, sizeof *found, by_key);
    size_t least_class = state->is_real ? count / QUANTILES : 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t in_run[RUNS] = {0};
        for (; end < count && (end <= first + least_class || found[end].key == found[end - 1].key);
             end++)
            near_equal += (double)in_run[found[end].run]++;
        equal += pairs_among(end - first);
    }
    double far_pairs = pairs_among(count) - near_pairs;
    if (far_pairs < 1)
        return false;
    double chance = (equal - near_equal) / far_pairs, expected = chance * near_pairs;
    double noise = STANDARD_DEVIATIONS * sqrt(expected * (1 - chance) + 1);
    return near_equal - expected > fmax(noise, HARMLESS_EXCESS * near_pairs);
}

md_status md_view_is_grouped(const md_view *view, md_dataset *const *labels,
                             md_progress_fn *progress, void *context, bool *is_grouped,
                             md_error *error) {
    probe *state = calloc(1, sizeof *state);
    if (!state)
        return md_fail_memory(error);
    state->view = view;
    state->labels = labels;
    bool are_dear = view->info.is_by_shard && view->info.is_remote;
    state->runs = MD_MIN(view->info.length / SHORT_RUN, are_dear ? RUNS_BY_SHARD : RUNS);
    md_watch watch = {.progress = progress, .context = context, .activity = "looking at labels"};
    md_status status =
        md_parallel_run(read_run, state, (size_t)state->runs, THREADS, &watch, error);
    *is_grouped = status == MD_OK && are_grouped(state);
    free(state);
    return status;
}
