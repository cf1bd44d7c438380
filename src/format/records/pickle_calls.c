#include "format/records/pickle_calls.h"

#include "base/numbers.h"
#include "format/records/content.h"
#include "format/records/numpy.h"

#include <stdio.h>

enum {
    LONGEST_NAME = 200
};

/* The items of what ndarray.__reduce__ gives as its state. */
enum {
    STATE_VERSION,
    STATE_SHAPE,
    STATE_DTYPE,
    STATE_IS_FORTRAN,
    STATE_DATA,
    STATE_ITEMS
};

static const char fortran_array[] = "a NumPy array that is not in C order";

md_status md_pickle_fail_damaged(md_error *error) {
    return md_fail(error, MD_ERROR_SAMPLE, "its pickle is damaged or cut short");
}

md_status md_pickle_refuse(const char *what, md_error *error) {
    return md_fail(error, MD_ERROR_SAMPLE,
                   "its pickle needs %s, but pickles are never executed; store only bytes, text, "
                   "numbers, lists, tuples, dicts and NumPy arrays",
                   what);
}

md_status md_pickle_global(md_cursor module, md_cursor name, md_pickle_object *made,
                           md_error *error) {
    static const struct {
        const char *name;
        md_pickle_role role;
    } known[] = {
        {"_codecs.encode", MD_PICKLE_ENCODE},
        {"__builtin__.bytes", MD_PICKLE_BYTES},
        {"__builtin__.bytearray", MD_PICKLE_BYTES},
        {"builtins.bytes", MD_PICKLE_BYTES},
        {"builtins.bytearray", MD_PICKLE_BYTES},
        {"collections.OrderedDict", MD_PICKLE_ORDERED_DICT},
        {"numpy.dtype", MD_PICKLE_DTYPE},
        {"numpy.ndarray", MD_PICKLE_DATA},
        {"numpy.core.multiarray.scalar", MD_PICKLE_SCALAR},
        {"numpy.core.multiarray._reconstruct", MD_PICKLE_RECONSTRUCT},
        {"numpy.core.numeric._frombuffer", MD_PICKLE_FROM_BUFFER},
        {"numpy._core.multiarray.scalar", MD_PICKLE_SCALAR},
        {"numpy._core.multiarray._reconstruct", MD_PICKLE_RECONSTRUCT},
        {"numpy._core.numeric._frombuffer", MD_PICKLE_FROM_BUFFER},
    };
    if (module.failed || name.failed || !md_content_is_printable(module) ||
        !md_content_is_printable(name))
        return md_pickle_fail_damaged(error);
    char full[2 * LONGEST_NAME + 2];
    snprintf(full, sizeof full, "%.*s.%.*s", (int)MD_MIN(module.left, LONGEST_NAME), module.at,
             (int)MD_MIN(name.left, LONGEST_NAME), name.at);
    for (size_t i = 0; i < MD_COUNT_OF(known); i++) {
        if (strcmp(full, known[i].name) == 0) {
            *made = (md_pickle_object){.node = md_node_other("a Python class or function"),
                                       .role = known[i].role};
            return MD_OK;
        }
    }
    return md_pickle_refuse(full, error);
}

/* bytes(), bytearray(b"...") and encode("...", "latin1"). False for other arguments. */
static bool make_bytes(const md_node *items, size_t count, md_node *node) {
    if (count == 0) {
        *node = md_node_literal("");
        node->kind = MD_NODE_BYTES;
        return true;
    }
    *node = items[0];
    if (count == 1)
        return node->kind == MD_NODE_BYTES || node->kind == MD_NODE_LATIN1;
    node->kind = MD_NODE_LATIN1;
    return count == 2 && items[0].kind == MD_NODE_STRING &&
           (md_node_reads(&items[1], "latin1") || md_node_reads(&items[1], "latin-1"));
}

md_status md_pickle_call(md_record *record, md_pickle_role callee, const md_node *arguments,
                         md_pickle_object *made, md_error *error) {
    if (arguments->kind != MD_NODE_LIST)
        return md_pickle_fail_damaged(error);
    const md_node *items = arguments->items;
    size_t count = arguments->size;
    *made = (md_pickle_object){0};
    if (callee == MD_PICKLE_BYTES || callee == MD_PICKLE_ENCODE)
        return make_bytes(items, count, &made->node) ? MD_OK : md_pickle_refuse("a call", error);
    if (callee == MD_PICKLE_SCALAR && count == 2)
        return md_numpy_node(record, items[0], (md_node){.kind = MD_NODE_LIST}, items[1],
                             &made->node, error);
    if (callee == MD_PICKLE_FROM_BUFFER && count == 4 && md_node_reads(&items[3], "C"))
        return md_numpy_node(record, items[1], items[2], items[0], &made->node, error);
    if (callee == MD_PICKLE_FROM_BUFFER)
        made->node = md_node_other(fortran_array);
    else if (callee == MD_PICKLE_ORDERED_DICT && count == 0)
        made->node.kind = MD_NODE_MAP;
    else if (callee == MD_PICKLE_DTYPE && count > 0 && md_node_is_string(&items[0]))
        *made = (md_pickle_object){.node = items[0], .role = MD_PICKLE_NEW_DTYPE};
    else if (callee == MD_PICKLE_RECONSTRUCT)
        *made = (md_pickle_object){.node = md_node_other("a NumPy array with no contents"),
                                   .role = MD_PICKLE_NEW_ARRAY};
    else
        return md_pickle_refuse("a call", error);
    return MD_OK;
}

/* Puts the byte order before a name such as "f4". */
static md_status finish_dtype(md_record *record, md_node *dtype, const md_node *order,
                              md_error *error) {
    if (!md_node_is_string(order) || order->size != 1 || dtype->size > LONGEST_NAME)
        return md_pickle_fail_damaged(error);
    const char *name =
        md_arena_printf(record->arena, "%c%.*s", *order->data, (int)dtype->size, dtype->data);
    if (!name)
        return md_fail_memory(error);
    *dtype = md_node_literal(name);
    return MD_OK;
}

md_status md_pickle_build(md_record *record, md_pickle_object *object, const md_node *state,
                          md_error *error) {
    md_pickle_role role = object->role;
    object->role = MD_PICKLE_DATA;
    size_t count = state->kind == MD_NODE_LIST ? state->size : 0;
    if (role == MD_PICKLE_NEW_DTYPE && count >= 2)
        return finish_dtype(record, &object->node, &state->items[1], error);
    if (role != MD_PICKLE_NEW_ARRAY || count != STATE_ITEMS)
        return md_pickle_refuse("an object's state to be set", error);
    const md_node *items = state->items;
    if (!md_node_is_number(&items[STATE_IS_FORTRAN]) || items[STATE_IS_FORTRAN].integer) {
        object->node = md_node_other(fortran_array);
        return MD_OK;
    }
    return md_numpy_node(record, items[STATE_DTYPE], items[STATE_SHAPE], items[STATE_DATA],
                         &object->node, error);
}
