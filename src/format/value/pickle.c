/* Pickles of plain data, after the opcodes that Python's pickletools documents. */
#include "base/numbers.h"
#include "format/value/parsers.h"
#include "format/value/text.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    INT = 'I',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    REDUCE = 'R',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    BUILD = 'b',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2,
    TUPLE3,
    NEWTRUE,
    NEWFALSE,
    LONG1,
    LONG4,
    SHORT_BINUNICODE,
    BINUNICODE8,
    BINBYTES8,
    EMPTY_SET,
    ADDITEMS,
    FROZENSET,
    STACK_GLOBAL = 0x93,
    MEMOIZE,
    FRAME,
    BYTEARRAY8,

    OLDEST_PROTOCOL = 2,
    NEWEST_PROTOCOL = 5,
    LONGEST_NAME = 200,
};

typedef enum object_role {
    ROLE_DATA,
    /* What may be called. */
    ROLE_BYTES,
    ROLE_ENCODE,
    ROLE_ORDERED_DICT,
    ROLE_DTYPE,
    ROLE_SCALAR,
    ROLE_RECONSTRUCT,
    ROLE_FROM_BUFFER,
    /* What a call has made, and waits for its state. */
    ROLE_NEW_DTYPE,
    ROLE_NEW_ARRAY,
} object_role;

typedef struct object {
    md_node node;
    uint32_t capacity; /* of a list's or a map's items */
    object_role role;
} object;

/* ---- The calls by which Python spells plain data that has no opcode. Each is known by its name
 * and imitated; any other is refused. ---- */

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

static md_status fail_damaged(md_error *error) {
    return md_fail(error, MD_ERROR_SAMPLE, "its pickle is damaged or cut short");
}

/* `what` is something that only executing the pickle could make. */
static md_status refuse(const char *what, md_error *error) {
    return md_fail(error, MD_ERROR_SAMPLE,
                   "its pickle needs %s, but pickles are never executed; store only bytes, text, "
                   "numbers, lists, tuples, dicts and NumPy arrays",
                   what);
}

/* Makes the object that stands for a class or a function. */
static md_status find_global(md_cursor module, md_cursor name, object *made, md_error *error) {
    static const struct {
        const char *name;
        object_role role;
    } known[] = {
        {"_codecs.encode", ROLE_ENCODE},
        {"__builtin__.bytes", ROLE_BYTES},
        {"__builtin__.bytearray", ROLE_BYTES},
        {"builtins.bytes", ROLE_BYTES},
        {"builtins.bytearray", ROLE_BYTES},
        {"collections.OrderedDict", ROLE_ORDERED_DICT},
        {"numpy.dtype", ROLE_DTYPE},
        {"numpy.ndarray", ROLE_DATA},
        {"numpy.core.multiarray.scalar", ROLE_SCALAR},
        {"numpy.core.multiarray._reconstruct", ROLE_RECONSTRUCT},
        {"numpy.core.numeric._frombuffer", ROLE_FROM_BUFFER},
        {"numpy._core.multiarray.scalar", ROLE_SCALAR},
        {"numpy._core.multiarray._reconstruct", ROLE_RECONSTRUCT},
        {"numpy._core.numeric._frombuffer", ROLE_FROM_BUFFER},
    };
    if (module.failed || name.failed || !md_is_printable(module) || !md_is_printable(name))
        return fail_damaged(error);
    char full[2 * LONGEST_NAME + 2];
    snprintf(full, sizeof full, "%.*s.%.*s", (int)MD_MIN(module.left, LONGEST_NAME), module.at,
             (int)MD_MIN(name.left, LONGEST_NAME), name.at);
    for (size_t i = 0; i < MD_COUNT_OF(known); i++) {
        if (strcmp(full, known[i].name) == 0) {
            *made = (object){.node = md_node_other("a Python class or function"),
                             .role = known[i].role};
            return MD_OK;
        }
    }
    return refuse(full, error);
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

/* The opcode REDUCE. */
static md_status imitate_call(md_record *record, object_role callee, const md_node *arguments,
                              object *made, md_error *error) {
    if (arguments->kind != MD_NODE_LIST)
        return fail_damaged(error);
    const md_node *items = arguments->items;
    size_t count = arguments->size;
    *made = (object){0};
    if (callee == ROLE_BYTES || callee == ROLE_ENCODE)
        return make_bytes(items, count, &made->node) ? MD_OK : refuse("a call", error);
    if (callee == ROLE_SCALAR && count == 2)
        return md_numpy_node(record, items[0], (md_node){.kind = MD_NODE_LIST}, items[1],
                             &made->node, error);
    if (callee == ROLE_FROM_BUFFER && count == 4 && md_node_reads(&items[3], "C"))
        return md_numpy_node(record, items[1], items[2], items[0], &made->node, error);
    if (callee == ROLE_FROM_BUFFER)
        made->node = md_node_other(fortran_array);
    else if (callee == ROLE_ORDERED_DICT && count == 0)
        made->node.kind = MD_NODE_MAP;
    else if (callee == ROLE_DTYPE && count > 0 && md_node_is_string(&items[0]))
        *made = (object){.node = items[0], .role = ROLE_NEW_DTYPE};
    else if (callee == ROLE_RECONSTRUCT)
        *made = (object){.node = md_node_other("a NumPy array with no contents"),
                         .role = ROLE_NEW_ARRAY};
    else
        return refuse("a call", error);
    return MD_OK;
}

/* Puts the byte order before a name such as "f4". */
static md_status finish_dtype(md_record *record, md_node *dtype, const md_node *order,
                              md_error *error) {
    if (!md_node_is_string(order) || order->size != 1 || dtype->size > LONGEST_NAME)
        return fail_damaged(error);
    const char *name =
        md_arena_printf(record->arena, "%c%.*s", *order->data, (int)dtype->size, dtype->data);
    if (!name)
        return md_fail_memory(error);
    *dtype = md_node_literal(name);
    return MD_OK;
}

/* The opcode BUILD. */
static md_status set_state(md_record *record, object *target, const md_node *state,
                           md_error *error) {
    object_role role = target->role;
    target->role = ROLE_DATA;
    size_t count = state->kind == MD_NODE_LIST ? state->size : 0;
    if (role == ROLE_NEW_DTYPE && count >= 2)
        return finish_dtype(record, &target->node, &state->items[1], error);
    if (role != ROLE_NEW_ARRAY || count != STATE_ITEMS)
        return refuse("an object's state to be set", error);
    const md_node *items = state->items;
    if (!md_node_is_number(&items[STATE_IS_FORTRAN]) || items[STATE_IS_FORTRAN].integer) {
        target->node = md_node_other(fortran_array);
        return MD_OK;
    }
    return md_numpy_node(record, items[STATE_DTYPE], items[STATE_SHAPE], items[STATE_DATA],
                         &target->node, error);
}

/* ---- The opcodes ---- */

typedef struct unpickler {
    md_record *record;
    md_cursor *cursor;
    size_t size;
    MD_VECTOR(object *) stack; /* NULL is a mark */
    MD_VECTOR(object *) memo;
    md_error *error;
} unpickler;

static object *top(const unpickler *pickle) {
    return pickle->stack.count ? pickle->stack.items[pickle->stack.count - 1] : NULL;
}

static object *pop(unpickler *pickle) {
    object *last = top(pickle);
    pickle->stack.count -= last != NULL;
    return last;
}

static md_status push(unpickler *pickle, md_node node) {
    md_node *room;
    MD_TRY(md_record_nodes(pickle->record, (sizeof(object) - 1) / sizeof node + 1, &room,
                           pickle->error));
    object *made = (object *)room;
    *made = (object){.node = node};
    return md_vector_push(&pickle->stack, made, pickle->error);
}

static md_status push_string(unpickler *pickle, size_t length_size, md_node_kind kind) {
    uint64_t size = md_cursor_le(pickle->cursor, length_size);
    return push(pickle, md_record_string(pickle->record, pickle->cursor, size, kind));
}

/* Little-endian two's complement, of any size. */
static md_status push_long(unpickler *pickle, uint64_t size) {
    md_cursor bytes = md_cursor_split(pickle->cursor, size);
    size_t width = MD_MIN(bytes.left, 8);
    md_node node = md_node_signed(md_cursor_le(&bytes, width), MD_MAX(width, 1));
    if (bytes.left == 1 && *bytes.at == 0 && node.integer < 0)
        node.kind = MD_NODE_UNSIGNED;
    else if (bytes.left && !(bytes.left == 1 && *bytes.at == 0xff && node.integer < 0))
        node = md_node_other("an integer of more than 64 bits");
    return push(pickle, node);
}

/* Python 2 writes integers of over 32 bits as text. */
static md_status push_decimal(unpickler *pickle) {
    int64_t integer;
    if (!md_parse_decimal(md_cursor_until(pickle->cursor, '\n'), &integer))
        return fail_damaged(pickle->error);
    return push(pickle, md_node_integer(integer));
}

/* Moves the top `count` objects into `container`. Copies of it that were made earlier keep their
 * shorter length, so no node comes to contain itself. */
static md_status fill(unpickler *pickle, object *container, size_t count) {
    md_node *node = &container->node;
    if (count > container->capacity - node->size) {
        uint64_t capacity = 2 * (uint64_t)node->size + count;
        md_node *items;
        MD_TRY(md_record_nodes(pickle->record, capacity, &items, pickle->error));
        if (node->size)
            memcpy(items, node->items, node->size * sizeof *items);
        node->items = items;
        container->capacity = (uint32_t)capacity;
    }
    pickle->stack.count -= count;
    for (size_t i = 0; i < count; i++) {
        const object *item = pickle->stack.items[pickle->stack.count + i];
        if (!item)
            return fail_damaged(pickle->error);
        node->items[node->size + i] = item->node;
    }
    node->size += (uint32_t)count;
    return MD_OK;
}

/* Takes the last mark out of the stack, and returns how many objects were above it, or SIZE_MAX. */
static size_t unmark(unpickler *pickle) {
    object **items = pickle->stack.items;
    for (size_t at = pickle->stack.count; at > 0; at--) {
        if (!items[at - 1]) {
            size_t count = pickle->stack.count-- - at;
            for (size_t i = 0; i < count; i++)
                items[at - 1 + i] = items[at + i];
            return count;
        }
    }
    return SIZE_MAX;
}

static md_status extend(unpickler *pickle, md_node_kind kind, size_t count) {
    object *container =
        count < pickle->stack.count ? pickle->stack.items[pickle->stack.count - count - 1] : NULL;
    if (!container || container->node.kind != kind || (kind == MD_NODE_MAP && count % 2))
        return fail_damaged(pickle->error);
    return fill(pickle, container, count);
}

static md_status push_tuple(unpickler *pickle, size_t count) {
    if (count > pickle->stack.count)
        return fail_damaged(pickle->error);
    object tuple = {.node.kind = MD_NODE_LIST};
    MD_TRY(fill(pickle, &tuple, count));
    MD_TRY(push(pickle, tuple.node));
    top(pickle)->capacity = tuple.capacity;
    return MD_OK;
}

static md_status remember(unpickler *pickle, uint64_t number) {
    if (!top(pickle) || number > pickle->size)
        return fail_damaged(pickle->error);
    while (pickle->memo.count <= number)
        MD_TRY(md_vector_push(&pickle->memo, NULL, pickle->error));
    pickle->memo.items[number] = top(pickle);
    return MD_OK;
}

static md_status recall(unpickler *pickle, uint64_t number) {
    if (number >= pickle->memo.count || !pickle->memo.items[number])
        return fail_damaged(pickle->error);
    return md_vector_push(&pickle->stack, pickle->memo.items[number], pickle->error);
}

static md_status push_global(unpickler *pickle, md_cursor module, md_cursor name) {
    MD_TRY(push(pickle, (md_node){0}));
    return find_global(module, name, top(pickle), pickle->error);
}

static md_status read_global(unpickler *pickle) {
    md_cursor module = md_cursor_until(pickle->cursor, '\n');
    return push_global(pickle, module, md_cursor_until(pickle->cursor, '\n'));
}

/* The opcodes that take two objects off the stack. BUILD leaves the first there. */
static md_status combine(unpickler *pickle, uint8_t opcode) {
    const object *second = pop(pickle);
    object *first = opcode == BUILD ? top(pickle) : pop(pickle);
    if (!first || !second)
        return fail_damaged(pickle->error);
    if (opcode == BUILD)
        return set_state(pickle->record, first, &second->node, pickle->error);
    if (opcode == REDUCE) {
        MD_TRY(push(pickle, (md_node){0}));
        return imitate_call(pickle->record, first->role, &second->node, top(pickle), pickle->error);
    }
    if (!md_node_is_string(&first->node) || !md_node_is_string(&second->node))
        return fail_damaged(pickle->error);
    return push_global(pickle, md_node_bytes(&first->node), md_node_bytes(&second->node));
}

/* The opcodes that push a number or a string, and those that are not known. */
static md_status push_scalar(unpickler *pickle, uint8_t opcode) {
    switch (opcode) {
    case NONE:
        return push(pickle, (md_node){.kind = MD_NODE_NULL});
    case NEWTRUE:
    case NEWFALSE:
        return push(pickle, (md_node){.kind = MD_NODE_BOOL, .integer = opcode == NEWTRUE});
    case BININT1:
    case BININT2:
        return push(pickle, md_node_integer(
                                (int64_t)md_cursor_le(pickle->cursor, opcode == BININT1 ? 1 : 2)));
    case BININT:
        return push_long(pickle, 4);
    case LONG1:
    case LONG4:
        return push_long(pickle, md_cursor_le(pickle->cursor, opcode == LONG1 ? 1 : 4));
    case INT:
        return push_decimal(pickle);
    case BINFLOAT:
        return push(pickle, md_node_float(md_cursor_be(pickle->cursor, 8), 8));
    case SHORT_BINSTRING:
    case SHORT_BINUNICODE:
        return push_string(pickle, 1, MD_NODE_STRING);
    case BINSTRING:
    case BINUNICODE:
        return push_string(pickle, 4, MD_NODE_STRING);
    case BINUNICODE8:
        return push_string(pickle, 8, MD_NODE_STRING);
    case SHORT_BINBYTES:
        return push_string(pickle, 1, MD_NODE_BYTES);
    case BINBYTES:
        return push_string(pickle, 4, MD_NODE_BYTES);
    case BINBYTES8:
    case BYTEARRAY8:
        return push_string(pickle, 8, MD_NODE_BYTES);
    case EMPTY_SET:
    case FROZENSET:
        return refuse("a set", pickle->error);
    default:
        return md_fail(pickle->error, MD_ERROR_SAMPLE,
                       "its pickle is damaged, or is not plain data (opcode 0x%02x)", opcode);
    }
}

static md_status step(unpickler *pickle, uint8_t opcode) {
    switch (opcode) {
    case FRAME:
        md_cursor_take(pickle->cursor, 8);
        return MD_OK;
    case MARK:
        return md_vector_push(&pickle->stack, NULL, pickle->error);
    case EMPTY_DICT:
        return push(pickle, (md_node){.kind = MD_NODE_MAP});
    case EMPTY_LIST:
    case EMPTY_TUPLE:
        return push_tuple(pickle, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        return push_tuple(pickle, opcode - TUPLE1 + 1u);
    case TUPLE:
        return push_tuple(pickle, unmark(pickle));
    case APPEND:
    case APPENDS:
        return extend(pickle, MD_NODE_LIST, opcode == APPEND ? 1 : unmark(pickle));
    case SETITEM:
    case SETITEMS:
        return extend(pickle, MD_NODE_MAP, opcode == SETITEM ? 2 : unmark(pickle));
    case MEMOIZE:
        return remember(pickle, pickle->memo.count);
    case BINPUT:
    case LONG_BINPUT:
        return remember(pickle, md_cursor_le(pickle->cursor, opcode == BINPUT ? 1 : 4));
    case BINGET:
    case LONG_BINGET:
        return recall(pickle, md_cursor_le(pickle->cursor, opcode == BINGET ? 1 : 4));
    case GLOBAL:
        return read_global(pickle);
    case STACK_GLOBAL:
    case REDUCE:
    case BUILD:
        return combine(pickle, opcode);
    default:
        return push_scalar(pickle, opcode);
    }
}

static md_status run(unpickler *pickle) {
    uint8_t first = md_cursor_byte(pickle->cursor), protocol = md_cursor_byte(pickle->cursor);
    if (first != PROTO || protocol < OLDEST_PROTOCOL || protocol > NEWEST_PROTOCOL)
        return md_fail(pickle->error, MD_ERROR_SAMPLE, "it is not a pickle of protocols %d to %d",
                       OLDEST_PROTOCOL, NEWEST_PROTOCOL);
    for (uint8_t opcode; (opcode = md_cursor_byte(pickle->cursor)) != STOP;)
        MD_TRY(pickle->cursor->failed ? fail_damaged(pickle->error) : step(pickle, opcode));
    const object *result = pop(pickle);
    if (!result || pickle->stack.count)
        return fail_damaged(pickle->error);
    pickle->record->root = result->node;
    return MD_OK;
}

md_status md_pickle_decode(md_record *record, md_cursor *cursor, md_error *error) {
    unpickler pickle = {.record = record, .cursor = cursor, .size = cursor->left, .error = error};
    md_status status = run(&pickle);
    free((void *)pickle.stack.items);
    free((void *)pickle.memo.items);
    return status;
}
