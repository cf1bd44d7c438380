#include "damage.h"
#include "format/value/npy.h"

enum {
    ROUNDS = 20000,
    ELEMENT_BYTES = 12,
    ROOM = 256,
};

static size_t make_file(const char *header, uint8_t file[ROOM]) {
    int size =
        snprintf((char *)file, ROOM, "\x93NUMPY\1%c%c%c%s", 0, (int)strlen(header), 0, header);
    for (int i = 0; i < ELEMENT_BYTES; i++)
        file[size + i] = i % 2 ? (uint8_t)(i / 2) : 0;
    return (size_t)size + ELEMENT_BYTES;
}

/* Copies what fits of the elements. It frees `data`. */
static md_status try_file(uint8_t *data, size_t size, uint16_t elements[ROOM]) {
    md_arena arena = {0};
    md_array array;
    md_status status = md_npy_parse(data, size, &array, &arena, &check_error);
    CHECK(status == MD_OK || status == MD_ERROR_SAMPLE);
    if (status == MD_OK) {
        size_t expected = md_type_size(array.type);
        for (int axis = 0; axis < array.dims; axis++)
            expected *= (size_t)array.shape[axis];
        CHECK(array.size == expected && array.size < size);
        memcpy(elements, array.data, array.size);
    }
    md_arena_free(&arena);
    free(data);
    return status;
}

static void test_damage_is_refused_or_read(void) {
    uint8_t file[ROOM];
    uint16_t elements[ROOM];
    size_t size = make_file("{'descr': '>u2', 'fortran_order': True, 'shape': (2, 3), }\n", file);
    CHECK_OK(try_file(exact_copy(file, size), size, elements));
    CHECK(memcmp(elements, (uint16_t[]){0, 2, 4, 1, 3, 5}, ELEMENT_BYTES) == 0);
    for (size_t cut = 0; cut < size; cut++)
        CHECK(try_file(exact_copy(file, cut), cut, elements) != MD_OK);
    md_random random = {0};
    int sound = 0;
    for (int round = 0; round < ROUNDS; round++)
        sound += try_file(damaged_copy(file, size, &random), size, elements) == MD_OK;
    CHECK(sound > 0 && sound < ROUNDS);
}

static void check_refused(const char *dtype, const char *shape, const char *cause) {
    char header[ROOM / 2];
    snprintf(header, sizeof header, "{'descr':%s,'fortran_order':True,'shape':%s}", dtype, shape);
    uint8_t file[ROOM];
    size_t size = make_file(header, file);
    CHECK_FAILS(try_file(exact_copy(file, size), size, (uint16_t[ROOM]){0}), MD_ERROR_SAMPLE,
                cause);
}

static void test_a_made_file_parses_to_its_array(void) {
    uint8_t elements[48] = {1};
    for (md_type type = MD_TYPE_BOOL; type <= MD_TYPE_FLOAT64; type++) {
        if (type == MD_TYPE_BFLOAT16)
            continue;
        MD_SCOPED_ARENA arena = {0};
        md_array given = {.type = type, .dims = 2, .shape = {2, 3}, .data = elements}, found;
        given.size = 6 * md_type_size(type);
        md_value file;
        CHECK_OK(md_npy_make(&given, &arena, &file, &check_error));
        CHECK_OK(md_npy_parse(file.data, file.size, &found, &arena, &check_error));
        CHECK(found.type == type && found.dims == 2 && found.shape[1] == 3);
        CHECK(found.size == given.size && memcmp(found.data, elements, found.size) == 0);
    }
}

int main(void) {
    test_a_made_file_parses_to_its_array();
    test_damage_is_refused_or_read();
    check_refused("'<f8'", "(1000000000000,2)", "cut short");
    check_refused("'<f8'", "(4294967296,4294967296,0)", "damaged");
    check_refused("'|u1'", "(1,1,1,1,1,1,1,1,1)", "more than 8 dimensions");
    check_refused("'|O'", "(1,)", "never unpickled");
    check_refused("'<c8'", "(1,)", "<c8");
    check_refused("[('a','<f4')]", "(1,)", "structured");
    return 0;
}
