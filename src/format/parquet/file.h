/* An opened Parquet file: what its footer says. Only a chunk's `page_index` and cache slot change
 * after it is opened. */
#ifndef MD_FORMAT_PARQUET_FILE_H
#define MD_FORMAT_PARQUET_FILE_H

#include "base/codec.h"
#include "format/columnar/huggingface.h"
#include "format/parquet/spec.h"
#include "format/parquet/thrift.h"

/* How a type is stored. schema.c has one for each md_type. */
typedef struct md_pq_type {
    int32_t physical, converted;
    uint32_t size; /* as in a leaf */
} md_pq_type;

extern const md_pq_type md_pq_types[];

/* A primitive column of the schema. */
typedef struct md_pq_leaf {
    const char *name; /* for messages */
    size_t node;
    md_type type;      /* of a value or list element; MD_TYPE_UNSUPPORTED if it is never read */
    uint8_t physical;  /* md_pq_physical_type */
    bool is_list;      /* it lies in any */
    bool is_array;     /* its field has a shape, so its lists are read as one */
    bool is_converted; /* a decimal or an INT96, which becomes eight bytes */
    int32_t scale;     /* of a decimal */
    uint32_t size;     /* of a stored value, with 1 for a boolean and 0 for a byte array */
    uint32_t present_level; /* the definition level of a value */
    uint32_t element_level; /* of a null in its outermost list; one less is an empty list */
    uint32_t repetition;    /* its highest level */
} md_pq_leaf;

/* A leaf's value in a row is one of:
 * - a single value, or the elements of a list of numbers;
 * - a null, whose `integer` counts the structs around it that are null too;
 * - an MD_VALUE_NESTED, for any other list. Each of its entries is a repetition and a definition
 *   level, a byte each, and then any value: a number, or bytes after their size in four. */

/* What a node of the schema's tree has besides. */
typedef struct md_pq_node {
    uint32_t present_level; /* from which it is not null; a list has items from the next on */
    uint32_t repetition;    /* of a list's items after the first */
    int first_leaf, end_leaf;
} md_pq_node;

/* One leaf's pages in one row group. */
typedef struct md_pq_chunk {
    uint64_t offset, size;
    uint64_t plain_size; /* uncompressed */
    int64_t values;      /* nulls and empty lists included */
    uint64_t index_offset;
    uint32_t index_size;      /* of its offset index; 0 if there is none */
    uint32_t dictionary_size; /* as stored; 0 if there is none, or the footer does not say */
    int32_t dictionary_pages; /* data pages that use it; -1 if the footer does not say */
    uint16_t growth;          /* DELTA_BYTE_ARRAY's values over `plain_size`, rounded up; or 0 */
    uint8_t codec;
    bool has_deltas;
    _Atomic(struct md_pq_page_index *) page_index; /* NULL until it is needed */
    struct md_pq_cached *cached;                   /* the slot of a chunk that is decoded whole */
} md_pq_chunk;

/* Where a field's values come from. */
typedef struct md_pq_origin {
    int leaf;          /* or -1 */
    md_value constant; /* of a partition folder */
    bool is_assembled; /* from all the leaves of `selection` */
    md_schema_selection selection;
} md_pq_origin;

typedef struct md_pq_file {
    md_shard shard;
    md_object *object;
    MD_VECTOR(md_field) fields;
    MD_VECTOR(md_pq_origin) origins; /* one for each field */
    md_schema_tree tree;
    MD_VECTOR(md_pq_node) nodes; /* one for each of the tree's */
    MD_VECTOR(md_pq_leaf) leaves;
    MD_VECTOR(md_pq_chunk) chunks; /* by row group, then by leaf; no row group is empty */
    MD_VECTOR(int64_t) starts;     /* each row group's first row, then the file's length */
    md_open_context context;       /* with no watch; zeroed unless the file is remote */
    md_pq_origin key;
    bool is_own; /* we wrote it, so a chunk has one page, or one for each row */
    md_features *features;
    md_arena arena;
} md_pq_file;

/* One chunk, and what it takes to read it. */
typedef struct md_pq_chunk_ref {
    const md_pq_file *file;
    const md_pq_leaf *leaf;
    md_pq_chunk *chunk;
    int64_t rows;
} md_pq_chunk_ref;

static inline size_t md_pq_group_count(const md_pq_file *file) {
    return file->starts.count - 1;
}

static inline int64_t md_pq_group_rows(const md_pq_file *file, size_t group) {
    return file->starts.items[group + 1] - file->starts.items[group];
}

static inline md_pq_chunk_ref md_pq_chunk_at(const md_pq_file *file, size_t group, int leaf) {
    return (md_pq_chunk_ref){
        .file = file,
        .leaf = &file->leaves.items[leaf],
        .chunk = &file->chunks.items[group * file->leaves.count + (size_t)leaf],
        .rows = md_pq_group_rows(file, group),
    };
}

/* Of a column as md_format's calls name it. The leaves are numbered after the fields. */
static inline md_pq_origin md_pq_origin_of(const md_pq_file *file, int column) {
    if (column == MD_COLUMN_KEY)
        return file->key;
    if (column >= (int)file->origins.count)
        return (md_pq_origin){.leaf = column - (int)file->origins.count};
    return column < 0 ? (md_pq_origin){.leaf = -1} : file->origins.items[column];
}

/* The first of `columns` that has the leaf of column `index`. */
static inline size_t md_pq_first_with_leaf(const md_pq_file *file, const int *columns,
                                           size_t index) {
    int leaf = md_pq_origin_of(file, columns[index]).leaf;
    size_t first = 0;
    while (md_pq_origin_of(file, columns[first]).leaf != leaf)
        first++;
    return first;
}

/* Whether its values are text or bytes, which point into their page. */
static inline bool md_pq_leaf_is_bytes(const md_pq_leaf *leaf) {
    return !md_type_is_number(leaf->type);
}

/* Whether its rows are always MD_VALUE_NESTED. */
static inline bool md_pq_leaf_is_nested(const md_pq_leaf *leaf) {
    return leaf->is_list && !leaf->is_array && (leaf->repetition > 1 || md_pq_leaf_is_bytes(leaf));
}

/* The definition level from which a row is not null. */
static inline uint32_t md_pq_row_level(const md_pq_leaf *leaf) {
    return leaf->is_list ? leaf->element_level - 1 : leaf->present_level;
}

/* ---- The steps of opening. Their messages lack the file's url. ---- */

/* footer.c: fills the fields, leaves and row groups. Pages end before byte `data_end`. */
md_status md_pq_footer_parse(md_pq_file *file, md_cursor footer, uint64_t data_end,
                             md_error *error);

/* schema.c: fills the tree and the leaves from a list of schema elements; and later the fields,
 * with the help of Hugging Face's metadata and Arrow's. */
md_status md_pq_schema_parse(md_pq_file *file, md_thrift list, md_error *error);
md_status md_pq_fields_list(md_pq_file *file, md_cursor features, md_cursor arrow, md_error *error);
md_status md_pq_field_add(md_pq_file *file, md_field field, md_pq_origin origin, md_error *error);
md_field *md_pq_field_find(const md_pq_file *file, const char *name); /* or NULL */

/* partition.c: adds a field for each `name=value` folder in `url` that the file lacks. */
md_status md_pq_partitions_add(md_pq_file *file, const char *url, md_error *error);

/* ---- md_format's calls: nested.c, on top of layout.c and read.c ---- */

md_status md_pq_lay_out_leaves(const md_pq_file *file, const int *columns, size_t width,
                               md_layout *layout, md_error *error);
md_status md_pq_read_leaves(const md_pq_file *file, const int *columns, int64_t first,
                            md_rows *rows, md_error *error);

md_status md_pq_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                       md_error *error);
md_status md_pq_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                     md_error *error);

#endif
