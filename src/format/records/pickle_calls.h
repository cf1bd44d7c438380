/* The calls by which Python spells plain data that has no opcode. Each is known by its name and
 * imitated; any other is refused. Failures are MD_ERROR_SAMPLE, or for want of memory. */
#ifndef MD_FORMAT_RECORDS_PICKLE_CALLS_H
#define MD_FORMAT_RECORDS_PICKLE_CALLS_H

#include "format/records/node.h"

typedef enum md_pickle_role {
    MD_PICKLE_DATA,
    /* What may be called. */
    MD_PICKLE_BYTES,
    MD_PICKLE_ENCODE,
    MD_PICKLE_ORDERED_DICT,
    MD_PICKLE_DTYPE,
    MD_PICKLE_SCALAR,
    MD_PICKLE_RECONSTRUCT,
    MD_PICKLE_FROM_BUFFER,
    /* What a call has made, and waits for its state. */
    MD_PICKLE_NEW_DTYPE,
    MD_PICKLE_NEW_ARRAY,
} md_pickle_role;

typedef struct md_pickle_object {
    md_node node;
    uint32_t capacity; /* of a list's or a map's items */
    md_pickle_role role;
} md_pickle_object;

md_status md_pickle_fail_damaged(md_error *error);

/* `what` is something that only executing the pickle could make. */
md_status md_pickle_refuse(const char *what, md_error *error);

/* Makes the object that stands for a class or a function. */
md_status md_pickle_global(md_cursor module, md_cursor name, md_pickle_object *made,
                           md_error *error);

/* The opcode REDUCE. */
md_status md_pickle_call(md_record *record, md_pickle_role callee, const md_node *arguments,
                         md_pickle_object *made, md_error *error);

/* The opcode BUILD. */
md_status md_pickle_build(md_record *record, md_pickle_object *object, const md_node *state,
                          md_error *error);

#endif
