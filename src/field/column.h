/* One column of a batch, collated as it is filled. Threads may fill different slots at once. */
#ifndef MD_FIELD_COLUMN_H
#define MD_FIELD_COLUMN_H

#include "field/pool.h"

#include <pthread.h>

typedef struct md_column {
    md_column_info info;
    int64_t length;
    md_pool *pool, *lent; /* for the stack, until it is finished; either may be NULL */
    md_padding padding;
    md_array *items;       /* those outside the stack hold their own buffers */
    md_array stack;        /* its first value sets the shape; `owner` is NULL until then */
    atomic_bool has_stack; /* set once `stack` may be read without the mutex */
    pthread_mutex_t mutex;
} md_column;

/* Where one sample's value goes. An output's other columns follow its first. */
typedef struct md_slot {
    md_column *column;
    int64_t index;
} md_slot;

/* Whether a value is written straight into the stack. */
static inline bool md_column_stacks_at_once(const md_column *column) {
    return column->info.collation != MD_COLLATE_LIST && !column->padding.multiple;
}

/* For a column whose first five members are set. False when memory runs out; free it even then. */
bool md_column_init(md_column *column);
void md_column_free(md_column *column);

/* These four drop what the slot held. */

/* Gives the memory for a value with the type and shape of `form`, in the stack if it fits there. */
md_status md_slot_claim(md_slot slot, const md_array *form, void **destination, md_error *error);

/* Claims, and copies the elements there. */
md_status md_slot_copy(md_slot slot, const md_array *form, const void *elements, md_error *error);

/* For a column that is a list. It retains the item's owner. */
void md_slot_share(md_slot slot, const md_array *item);

/* Makes it null. */
void md_slot_clear(md_slot slot);

/* For one thread, once every slot is filled. Where the values cannot be stacked it gives
 * MD_ERROR_SHAPE, with a message that says how two of them differ. */
md_status md_column_finish(md_column *column, md_error *error);

#endif
