/* The layouts are those of MDB_page, MDB_node, MDB_db and MDB_meta in LMDB's mdb.c. */
#include "format/lmdb/tree.h"

#include "base/numbers.h"
#include "format/value/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAGIC "\xde\xc0\xef\xbe"

enum {
    VERSION_0_9 = 1,
    VERSION_1_0 = 3,
    /* A page header ends with flags, and the two bounds of its free space, of 2 bytes each. */
    HEADER_0_9 = 16,
    HEADER_1_0 = 24,
    HEADER_32_BIT = 12,
    HEADER_END = 6,
    NODE_HEADER = 8,
    TREE_SIZE = 48,
    META_PAGES = 2,
    META_SIZE = HEADER_1_0 + 24 + 2 * TREE_SIZE + 16,
    SMALLEST_PAGE = 256,
    USUAL_PAGE = 4096,
    LARGEST_PAGE = 64 << 10,
    DEEPEST = 64,

    PAGE_BRANCH = 0x01,
    PAGE_LEAF = 0x02,
    PAGE_KINDS = 0x6f,
    NODE_OVERFLOWS = 0x01,
    NODE_IS_DATABASE = 0x02,
    TREE_HAS_DUPLICATES = 0x04,
    FILE_IS_ENCRYPTED = 0x2000,

    /* Pages this near are read together, by so many threads. */
    LOCAL_GAP = 8 << 10,
    REMOTE_GAP = 512 << 10,
    LOCAL_THREADS = 8,
    REMOTE_THREADS = 32,
    LONGEST_RUN = (1 << 20) - LARGEST_PAGE,
};

typedef struct meta {
    uint32_t version, page_size, flags;
    md_lmdb_tree main;
    uint64_t commit;
} meta;

/* A page of the level being read. Its entries are made by the run that it falls in. */
typedef struct page_slot {
    uint64_t number;
    md_lmdb_entry *entries; /* of a branch: `rank` is the number of a child */
    size_t count;
} page_slot;

typedef struct page_range {
    md_range range;
    page_slot *slot;
} page_range;

typedef struct page_run {
    md_joined_read read;
    md_arena entries, keys;
} page_run;

typedef struct level {
    md_lmdb_file *file;
    bool is_leaves;
    page_slot *slots;   /* in the order of their keys */
    page_range *sorted; /* in the order of the file */
    MD_VECTOR(page_run) runs;
    md_arena arena;
} level;

/* The size of a page header, found from where the magic lies; or 0. */
static uint32_t find_header(md_cursor page) {
    static const uint32_t sizes[] = {HEADER_0_9, HEADER_1_0, HEADER_32_BIT};
    for (size_t i = 0; i < MD_COUNT_OF(sizes); i++) {
        if (page.left >= sizes[i] + 4 && memcmp(page.at + sizes[i], MAGIC, 4) == 0)
            return sizes[i];
    }
    return 0;
}

bool md_lmdb_recognise(const char *url, const uint8_t *head, size_t size) {
    (void)url;
    md_cursor page = md_cursor_over(head, size);
    return find_header(page) != 0 && md_cursor_le(&page, 4) == 0;
}

/* Also gives the first word, in which the tree of free pages has the page size. */
static uint32_t read_tree(md_cursor *cursor, md_lmdb_tree *tree) {
    uint32_t first_word = (uint32_t)md_cursor_le(cursor, 4);
    tree->flags = (uint16_t)md_cursor_le(cursor, 2);
    tree->depth = (uint16_t)md_cursor_le(cursor, 2);
    md_cursor_take(cursor, 24); /* its counts of pages */
    tree->entries = md_cursor_le(cursor, 8);
    tree->root = md_cursor_le(cursor, 8);
    return first_word;
}

static bool read_meta(md_cursor page, uint32_t header, meta *found) {
    md_cursor_take(&page, header);
    bool has_magic = md_cursor_match(&page, MAGIC, 4);
    found->version = (uint32_t)md_cursor_le(&page, 4);
    md_cursor_take(&page, 16); /* the address and size of the mapping */
    md_lmdb_tree free_pages;
    found->page_size = read_tree(&page, &free_pages);
    found->flags = free_pages.flags;
    read_tree(&page, &found->main);
    md_cursor_take(&page, 8); /* the last page, which the file need not reach */
    found->commit = md_cursor_le(&page, 8);
    return has_magic && !page.failed && found->page_size >= SMALLEST_PAGE &&
           found->page_size <= LARGEST_PAGE && !(found->page_size & (found->page_size - 1));
}

static md_status fail_page(const md_lmdb_file *file, uint64_t number, const char *fault,
                           md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT, "%s: truncated or damaged: page %" PRIu64 " %s",
                   file->source->object->url, number, fault);
}

md_status md_lmdb_open(md_lmdb_file *file, const md_scan *source, md_error *error) {
    md_object *object = source->object;
    file->source = source;
    uint8_t head[USUAL_PAGE + META_SIZE];
    md_cursor page = md_cursor_over(head, MD_MIN(object->size, sizeof head));
    MD_TRY(md_object_read(object, 0, page.left, head, error));
    uint32_t header = find_header(page);
    if (!header)
        return md_fail(error, MD_ERROR_FORMAT, "%s: not an LMDB data file, or damaged at page 0",
                       object->url);
    meta first, second;
    bool is_sound = read_meta(page, header, &first);
    if (header == HEADER_32_BIT ||
        first.version != (header == HEADER_0_9 ? VERSION_0_9 : VERSION_1_0))
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: only files of LMDB 0.9 and 1.0 from 64-bit machines are read, and "
                       "this has data version %" PRIu32 "%s; copy it with mdb_dump and mdb_load",
                       object->url, first.version, header == HEADER_32_BIT ? ", 32-bit" : "");
    if (!is_sound)
        return fail_page(file, 0, "is no meta page", error);
    if (first.version == VERSION_1_0 && first.flags & FILE_IS_ENCRYPTED)
        return md_fail(error, MD_ERROR_FORMAT, "%s: it is encrypted; make a plain copy",
                       object->url);
    if (first.page_size == USUAL_PAGE) {
        md_cursor_take(&page, USUAL_PAGE);
    } else {
        MD_TRY(md_object_read(object, first.page_size, META_SIZE, head, error));
        page = md_cursor_over(head, META_SIZE);
    }
    if (!read_meta(page, header, &second) || second.version != first.version ||
        second.page_size != first.page_size)
        return fail_page(file, 1, "is no meta page", error);
    file->version = first.version;
    file->paging = (md_paging){first.page_size, header};
    file->main = second.commit > first.commit ? second.main : first.main;
    return MD_OK;
}

md_status md_lmdb_named_tree(const md_lmdb_file *file, const md_lmdb_entry *entry,
                             md_lmdb_tree *tree, md_error *error) {
    uint8_t bytes[TREE_SIZE];
    MD_TRY(md_object_read(file->source->object, entry->value.offset, sizeof bytes, bytes, error));
    md_cursor cursor = md_cursor_over(bytes, sizeof bytes);
    read_tree(&cursor, tree);
    return MD_OK;
}

static uint64_t page_count(const md_lmdb_file *file) {
    return file->source->object->size / file->paging.page_size;
}

/* Reads the node at `offset` in the file, and passes over it. Returns what is wrong, or NULL. */
static const char *read_node(const level *pages, md_cursor *node, uint64_t offset,
                             md_lmdb_entry *entry) {
    const md_lmdb_file *file = pages->file;
    uint32_t size = (uint32_t)md_cursor_le(node, 4);
    uint64_t flags = md_cursor_le(node, 2);
    uint32_t key_size = (uint32_t)md_cursor_le(node, 2);
    *entry = (md_lmdb_entry){.key = md_cursor_take(node, key_size),
                             .key_range = {offset + NODE_HEADER, key_size},
                             .rank = size | flags << 32,
                             .is_database = flags == NODE_IS_DATABASE};
    if (pages->is_leaves) {
        if (flags > NODE_IS_DATABASE || (entry->is_database && size != TREE_SIZE))
            return "has a node of an unknown kind";
        uint32_t padding = file->version == VERSION_1_0 ? key_size % 2 : 0;
        md_cursor_take(node, padding);
        entry->value = (md_record_range){offset + NODE_HEADER + key_size + padding, size};
        if (flags != NODE_OVERFLOWS) {
            entry->is_decimal = md_parse_decimal(md_cursor_split(node, size), &entry->integer);
        } else {
            uint64_t first = md_cursor_le(node, 8);
            entry->value.offset = first * file->paging.page_size + file->paging.page_header;
            if (first < META_PAGES || first >= page_count(file) ||
                entry->value.offset + size > file->source->object->size)
                return "has a value that lies outside the file";
        }
    }
    return node->failed ? "has a node that runs past its end" : NULL;
}

static md_status read_page(const level *pages, page_run *run, page_slot *slot, const uint8_t *bytes,
                           md_error *error) {
    const md_lmdb_file *file = pages->file;
    size_t size = file->paging.page_size, header = file->paging.page_header;
    /* Offsets count from the page's start in 0.9, and from its header's end in 1.0. */
    size_t base = file->version == VERSION_1_0 ? header : 0;
    md_cursor page = md_cursor_over(bytes, size);
    uint64_t number = md_cursor_le(&page, 8);
    md_cursor_take(&page, header - 8 - HEADER_END);
    uint64_t kind = md_cursor_le(&page, 2) & PAGE_KINDS;
    size_t lower = base + md_cursor_le(&page, 2), upper = base + md_cursor_le(&page, 2);
    if (number != slot->number || kind != (pages->is_leaves ? PAGE_LEAF : PAGE_BRANCH) ||
        lower <= header || lower > upper || upper > size)
        return fail_page(file, slot->number, "is not the page that the tree expects", error);
    slot->count = (lower - header) / 2;
    slot->entries = md_arena_alloc(&run->entries, slot->count * sizeof *slot->entries);
    if (!slot->entries)
        return md_fail_memory(error);
    for (size_t i = 0, used = 0; i < slot->count; i++) {
        size_t start = base + md_cursor_le(&page, 2);
        if (start < upper || start >= size)
            return fail_page(file, number, "has a node outside its space", error);
        md_cursor node = md_cursor_over(bytes + start, size - start);
        md_lmdb_entry *entry = &slot->entries[i];
        const char *fault = read_node(pages, &node, number * size + start, entry);
        used += size - start - node.left;
        if (fault || used > size - upper)
            return fail_page(file, number, fault ? fault : "has nodes that overlap", error);
        if (pages->is_leaves &&
            !(entry->key = (uint8_t *)md_arena_text(&run->keys, entry->key, entry->key_range.size)))
            return md_fail_memory(error);
    }
    return MD_OK;
}

static md_status read_run(void *context, size_t index, md_error *error) {
    level *pages = context;
    page_run *run = &pages->runs.items[index];
    md_joined_read *read = &run->read;
    const md_scan *source = pages->file->source;
    MD_TRY(md_object_fetch(source->object, read->offset, read->size, &read->buffer, error));
    md_status status = md_watch_advance(source->watch, read->wanted, error);
    for (const page_range *page = pages->sorted + read->first;
         status == MD_OK && page < pages->sorted + read->end; page++)
        status = read_page(pages, run, page->slot, md_joined_bytes(read, page->range).at, error);
    md_buffer_release(read->buffer);
    return status;
}

static md_status read_level(level *pages, const md_lmdb_entries *above, md_error *error) {
    const md_lmdb_file *file = pages->file;
    size_t count = above->count;
    uint64_t size = file->paging.page_size;
    page_range *sorted = pages->sorted = md_arena_zeroed(&pages->arena, count, sizeof *sorted);
    pages->slots = md_arena_zeroed(&pages->arena, count, sizeof *pages->slots);
    if (!sorted || !pages->slots)
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (page_range){{above->items[i].rank, size}, &pages->slots[i]};
    /* By their numbers, which become offsets once they are known to lie inside the file. */
    md_ranges_sort(MD_RANGES(sorted, count));
    for (size_t i = 0; i < count; i++) {
        uint64_t number = sorted[i].slot->number = sorted[i].range.offset;
        if (number >= page_count(file))
            return fail_page(file, number, "lies past the end of the file", error);
        if (i > 0 && number == sorted[i - 1].slot->number)
            return fail_page(file, number, "is in the tree twice", error);
        sorted[i].range.offset = number * size;
    }
    md_join_rule rule = {.free_gap = file->source->is_remote ? REMOTE_GAP : LOCAL_GAP,
                         .longest = LONGEST_RUN};
    for (page_run run = {0}; run.read.end < count;) {
        run.read = md_ranges_join(MD_RANGES(sorted, count), run.read.end, &rule);
        MD_TRY(md_vector_push(&pages->runs, run, error));
    }
    md_watch_expect(file->source->watch, "indexing", count * size);
    return md_parallel_run(read_run, pages, pages->runs.count,
                           file->source->is_remote ? REMOTE_THREADS : LOCAL_THREADS, NULL, error);
}

static void free_level(level *pages) {
    for (size_t i = 0; i < pages->runs.count; i++) {
        md_arena_free(&pages->runs.items[i].entries);
        md_arena_free(&pages->runs.items[i].keys);
    }
    free(pages->runs.items);
    md_arena_free(&pages->arena);
}

/* Appends the entries of the pages that those `above` point to. */
static md_status descend(md_lmdb_file *file, const md_lmdb_entries *above, bool is_leaves,
                         md_lmdb_entries *entries, md_error *error) {
    MD_SCOPED_BY(free_level) level pages = {.file = file, .is_leaves = is_leaves};
    MD_TRY(read_level(&pages, above, error));
    for (size_t i = 0; i < above->count; i++) {
        for (size_t j = 0; j < pages.slots[i].count; j++)
            MD_TRY(md_vector_push(entries, pages.slots[i].entries[j], error));
    }
    for (size_t i = 0; i < pages.runs.count; i++)
        MD_TRY(md_arena_hold_all(&file->keys, &pages.runs.items[i].keys, error));
    return MD_OK;
}

md_status md_lmdb_walk(md_lmdb_file *file, const md_lmdb_tree *tree, md_lmdb_entries *entries,
                       md_error *error) {
    const char *url = file->source->object->url;
    if (tree->flags & TREE_HAS_DUPLICATES)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: it holds several values to a key (dupsort), which is not read; store "
                       "each sample under a key of its own",
                       url);
    size_t before = entries->count;
    MD_SCOPED md_lmdb_entries branches = {0};
    MD_TRY(md_vector_push(&branches, (md_lmdb_entry){.rank = tree->root}, error));
    for (int left = MD_MIN(tree->depth, DEEPEST); left > 0; left--) {
        MD_SCOPED md_lmdb_entries above = branches;
        branches = (md_lmdb_entries){0};
        MD_TRY(descend(file, &above, left == 1, left == 1 ? entries : &branches, error));
    }
    if (entries->count - before != tree->entries)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: damaged: the tree at page %" PRIu64 " has %zu of its %" PRIu64
                       " entries",
                       url, tree->root, entries->count - before, tree->entries);
    return MD_OK;
}
