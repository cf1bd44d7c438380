/* The B-trees of an LMDB file, as LMDB 0.9 (data version 1) and 1.0 (version 3) write them on
 * 64-bit little-endian machines. */
#ifndef MD_FORMAT_LMDB_TREE_H
#define MD_FORMAT_LMDB_TREE_H

#include "format/index/shard.h"
#include "format/records/builder.h"

/* The root of one database: LMDB's MDB_db. */
typedef struct md_lmdb_tree {
    uint16_t flags, depth;
    uint64_t entries, root;
} md_lmdb_tree;

enum {
    MD_LMDB_INTEGER_KEYS = 0x08 /* a flag of a tree */
};

typedef struct md_lmdb_file {
    const md_scan *source;
    uint32_t version;
    md_paging paging;
    md_lmdb_tree main;
    md_arena keys; /* what entries point to; the caller frees it */
} md_lmdb_file;

typedef struct md_lmdb_entry {
    const uint8_t *key;
    md_record_range key_range, value;
    int64_t integer;  /* the value, if `is_decimal` */
    uint64_t rank;    /* free for sorting */
    bool is_decimal;  /* see md_parse_decimal */
    bool is_database; /* its value is the root of a named database */
} md_lmdb_entry;

typedef MD_VECTOR(md_lmdb_entry) md_lmdb_entries;

static inline md_cursor md_lmdb_key(const md_lmdb_entry *entry) {
    return md_cursor_over(entry->key, entry->key_range.size);
}

bool md_lmdb_recognise(const char *url, const uint8_t *head, size_t size);

/* Fills a zeroed `file` from the latest commit. */
md_status md_lmdb_open(md_lmdb_file *file, const md_scan *source, md_error *error);

/* The tree that an entry with `is_database` stands for. */
md_status md_lmdb_named_tree(const md_lmdb_file *file, const md_lmdb_entry *entry,
                             md_lmdb_tree *tree, md_error *error);

/* Appends a tree's entries in the order of their keys. It reads branches and leaves on several
 * threads, and no overflow page. Every value is known to lie inside the file. */
md_status md_lmdb_walk(md_lmdb_file *file, const md_lmdb_tree *tree, md_lmdb_entries *entries,
                       md_error *error);

#endif
