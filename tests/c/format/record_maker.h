/* Small MessagePack files and LMDBs. The Python tests read those of the real libraries. */
#ifndef MD_TESTS_FORMAT_RECORD_MAKER_H
#define MD_TESTS_FORMAT_RECORD_MAKER_H

#include "temp_dir.h"

typedef enum record_kind {
    MSGPACK_STREAM,
    LMDB_0_9,
    LMDB_1_0,
    LMDB_PAIRED, /* "image-000001" beside "label-000001" */
    RECORD_KINDS,
} record_kind;

enum {
    PAGE = 256,
    KEY_SIZE = 12,
    NODES_IN_A_PAGE = 4,
    LONGEST_INLINE = 30,
};

static inline void put_number(uint8_t *at, uint64_t number, size_t size) {
    memcpy(at, &number, size);
}

/* Its image has `size` bytes: a JPEG's first three, and then the sample's number. */
static inline void add_image(md_bytes *bytes, int sample, size_t size) {
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = i > 2 ? (uint8_t)sample : i == 1 ? 0xd8 : 0xff;
        CHECK_OK(md_bytes_append(bytes, &byte, 1, &check_error));
    }
}

static inline void add_map(md_bytes *bytes, int sample, size_t size) {
    const uint8_t head[] = {0x82, 0xa5, 'i', 'm', 'a', 'g', 'e', 0xc5, size >> 8, size & 0xff};
    const uint8_t tail[] = {0xa5, 'l', 'a', 'b', 'e', 'l', sample % 100};
    CHECK_OK(md_bytes_append(bytes, head, sizeof head, &check_error));
    add_image(bytes, sample, size);
    CHECK_OK(md_bytes_append(bytes, tail, sizeof tail, &check_error));
}

typedef struct tree_maker {
    md_bytes file;
    size_t header; /* 16 in LMDB 0.9, and 24 in 1.0 */
} tree_maker;

static inline uint64_t add_pages(tree_maker *tree, size_t count, uint16_t kind) {
    uint64_t number = tree->file.count / PAGE;
    CHECK_OK(md_vector_reserve(&tree->file, count * PAGE, &check_error));
    uint8_t *page = memset(tree->file.items + tree->file.count, 0, count * PAGE);
    tree->file.count += count * PAGE;
    put_number(page, number, 8);
    put_number(page + tree->header - 6, kind, 2);
    return number;
}

/* Fills the node at `position` of a page but for its value, and returns where that goes. */
static inline uint8_t *put_node(tree_maker *tree, uint64_t number, size_t position, uint64_t head,
                                const char *key) {
    uint8_t *page = tree->file.items + number * PAGE;
    size_t base = tree->header == 24 ? 24 : 0;
    size_t start = PAGE - (position + 1) * (8 + KEY_SIZE + LONGEST_INLINE);
    put_number(page + tree->header - 4, tree->header + 2 * (position + 1) - base, 2);
    put_number(page + tree->header - 2, start - base, 2);
    put_number(page + tree->header + 2 * position, start - base, 2);
    put_number(page + start, head | (uint64_t)KEY_SIZE << 48, 8);
    return (uint8_t *)memcpy(page + start + 8, key, KEY_SIZE) + KEY_SIZE;
}

static inline void put_entry(tree_maker *tree, uint64_t leaf, size_t position, const char *key,
                             md_bytes value) {
    if (value.count <= LONGEST_INLINE) {
        memcpy(put_node(tree, leaf, position, value.count, key), value.items, value.count);
        return;
    }
    uint64_t first = add_pages(tree, (tree->header + value.count + PAGE - 1) / PAGE, 4);
    memcpy(tree->file.items + first * PAGE + tree->header, value.items, value.count);
    put_number(put_node(tree, leaf, position, value.count | UINT64_C(1) << 32, key), first, 8);
}

/* One branch over its leaves, so at most 16 entries. */
static inline md_bytes make_lmdb(record_kind kind, int samples, size_t image_size) {
    tree_maker tree = {.header = kind == LMDB_1_0 ? 24 : 16};
    add_pages(&tree, 2, 8);
    uint64_t root = add_pages(&tree, 1, 1), leaf = 0;
    int entries = kind == LMDB_PAIRED ? 2 * samples : samples;
    for (int i = 0; i < entries; i++) {
        char key[32], digits[16];
        snprintf(key, sizeof key, "%s-%06d", i < samples ? "image" : "label", i % samples);
        if (i % NODES_IN_A_PAGE == 0) {
            leaf = add_pages(&tree, 1, 2);
            put_node(&tree, root, (size_t)i / NODES_IN_A_PAGE, leaf, key);
        }
        md_bytes value = {0};
        if (i >= samples)
            CHECK_OK(md_bytes_append(&value, digits, (size_t)sprintf(digits, "%d", i - samples),
                                     &check_error));
        else
            (kind == LMDB_PAIRED ? add_image : add_map)(&value, i, image_size);
        put_entry(&tree, leaf, (size_t)i % NODES_IN_A_PAGE, key, value);
        free(value.items);
    }
    for (size_t page = 0; page < 2; page++) {
        uint8_t *meta = tree.file.items + page * PAGE + tree.header;
        put_number(meta, 0xbeefc0de | (uint64_t)(kind == LMDB_1_0 ? 3 : 1) << 32, 8);
        put_number(meta + 24, PAGE, 4);
        put_number(meta + 78, 2, 2); /* the main tree's depth */
        put_number(meta + 104, (uint64_t)entries, 8);
        put_number(meta + 112, root, 8);
    }
    return tree.file;
}

static inline md_bytes make_records(record_kind kind, int samples, size_t image_size) {
    if (kind != MSGPACK_STREAM)
        return make_lmdb(kind, samples, image_size);
    md_bytes file = {0};
    for (int i = 0; i < samples; i++)
        add_map(&file, i, image_size);
    return file;
}

#endif
