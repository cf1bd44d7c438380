/* Tables that are made of another's rows, and of columns in memory. */
#include "base/random.h"
#include "base/text.h"
#include "format/table.h"

#include <inttypes.h>

static const void *copy(md_arena *arena, const void *data, size_t size) {
    return data ? md_arena_text(arena, data, size) : NULL;
}

static bool is_bad(const md_given_column *column, int64_t row) {
    return column->states && column->states[row] == MD_GIVEN_BAD;
}

static bool is_well_formed(const md_given_column *column, int64_t length) {
    const md_field *field = &column->field;
    size_t size = md_type_size(field->type <= MD_TYPE_NESTED ? field->type : MD_TYPE_UNSUPPORTED);
    if (!field->name || field->type > MD_TYPE_NESTED ||
        (field->is_list && !md_type_is_number(field->type)))
        return false;
    if (field->type == MD_TYPE_UNSUPPORTED || !length)
        return true;
    if (!md_field_has_data(field))
        return column->size == (size_t)length * size;
    int64_t end = 0;
    for (int64_t row = 0; column->ends && row < length; end = column->ends[row++])
        if (column->ends[row] < end || (uint64_t)column->ends[row] > column->size ||
            (is_bad(column, row) &&
             (column->ends[row] == end || ((const char *)column->data)[column->ends[row] - 1])))
            return false;
    return column->ends && (uint64_t)end == column->size;
}

static md_status add_column(md_table *table, md_given_column column, md_error *error) {
    if (!is_well_formed(&column, table->length))
        return md_fail(error, MD_ERROR_ARGUMENT, "the column \"%s\" needs one value for each row",
                       md_text_or_empty(column.field.name));
    md_arena *arena = &table->schema.arena;
    md_field *field = &column.field;
    const char **classes = md_arena_zeroed(arena, field->class_count, sizeof *classes);
    for (size_t i = 0; classes && i < field->class_count; i++)
        classes[i] = md_text(arena, "%s", field->classes[i]);
    field->classes = field->class_count ? classes : NULL;
    field->name = md_text(arena, "%s", field->name);
    field->reason = field->reason ? md_text(arena, "%s", field->reason) : NULL;
    field->shape = copy(arena, field->shape, field->dims * sizeof *field->shape);
    column.data = column.data ? column.data : "";
    if (column.owner) {
        MD_TRY(md_arena_hold(arena, column.owner, error));
    } else {
        column.data = copy(arena, column.data, column.size);
        column.ends = copy(arena, column.ends, (size_t)table->length * sizeof *column.ends);
        column.states = copy(arena, column.states, (size_t)table->length);
    }
    MD_TRY(md_texts_status(arena, error));
    return md_vector_push(&table->columns, column, error);
}

/* A later field takes the place of one with the same name. */
static md_status add_field(md_joint_schema *schema, const md_field *field, md_error *error) {
    int64_t number;
    MD_TRY(md_names_add(&schema->names, field->name, strlen(field->name), &number, error));
    if ((size_t)number == schema->fields.count)
        return md_vector_push(&schema->fields, *field, error);
    schema->fields.items[number] = *field;
    return MD_OK;
}

static md_status fill_table(md_table *table, const int64_t *rows, const md_given_column *columns,
                            size_t count, md_error *error) {
    const md_table *base = table->base;
    for (int64_t i = 0; rows && i < table->length; i++)
        if (rows[i] < 0 || rows[i] >= base->length)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "row %" PRId64 " is out of range for %" PRId64 " rows", rows[i],
                           base->length);
    size_t size = (size_t)table->length * sizeof *rows;
    table->rows = copy(&table->schema.arena, rows, size);
    table->is_selected |= rows != NULL;
    table->identity = rows ? md_key_hash(base->identity, rows, size) : base->identity;
    for (size_t i = 0; i < base->schema.fields.count; i++)
        MD_TRY(add_field(&table->schema, &base->schema.fields.items[i], error));
    for (size_t i = 0; i < count; i++) {
        MD_TRY(add_column(table, columns[i], error));
        MD_TRY(add_field(&table->schema, &table->columns.items[i].field, error));
    }
    return md_texts_status(&table->schema.arena, error);
}

md_status md_table_join(md_table *table, const int64_t *rows, int64_t length,
                        const md_given_column *columns, size_t count, md_table **joined,
                        md_error *error) {
    if (length < 0 || (!rows && length != table->length))
        return md_fail(error, MD_ERROR_ARGUMENT, "each of the %" PRId64 " rows needs one value",
                       table->length);
    md_table *made = malloc(sizeof *made);
    if (!made)
        return md_fail_memory(error);
    *made = (md_table){.storage = table->storage,
                       .indexes = table->indexes,
                       .lazy = table->lazy,
                       .shards = table->shards,
                       .entries = table->entries,
                       .shard_count = table->shard_count,
                       .starts = table->starts,
                       .length = length,
                       .base = md_table_retain(table),
                       .is_selected = table->is_selected};
    atomic_init(&made->refcount, 1);
    md_status status = fill_table(made, rows, columns, count, error);
    if (status == MD_OK)
        *joined = made;
    else
        md_table_release(made);
    return status;
}

md_given_ref md_table_find_given(const md_table *table, const char *name) {
    for (; table; table = table->base)
        for (size_t i = table->columns.count; i-- > 0;)
            if (strcmp(table->columns.items[i].field.name, name) == 0)
                return (md_given_ref){table, &table->columns.items[i]};
    return (md_given_ref){0};
}

md_value md_table_given_value(const md_table *table, md_given_ref given, int64_t index) {
    const md_given_column *column = given.column;
    const uint8_t *data = column->data;
    for (; table != given.owner; table = table->base)
        index = table->rows ? table->rows[index] : index;
    if (column->states && column->states[index] == MD_GIVEN_NULL)
        return (md_value){0};
    if (!md_field_has_data(&column->field))
        return md_value_of_element(column->field.type,
                                   data + (size_t)index * md_type_size(column->field.type));
    int64_t start = index ? column->ends[index - 1] : 0;
    if (is_bad(column, index))
        return md_value_bad((const char *)data + start);
    md_value value = md_value_bytes(data + start, (size_t)(column->ends[index] - start));
    if (column->states && column->states[index] == MD_GIVEN_NESTED && column->field.is_list)
        value.state = MD_VALUE_NESTED;
    return value;
}
