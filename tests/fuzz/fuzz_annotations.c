/* COCO's JSON and YOLO's labels. An input's first byte chooses one, and its options. A form feed
 * divides the labels of two images. Each column must be fit to join, and each value must read. */
#include "base/json.h"
#include "base/numbers.h"
#include "format/table.h"
#include "format/value/encoding.h"
#include "target.h"

enum {
    COCO_CHOICES = 2,
    YOLO_CHOICES = 3,
};

static void check_value(md_type type, md_given_state state, md_cursor value) {
    MD_SCOPED_ARENA arena = {0};
    md_record record = {.arena = &arena};
    md_json list;
    if (state == MD_GIVEN_BAD)
        CHECK(strstr(md_cursor_text(&value), ".txt: ") && !value.left);
    else if (type == MD_TYPE_TEXT)
        CHECK(md_json_parse(value.at, value.left, &list));
    else
        CHECK_OK(md_record_decode(&record, MD_ENCODING_MSGPACK, value, &check_error));
}

static bool check_column(void *context, const md_given_column *column, int64_t length) {
    (void)context;
    md_cursor values = md_cursor_over(column->data, column->size);
    for (int64_t row = 0; column->field.type && row < length; row++) {
        int64_t size = column->ends[row] - (row ? column->ends[row - 1] : 0);
        check_value(column->field.type, column->states[row],
                    md_cursor_split(&values, (uint64_t)size));
    }
    CHECK(!values.failed && !values.left);
    return true;
}

static md_status read_coco(md_cursor text, bool drops_crowds) {
    static const char *const keys[] = {"segmentation", "keypoints", "area", "caption", "o", ""};
    md_coco_options options = {keys, MD_COUNT_OF(keys), drops_crowds};
    return md_coco_read(text.at, text.left, &options, check_column, NULL, &check_error);
}

static md_status read_yolo(md_cursor text, md_yolo_task task) {
    static const char *const names[] = {"a.txt", "b.txt", "missing.txt", ""};
    const uint8_t *feed = text.left ? memchr(text.at, '\f', text.left) : NULL;
    md_cursor parts[2] = {md_cursor_split(&text, feed ? (size_t)(feed - text.at) : text.left)};
    md_cursor_match(&text, "\f", 1);
    parts[1] = text;
    for (size_t i = 0; i < MD_COUNT_OF(parts); i++) {
        FILE *file = fopen(names[i], "wb");
        CHECK(file && (!parts[i].left || fwrite(parts[i].at, parts[i].left, 1, file) == 1));
        fclose(file);
    }
    return md_yolo_read(".", names, MD_COUNT_OF(names), task, &(md_open_options){0}, check_column,
                        NULL, &check_error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    target_begin();
    md_cursor input = md_cursor_over(data, size);
    size_t choice = md_cursor_byte(&input) % (COCO_CHOICES + YOLO_CHOICES);
    md_status status = choice < COCO_CHOICES
                           ? read_coco(input, choice == 1)
                           : read_yolo(input, (md_yolo_task)(choice - COCO_CHOICES));
    CHECK(status == MD_OK || status == MD_ERROR_FORMAT);
    return 0;
}
