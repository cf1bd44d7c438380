#include "format/annotations/yolo_labels.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>
#include <strings.h>

enum {
    MOST_BYTES = 16 << 20,
    LONGEST_SHOWN_CELL = 40,
};
/* Shares of a side may stray past 1, and a keypoint that is visible is marked 2. */
#define MOST_COORDINATE 2.0

typedef struct cell_reader {
    md_cursor rest;
    char point;
} cell_reader;

static bool is_digit(uint8_t byte) {
    return byte >= '0' && byte <= '9';
}

/* The size of the separator that comes next, other than a comma; or 0. */
static size_t separator_size(md_cursor text) {
    static const char *const wide[] = {"\xc2\xa0", "\xef\xbb\xbf"}; /* no-break spaces */
    if (*text.at < 0x80)
        return !is_digit(*text.at) && *text.at && strchr(" \t;|\"\x1a", *text.at);
    for (size_t i = 0; i < MD_COUNT_OF(wide); i++)
        if (md_cursor_match(&text, wide[i], strlen(wide[i])))
            return strlen(wide[i]);
    return 0;
}

static size_t gap_size(const cell_reader *cells) {
    md_cursor text = cells->rest;
    if (*text.at != ',')
        return separator_size(text);
    return !(cells->point == ',' && text.left > 1 && is_digit(text.at[1]));
}

/* Empty after the last. */
static md_cursor next_cell(cell_reader *cells) {
    for (size_t size; cells->rest.left && (size = gap_size(cells));)
        md_cursor_take(&cells->rest, size);
    md_cursor cell = cells->rest;
    while (cells->rest.left && !gap_size(cells))
        md_cursor_take(&cells->rest, 1);
    cell.left -= cells->rest.left;
    return cell;
}

/* Commas are decimal where there is no point, and something else divides the line. */
static cell_reader cells_of(md_cursor line) {
    cell_reader cells = {line, ','};
    if (memchr(line.at, '.', line.left) || !next_cell(&cells).left || !next_cell(&cells).left)
        return (cell_reader){line, '.'};
    return (cell_reader){line, ','};
}

/* Without its comment. */
static md_cursor next_line(md_cursor *text) {
    size_t size = 0;
    while (size < text->left && text->at[size] != '\n' && text->at[size] != '\r')
        size++;
    md_cursor line = md_cursor_split(text, size);
    md_cursor_match(text, "\r", 1);
    md_cursor_match(text, "\n", 1);
    const uint8_t *comment = memchr(line.at, '#', line.left);
    return comment ? md_cursor_over(line.at, (size_t)(comment - line.at)) : line;
}

/* It begins with a word, and has nothing like coordinates. */
static bool is_title(cell_reader cells) {
    double number;
    size_t numbers = 0;
    if (md_text_real(next_cell(&cells), cells.point, &number))
        return false;
    for (md_cursor cell; (cell = next_cell(&cells)).left;)
        if (md_text_real(cell, cells.point, &number) &&
            (number != floor(number) || ++numbers == MD_YOLO_BOX_NUMBERS))
            return false;
    return true;
}

/* Whether a title is that of the columns, which may stand above no object. */
static bool is_header(cell_reader cells) {
    static const char *const starts[] = {"class", "cls", "label", "category"};
    md_cursor first = next_cell(&cells);
    for (size_t i = 0; i < MD_COUNT_OF(starts); i++)
        if (first.left >= strlen(starts[i]) &&
            strncasecmp((const char *)first.at, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static md_status fail_cell(uint32_t line, md_cursor cell, const char *fault, md_error *error) {
    MD_SCOPED_ARENA texts = {0};
    const char *shown =
        md_text(&texts, "%.*s", (int)MD_MIN(cell.left, LONGEST_SHOWN_CELL), cell.at);
    return md_fail(error, MD_ERROR_SAMPLE, "line %u: \"%s\" %s", line, md_text_quote(&texts, shown),
                   fault);
}

static md_status read_object(cell_reader cells, uint32_t line, md_yolo_labels *labels,
                             md_error *error) {
    double number;
    md_cursor cell = next_cell(&cells);
    if (!md_text_real(cell, cells.point, &number) || number < 0 || number > INT32_MAX ||
        number != floor(number))
        return fail_cell(line, cell, "is no class; that is a whole number from 0", error);
    md_yolo_object object = {.category = (int32_t)number, .line = line};
    for (; (cell = next_cell(&cells)).left; object.count++) {
        if (!md_text_real(cell, cells.point, &number))
            return fail_cell(line, cell, "is not a number", error);
        if (fabs(number) > MOST_COORDINATE)
            return fail_cell(line, cell, "is no share of a side; divide pixels by the image's size",
                             error);
        MD_TRY(md_vector_push(&labels->numbers, number, error));
    }
    if (object.count < MD_YOLO_BOX_NUMBERS || object.count == MD_YOLO_BOX_NUMBERS + 1)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "line %u: it has %u numbers after the class, where a box has %d", line,
                       object.count, MD_YOLO_BOX_NUMBERS);
    return md_vector_push(&labels->objects, object, error);
}

md_status md_yolo_parse(md_cursor text, md_yolo_labels *labels, md_error *error) {
    if (text.left > MOST_BYTES)
        return md_fail(error, MD_ERROR_SAMPLE, "it is over %d MB, which is the limit for labels",
                       MOST_BYTES >> 20);
    if (text.left && memchr(text.at, 0, text.left))
        return md_fail(error, MD_ERROR_SAMPLE,
                       "it has zero bytes, as UTF-16 has; save it as UTF-8");
    cell_reader title = {0};
    uint32_t title_line = 0;
    for (uint32_t line = 1; text.left; line++) {
        cell_reader cells = cells_of(next_line(&text)), ahead = cells;
        if (!next_cell(&ahead).left)
            continue;
        if (labels->objects.count || !is_title(cells)) {
            MD_TRY(read_object(cells, line, labels, error));
        } else {
            title = cells;
            title_line = line;
        }
    }
    /* Words alone are more likely to be some other file than an image with no objects. */
    return title_line && !labels->objects.count && !is_header(title)
               ? read_object(title, title_line, labels, error)
               : MD_OK;
}

void md_yolo_labels_free(md_yolo_labels *labels) {
    free(labels->objects.items);
    free(labels->numbers.items);
    *labels = (md_yolo_labels){0};
}
