#include "format/annotations/column.h"

#include "format/table.h"

static void end_row(md_column_builder *column, md_given_state state) {
    md_put_le(&column->ends, column->data.bytes.count, sizeof(int64_t));
    md_put_le(&column->states, state, 1);
}

void md_column_end_row(md_column_builder *column) {
    end_row(column, MD_GIVEN_PRESENT);
}

void md_column_add_bad(md_column_builder *column, const char *cause) {
    md_put_text(&column->data, cause);
    end_row(column, MD_GIVEN_BAD);
}

static void free_owner(md_buffer *owner) {
    free(owner->data);
    md_buffer_destroy(owner);
}

md_status md_column_give(md_column_builder *column, md_field field, md_column_taker taker,
                         md_error *error) {
    /* The ends and the states follow the values, so that one owner holds all three. */
    md_bytes *all = &column->data.bytes;
    size_t size = all->count, length = column->states.bytes.count;
    md_put_le(&column->data, 0, sizeof(int64_t) - size % sizeof(int64_t));
    size_t ends_at = all->count;
    md_put_bytes(&column->data, column->ends.bytes.items, column->ends.bytes.count);
    md_put_bytes(&column->data, column->states.bytes.items, length);
    bool failed = column->data.failed || column->ends.failed || column->states.failed;
    MD_SCOPED_BUFFER *owner = failed ? NULL : md_buffer_wrap(all->items, all->count);
    if (!owner)
        return md_fail_memory(error);
    owner->recycle = free_owner;
    all->items = NULL;
    md_column_builder_free(column);

    const uint8_t *ends = owner->data + ends_at;
    md_given_column given = {
        field, owner->data, size, (const void *)ends, ends + length * sizeof(int64_t), owner};
    return taker.take(taker.context, &given, (int64_t)length)
               ? MD_OK
               : md_fail(error, MD_ERROR_CANCELLED, "cancelled");
}

void md_column_builder_free(md_column_builder *column) {
    free(column->data.bytes.items);
    free(column->ends.bytes.items);
    free(column->states.bytes.items);
    *column = (md_column_builder){0};
}
