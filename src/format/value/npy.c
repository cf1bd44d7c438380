#include "format/value/npy.h"

#include "base/numbers.h"
#include "format/value/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_SIZE = sizeof magic - 1,
    NEWEST_VERSION = 3,
    LONGEST_QUOTED_DTYPE = 32,
    /* Of the files made here: the magic, the version and the header's length; all the header. */
    PREAMBLE_SIZE = MAGIC_SIZE + 4,
    HEADER_ALIGNMENT = 64,
    LONGEST_HEADER = 6 * HEADER_ALIGNMENT,
};

static const char *const dtypes[] = {
    [MD_TYPE_BOOL] = "b1",    [MD_TYPE_INT8] = "i1",    [MD_TYPE_UINT8] = "u1",
    [MD_TYPE_INT16] = "i2",   [MD_TYPE_UINT16] = "u2",  [MD_TYPE_INT32] = "i4",
    [MD_TYPE_UINT32] = "u4",  [MD_TYPE_INT64] = "i8",   [MD_TYPE_UINT64] = "u8",
    [MD_TYPE_FLOAT16] = "f2", [MD_TYPE_FLOAT32] = "f4", [MD_TYPE_FLOAT64] = "f8",
};

/* How the file's elements differ from an md_array's. */
typedef struct element_order {
    bool is_fortran, is_big_endian;
} element_order;

bool md_npy_recognise(const uint8_t *data, size_t size) {
    return size >= MAGIC_SIZE && memcmp(data, magic, MAGIC_SIZE) == 0;
}

static md_status fail_header(md_error *error) {
    return md_fail(error, MD_ERROR_SAMPLE, "its .npy header is damaged");
}

/* Passes over any spaces, and then `word` if it comes next. */
static bool accept_word(md_cursor *header, const char *word) {
    while (header->left && isspace(*header->at))
        md_cursor_take(header, 1);
    return md_cursor_match(header, word, strlen(word));
}

static md_cursor read_quoted(md_cursor *header) {
    bool is_single = accept_word(header, "'");
    if (!is_single && !accept_word(header, "\""))
        md_cursor_fail(header);
    return md_cursor_until(header, is_single ? '\'' : '"');
}

static md_status read_dtype(md_cursor *header, md_array *array, element_order *order,
                            md_error *error) {
    if (accept_word(header, "["))
        return md_fail(error, MD_ERROR_SAMPLE,
                       "it is a structured NumPy array; save each field as an array of its own");
    md_cursor name = read_quoted(header), code = name;
    if (header->failed || !name.left)
        return fail_header(error);
    order->is_big_endian = *code.at == '>';
    if (*code.at && strchr("<>|=", *code.at))
        md_cursor_take(&code, 1);
    for (array->type = 0; array->type < MD_COUNT_OF(dtypes); array->type++) {
        if (dtypes[array->type] && md_cursor_equals(code, dtypes[array->type]))
            return MD_OK;
    }
    if (md_cursor_match(&code, "O", 1))
        return md_fail(error, MD_ERROR_SAMPLE,
                       "it is a NumPy array of Python objects, which are never unpickled; "
                       "save it with a numeric dtype");
    return md_fail(error, MD_ERROR_SAMPLE,
                   "it is a NumPy array of dtype \"%.*s\"; only booleans, integers and floats of "
                   "up to 64 bits are read",
                   (int)MD_MIN(name.left, LONGEST_QUOTED_DTYPE), name.at);
}

static md_status read_shape(md_cursor *header, md_array *array, md_error *error) {
    if (!accept_word(header, "("))
        return fail_header(error);
    for (array->dims = 0; !accept_word(header, ")"); array->dims++) {
        if (!header->left || !isdigit(*header->at))
            return fail_header(error);
        if (array->dims == MD_MAX_DIMS)
            return md_fail(error, MD_ERROR_SAMPLE, "its array has more than %d dimensions",
                           MD_MAX_DIMS);
        if (!md_cursor_digits(header, 1, &array->shape[array->dims]))
            return fail_header(error);
        accept_word(header, "L"); /* Python 2's long integers */
        if (!accept_word(header, ",") && !(header->left && *header->at == ')'))
            return fail_header(error);
    }
    return MD_OK;
}

/* The header is a Python dictionary with three keys, in any order. */
static md_status read_header(md_cursor header, md_array *array, element_order *order,
                             md_error *error) {
    bool has_dtype = false, has_order = false, has_shape = false;
    if (!accept_word(&header, "{"))
        return fail_header(error);
    while (!accept_word(&header, "}")) {
        md_cursor key = read_quoted(&header);
        if (!accept_word(&header, ":"))
            return fail_header(error);
        if (md_cursor_equals(key, "descr")) {
            MD_TRY(read_dtype(&header, array, order, error));
            has_dtype = true;
        } else if (md_cursor_equals(key, "shape")) {
            MD_TRY(read_shape(&header, array, error));
            has_shape = true;
        } else if (md_cursor_equals(key, "fortran_order")) {
            order->is_fortran = accept_word(&header, "True");
            has_order = order->is_fortran || accept_word(&header, "False");
        } else {
            return fail_header(error);
        }
        accept_word(&header, ",");
    }
    return has_dtype && has_order && has_shape ? MD_OK : fail_header(error);
}

/* Copies the elements in row-major order, as little-endian numbers. */
static void convert(const md_array *array, element_order order, uint8_t *destination) {
    size_t item = md_type_size(array->type), strides[MD_MAX_DIMS] = {0}, stride = item;
    for (int i = 0; i < array->dims; i++) {
        int axis = order.is_fortran ? i : array->dims - 1 - i;
        strides[axis] = stride;
        stride *= (size_t)array->shape[axis];
    }
    const uint8_t *source = array->data;
    int64_t index[MD_MAX_DIMS] = {0};
    for (size_t from = 0, to = 0; to < array->size; to += item) {
        for (size_t i = 0; i < item; i++)
            destination[to + i] = source[from + (order.is_big_endian ? item - 1 - i : i)];
        for (int axis = array->dims - 1; axis >= 0; axis--) {
            from += strides[axis];
            if (++index[axis] < array->shape[axis])
                break;
            from -= strides[axis] * (size_t)index[axis];
            index[axis] = 0;
        }
    }
}

/* False if the shape overflows, which it may do beside a length of 0 as well. */
static bool measure(md_array *array) {
    int64_t size = (int64_t)md_type_size(array->type);
    bool is_empty = false;
    for (int axis = 0; axis < array->dims; axis++) {
        is_empty |= array->shape[axis] == 0;
        if (__builtin_mul_overflow(size, MD_MAX(array->shape[axis], 1), &size))
            return false;
    }
    array->size = is_empty ? 0 : (size_t)size;
    return true;
}

md_status md_npy_parse(const uint8_t *data, size_t size, md_array *array, md_arena *arena,
                       md_error *error) {
    if (!md_npy_recognise(data, size))
        return md_fail(error, MD_ERROR_SAMPLE, "it is not a .npy file");
    md_cursor file = md_cursor_over(data + MAGIC_SIZE, size - MAGIC_SIZE);
    int major = md_cursor_byte(&file), minor = md_cursor_byte(&file);
    if (!file.failed && (major < 1 || major > NEWEST_VERSION || minor != 0))
        return md_fail(error, MD_ERROR_SAMPLE, "it is a .npy file of the unknown version %d.%d",
                       major, minor);
    md_cursor header = md_cursor_split(&file, md_cursor_le(&file, major == 1 ? 2 : 4));
    if (file.failed)
        return md_fail(error, MD_ERROR_SAMPLE, "its .npy header is cut short");

    *array = (md_array){.data = (void *)file.at};
    element_order order = {0};
    MD_TRY(read_header(header, array, &order, error));
    if (!measure(array))
        return fail_header(error);
    if (array->size > file.left)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "its .npy array is cut short: %zu of %zu bytes are there", file.left,
                       array->size);
    order.is_fortran &= array->dims > 1;
    order.is_big_endian &= md_type_size(array->type) > 1;
    if (order.is_fortran || order.is_big_endian) {
        uint8_t *converted = md_arena_alloc(arena, array->size);
        if (!converted)
            return md_fail_memory(error);
        convert(array, order, converted);
        array->data = converted;
    }
    return MD_OK;
}

md_status md_npy_wrap(md_cursor dtype, const md_array *array, md_arena *arena, md_value *file,
                      md_error *error) {
    char text[LONGEST_HEADER];
    size_t used = (size_t)sprintf(text, "{'descr': '%.*s', 'fortran_order': False, 'shape': (",
                                  (int)MD_MIN(dtype.left, LONGEST_QUOTED_DTYPE), dtype.at);
    for (int axis = 0; axis < array->dims; axis++)
        used += (size_t)sprintf(text + used, "%" PRId64 ",", array->shape[axis]);
    used += (size_t)sprintf(text + used, ")}");
    size_t start = ((PREAMBLE_SIZE + used) / HEADER_ALIGNMENT + 1) * HEADER_ALIGNMENT;
    uint8_t *bytes = md_arena_alloc(arena, start + array->size);
    if (!bytes)
        return md_fail_memory(error);
    size_t length = start - PREAMBLE_SIZE;
    const uint8_t version_and_length[] = {1, 0, (uint8_t)length, (uint8_t)(length >> 8)};
    memset(bytes, ' ', start);
    memcpy(bytes, magic, MAGIC_SIZE);
    memcpy(bytes + MAGIC_SIZE, version_and_length, sizeof version_and_length);
    memcpy(bytes + PREAMBLE_SIZE, text, used);
    bytes[start - 1] = '\n';
    memcpy(bytes + start, array->data, array->size);
    *file = md_value_bytes(bytes, start + array->size);
    return MD_OK;
}

md_status md_npy_make(const md_array *array, md_arena *arena, md_value *file, md_error *error) {
    const char *code = dtypes[array->type];
    const char dtype[] = {code[1] == '1' ? '|' : '<', code[0], code[1]};
    return md_npy_wrap(md_cursor_over(dtype, sizeof dtype), array, arena, file, error);
}
