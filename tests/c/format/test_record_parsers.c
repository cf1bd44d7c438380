/* Seeded damage to single records. The sanitizers watch the rest. */
#include "base/numbers.h"
#include "damage.h"
#include "format/records/fields.h"
#include "format/value/convert.h"
#include "format/value/encoding.h"
#include "format/value/npy.h"

enum {
    ROUNDS = 3000,
    MOST_FIELDS = 32, /* more come only of shared values, each of which takes long to refuse */
};

#define SEED(encoding, bytes)                                                                      \
    { encoding, bytes, sizeof(bytes) - 1 }

/* Each has an image and the label 7. All but the last are as msgpack and pickle wrote them. */
static const struct {
    md_encoding encoding;
    const char *bytes;
    size_t size;
} seeds[] = {
    SEED(MD_ENCODING_MSGPACK,
         "\207\245image\304\4\377\330\377\0\245label\7\243ids\223\1\321\376\324\317\0\0\1"
         "\0\0\0\0\0\243box\203\241w\313\77\340\0\0\0\0\0\0\242ok\303\244name\242\303\251"
         "\244none\300\241a\204\304\2nd\303\304\4type\243<u2\304\5shape\221\1\304\4data"
         "\304\2\1\0\241t\325\1ab"),
    SEED(MD_ENCODING_PICKLE,
         "\200\2}q\0(X\5\0\0\0imageq\1c_codecs\12encode\12q\2X\7\0\0\0\303\277\303\230\303"
         "\277\0q\3X\6\0\0\0latin1q\4\206q\5Rq\6X\5\0\0\0labelq\7K\7X\3\0\0\0idsq\10]q\11("
         "K\1J\324\376\377\377\212\6\0\0\0\0\0\1eX\3\0\0\0boxq\12}q\13(X\1\0\0\0wq\14G\77"
         "\340\0\0\0\0\0\0X\2\0\0\0okq\15\210X\4\0\0\0nameq\16X\2\0\0\0\303\251q\17uX\4\0"
         "\0\0noneq\20Nu."),
    SEED(MD_ENCODING_PICKLE,
         "\200\4\225h\0\0\0\0\0\0\0}\224(\214\5image\224C\4\377\330\377\0\224\214\5label"
         "\224K\7\214\3ids\224]\224(K\1J\324\376\377\377\212\6\0\0\0\0\0\1e\214\3box\224}"
         "\224(\214\1w\224G\77\340\0\0\0\0\0\0\214\2ok\224\210\214\4name\224\214\2\303\251"
         "\224u\214\4none\224Nu."),
    SEED(MD_ENCODING_PICKLE,
         "\200\2ccollections\12OrderedDict\12q\0)Rq\1(X\5\0\0\0imageq\2c__builtin__\12byte"
         "array\12q\3c_codecs\12encode\12q\4X\7\0\0\0\303\277\303\230\303\277\0q\5X\6\0\0"
         "\0latin1q\6\206q\7Rq\10\205q\11Rq\12X\5\0\0\0labelq\13cnumpy._core.multiarray\12"
         "scalar\12q\14cnumpy\12dtype\12q\15X\2\0\0\0i2q\16\211\210\207q\17Rq\20(K\3X\1\0"
         "\0\0<q\21NNNJ\377\377\377\377J\377\377\377\377K\0tq\22bh\4X\2\0\0\0\7\0q\23h\6"
         "\206q\24Rq\25\206q\26Rq\27X\1\0\0\0aq\30cnumpy._core.multiarray\12_reconstruct"
         "\12q\31cnumpy\12ndarray\12q\32K\0\205q\33h\4X\1\0\0\0bq\34h\6\206q\35Rq\36\207q"
         "\37Rq (K\1K\2\205q!h\15X\2\0\0\0u2q\42\211\210\207q#Rq$(K\3X\1\0\0\0>q%NNNJ\377"
         "\377\377\377J\377\377\377\377K\0tq&b\211h\4X\4\0\0\0\0\0\0\1q'h\6\206q(Rq)tq*bu."),
    SEED(MD_ENCODING_PICKLE,
         "\200\5\225\20\1\0\0\0\0\0\0\214\13collections\224\214\13OrderedDict\224\223\224)"
         "R\224(\214\5image\224\226\4\0\0\0\0\0\0\0\377\330\377\0\224\214\5label\224\214"
         "\26numpy._core.multiarray\224\214\6scalar\224\223\224\214\5numpy\224\214\5dtype"
         "\224\223\224\214\2i2\224\211\210\207\224R\224(K\3\214\1<\224NNNJ\377\377\377\377"
         "J\377\377\377\377K\0t\224bC\2\7\0\224\206\224R\224\214\1a\224\214\23numpy._core."
         "numeric\224\214\13_frombuffer\224\223\224(\226\4\0\0\0\0\0\0\0\0\0\0\1\224h\14"
         "\214\2u2\224\211\210\207\224R\224(K\3\214\1>\224NNNJ\377\377\377\377J\377\377"
         "\377\377K\0t\224bK\2\205\224\214\1C\224t\224R\224u."),
    SEED(MD_ENCODING_DATUM, "\10\3\20\1\30\2\42\6abcdef(\7\65\0\0\200\77\62\4\0\0\0@"),
};

static void convert_fields(const md_record *record, size_t size) {
    md_record_fields fields = {0};
    md_index_schema schema = {0};
    CHECK_OK(md_record_fields_add(&fields, 0, record, size, &check_error));
    CHECK_OK(md_record_fields_list(&fields, NULL, &schema, &check_error));
    size_t count = schema.fields.count;
    /* Each node under each field's type, as when records disagree. */
    for (size_t i = 0; i < (count > MOST_FIELDS ? 3 : count * count); i++) {
        const md_field *field = &schema.fields.items[i % count];
        const md_node *node = md_node_find(&record->root, schema.origins.items[i / count].path);
        if (field->type == MD_TYPE_UNSUPPORTED)
            continue;
        md_value value;
        CHECK_OK(md_node_value(node, field, record->arena, &value, &check_error));
        touch_value(&value, field);
        if (value.state == MD_VALUE_PRESENT && field->type == MD_TYPE_NPY)
            md_npy_parse(value.data, value.size, &(md_array){0}, record->arena, &check_error);
    }
    md_index_schema_free(&schema);
    md_inference_free(&fields.inference);
}

/* The label, 0 where there is none, or -1 if the record is refused. It frees `data`. */
static int64_t try_record(md_encoding encoding, uint8_t *data, size_t size) {
    md_arena arena = {0};
    md_record record = {.arena = &arena};
    md_status status =
        md_record_decode(&record, encoding, md_cursor_over(data, size), &check_error);
    int64_t result = -1;
    if (status == MD_OK) {
        convert_fields(&record, size);
        const md_node *label = md_node_find(&record.root, "label");
        result = label && label->kind == MD_NODE_INTEGER ? label->integer : 0;
    } else {
        CHECK_FAILS(status, MD_ERROR_SAMPLE, " ");
    }
    md_arena_free(&arena);
    free(data);
    return result;
}

static void test_damage_is_refused_or_read(md_encoding encoding, const char *bytes, size_t size) {
    md_encoding guess;
    CHECK_OK(md_encoding_guess(md_cursor_over(bytes, size), &guess, &check_error));
    CHECK(guess == encoding);
    CHECK(try_record(encoding, exact_copy(bytes, size), size) == 7);
    /* A Datum has no end marker. */
    for (size_t cut = 0; cut < size; cut++)
        CHECK(try_record(encoding, exact_copy(bytes, cut), cut) == -1 ||
              encoding == MD_ENCODING_DATUM);
    md_random random = {.key = size};
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++)
        refused += try_record(encoding, damaged_copy(bytes, size, &random), size) == -1;
    CHECK(refused > 0 && refused < ROUNDS);
}

static void test_deep_nesting_is_refused(void) {
    const size_t size = 100000;
    uint8_t *lists = malloc(size);
    CHECK(lists);
    CHECK(try_record(MD_ENCODING_MSGPACK, memset(lists, 0x91, size), size) == -1);
    CHECK(strstr(check_error.message, "nesting limit"));
}

static void test_a_pickle_that_doubles_at_each_level_ends(void) {
    md_bytes pickle = {0};
    CHECK_OK(md_bytes_append(&pickle, "\x80\4}q\0", 5, &check_error));
    /* A tuple of maps, each of which holds the one before it under two keys. */
    for (uint8_t level = 1; level < 100; level++) {
        const uint8_t step[] = {'}', '(', 'K',       1,   'h', level - 1, 'K',
                                2,   'h', level - 1, 'u', 'q', level,     0x86};
        CHECK_OK(md_bytes_append(&pickle, step, sizeof step, &check_error));
    }
    CHECK_OK(md_bytes_append(&pickle, ".", 1, &check_error));
    CHECK(try_record(MD_ENCODING_PICKLE, pickle.items, pickle.count) == 0);
}

int main(void) {
    for (size_t i = 0; i < MD_COUNT_OF(seeds); i++)
        test_damage_is_refused_or_read(seeds[i].encoding, seeds[i].bytes, seeds[i].size);
    test_deep_nesting_is_refused();
    test_a_pickle_that_doubles_at_each_level_ends();
    return 0;
}
