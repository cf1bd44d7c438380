/* A folder of YOLO's labels: reading a file for each image, and making columns of them. */
#include "base/numbers.h"
#include "base/parallel.h"
#include "base/text.h"
#include "format/annotations/column.h"
#include "format/annotations/yolo_labels.h"
#include "format/paths.h"
#include "format/value/packer.h"
#include "storage/storage.h"

enum {
    LOCAL_THREADS = 16,
    REMOTE_THREADS = 64,
    BOX = MD_YOLO_BOX_NUMBERS,
    LONGEST_POSE = 4096,
};

enum {
    CATEGORY,
    BBOX,
    SEGMENTATION,
    KEYPOINTS,
    COLUMN_COUNT,
};

static const md_field fields[COLUMN_COUNT] = {
    {"objects.category", MD_TYPE_NESTED, .item_type = MD_TYPE_INT64},
    {"objects.bbox", MD_TYPE_NESTED, .item_type = MD_TYPE_FLOAT64},
    {"objects.segmentation", MD_TYPE_NESTED, .item_type = MD_TYPE_FLOAT64},
    {"objects.keypoints", MD_TYPE_NESTED, .item_type = MD_TYPE_FLOAT64},
};

typedef struct label_file {
    md_yolo_labels labels;
    char *cause; /* why it is bad, or NULL */
} label_file;

typedef struct yolo_reader {
    md_storage *storage;
    const char *root; /* with a final slash */
    const char *const *names;
    size_t count;
    label_file *files;
    atomic_bool has_file;
    md_watch watch;
    md_yolo_task task;
    uint32_t usual_count; /* of numbers, among the objects that have more than a box */
    md_column_builder columns[COLUMN_COUNT];
    md_arena texts;
} yolo_reader;

static md_status mark_bad(label_file *file, md_error *error) {
    md_yolo_labels_free(&file->labels);
    return (file->cause = strdup(error->message)) ? MD_OK : md_fail_memory(error);
}

static md_status read_file(void *context, size_t index, md_error *error) {
    yolo_reader *reader = context;
    MD_TRY(md_watch_advance(&reader->watch, 1, error));
    if (!reader->names[index][0])
        return MD_OK;
    MD_SCOPED_ARENA texts = {0};
    MD_SCOPED_BUFFER *contents = NULL;
    const char *url = md_text(&texts, "%s%s", reader->root, reader->names[index]);
    MD_TRY(md_texts_status(&texts, error));
    md_status status = md_storage_read_whole(reader->storage, url, &contents, error);
    if (status == MD_ERROR_STORAGE && error->system_code == ENOENT)
        return MD_OK;
    reader->has_file = true;
    label_file *file = &reader->files[index];
    if (status == MD_OK) {
        status =
            md_yolo_parse(md_cursor_over(contents->data, contents->size), &file->labels, error);
        if (status != MD_OK)
            md_error_locate(error, "%s", url);
    }
    return status == MD_ERROR_SAMPLE ? mark_bad(file, error) : status;
}

/* By what most lines are like, so that a few damaged ones do not change the meaning of the rest. */
static md_status settle_task(yolo_reader *reader, md_error *error) {
    size_t lines = 0, long_lines = 0, odd_lines = 0;
    uint32_t histogram[LONGEST_POSE] = {0}, usual = 0;
    for (size_t i = 0; i < reader->count; i++) {
        const md_yolo_labels *labels = &reader->files[i].labels;
        for (size_t k = 0; k < labels->objects.count; k++, lines++) {
            uint32_t count = labels->objects.items[k].count;
            long_lines += count > BOX;
            odd_lines += count % 2;
            if (count > BOX && count < LONGEST_POSE) {
                histogram[count]++;
                usual = histogram[count] > histogram[usual] ? count : usual;
            }
        }
    }
    reader->usual_count = usual;
    if (reader->task != MD_YOLO_DETECT)
        return MD_OK;
    reader->task = 2 * odd_lines > long_lines ? MD_YOLO_POSE : MD_YOLO_SEGMENT;
    bool are_alike = usual && (size_t)histogram[usual] * 10 >= lines * 9;
    if (reader->task == MD_YOLO_SEGMENT && are_alike)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: its lines have %u numbers after the class, which could be a polygon, "
                       "or a box and keypoints; ask for \"objects.segmentation\" or "
                       "\"objects.keypoints\" in fields=",
                       reader->root, usual);
    return MD_OK;
}

/* What an object's numbers cannot be; or NULL. */
static const char *fault_of(const yolo_reader *reader, uint32_t count) {
    if (count == BOX)
        return NULL;
    if (reader->task == MD_YOLO_SEGMENT)
        return count % 2 ? "which make no polygon" : NULL;
    if ((count - BOX) % 2 && (count - BOX) % 3)
        return "which make no box and keypoints";
    return count != reader->usual_count ? "unlike the other lines with keypoints" : NULL;
}

static md_status check_counts(yolo_reader *reader, size_t index, md_error *error) {
    label_file *file = &reader->files[index];
    for (size_t i = 0; i < file->labels.objects.count; i++) {
        md_yolo_object object = file->labels.objects.items[i];
        const char *fault = fault_of(reader, object.count);
        if (fault) {
            md_error_set(error, MD_ERROR_SAMPLE,
                         "%s%s: line %u: it has %u numbers after the class, %s", reader->root,
                         reader->names[index], object.line, object.count, fault);
            return mark_bad(file, error);
        }
    }
    return MD_OK;
}

/* With none, it is nil. */
static void put_numbers(md_byte_writer *out, const double *numbers, size_t count) {
    if (count)
        md_pack_list(out, count);
    else
        md_pack_value(out, MD_TYPE_FLOAT64, (md_value){0});
    for (size_t i = 0; i < count; i++)
        md_pack_value(out, MD_TYPE_FLOAT64, md_value_real(numbers[i]));
}

static void find_bounds(const double *polygon, size_t count, double box[BOX]) {
    for (size_t axis = 0; axis < 2; axis++) {
        double low = polygon[axis], high = low;
        for (size_t i = axis; i < count; i += 2) {
            low = MD_MIN(low, polygon[i]);
            high = MD_MAX(high, polygon[i]);
        }
        box[axis] = (low + high) / 2;
        box[2 + axis] = high - low;
    }
}

static void put_object(yolo_reader *reader, md_yolo_object object, const double *numbers) {
    md_column_builder *columns = reader->columns;
    bool is_polygon = object.count > BOX && reader->task == MD_YOLO_SEGMENT;
    double bounds[BOX];
    md_pack_value(&columns[CATEGORY].data, MD_TYPE_INT64, md_value_integer(object.category));
    if (is_polygon) {
        find_bounds(numbers, object.count, bounds);
        md_pack_list(&columns[SEGMENTATION].data, 1);
    }
    put_numbers(&columns[BBOX].data, is_polygon ? bounds : numbers, BOX);
    put_numbers(&columns[SEGMENTATION].data, numbers, is_polygon ? object.count : 0);
    put_numbers(&columns[KEYPOINTS].data, numbers + BOX, is_polygon ? 0 : object.count - BOX);
}

static void put_row(yolo_reader *reader, const label_file *file) {
    if (file->cause) {
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            md_column_add_bad(&reader->columns[i], file->cause);
        return;
    }
    const md_yolo_labels *labels = &file->labels;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        md_pack_list(&reader->columns[i].data, labels->objects.count);
    for (size_t i = 0, at = 0; i < labels->objects.count; at += labels->objects.items[i++].count)
        put_object(reader, labels->objects.items[i], labels->numbers.items + at);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        md_column_end_row(&reader->columns[i]);
}

static void end_reader(yolo_reader *reader) {
    for (size_t i = 0; reader->files && i < reader->count; i++) {
        md_yolo_labels_free(&reader->files[i].labels);
        free(reader->files[i].cause);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        md_column_builder_free(&reader->columns[i]);
    md_storage_release(reader->storage);
    md_arena_free(&reader->texts);
}

md_status md_yolo_read(const char *folder, const char *const *names, size_t count,
                       md_yolo_task task, const md_open_options *options, md_column_fn *take,
                       void *context, md_error *error) {
    MD_SCOPED_BY(end_reader)
    yolo_reader reader = {.names = names,
                          .count = count,
                          .task = task,
                          .watch = {.progress = options->progress, .context = options->context}};
    MD_TRY(md_storage_new(options, &reader.storage, error));
    MD_TRY(md_storage_conceal(reader.storage, folder, &folder, error));
    reader.root = md_text(&reader.texts, "%.*s/", (int)md_path_trimmed_size(folder), folder);
    reader.files = md_arena_zeroed(&reader.texts, count, sizeof *reader.files);
    if (!reader.files || reader.texts.ran_short)
        return md_fail_memory(error);

    md_watch_expect(&reader.watch, "reading labels", count);
    size_t threads = md_storage_is_remote(reader.storage, folder) ? REMOTE_THREADS : LOCAL_THREADS;
    MD_TRY(md_parallel_run(read_file, &reader, count, threads, &reader.watch, error));
    if (count && !reader.has_file)
        return md_fail_system(error, ENOENT, "%s: no image has a file of labels there", folder);
    MD_TRY(settle_task(&reader, error));
    for (size_t i = 0; i < count; i++) {
        MD_TRY(check_counts(&reader, i, error));
        put_row(&reader, &reader.files[i]);
        md_yolo_labels_free(&reader.files[i].labels);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        MD_TRY(
            md_column_give(&reader.columns[i], fields[i], (md_column_taker){take, context}, error));
    return MD_OK;
}
