/* Pickles of plain data, after the opcodes that Python's pickletools documents. */
#include "base/numbers.h"
#include "format/records/content.h"
#include "format/records/decode.h"
#include "format/records/pickle_calls.h"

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
};

typedef md_pickle_object object;

typedef struct machine {
    md_record *record;
    md_cursor *cursor;
    size_t size;
    MD_VECTOR(object *) stack; /* NULL is a mark */
    MD_VECTOR(object *) memo;
    md_error *error;
} machine;

static md_status fail_damaged(machine *pickle) {
    return md_pickle_fail_damaged(pickle->error);
}

static object *top(const machine *pickle) {
    return pickle->stack.count ? pickle->stack.items[pickle->stack.count - 1] : NULL;
}

static object *pop(machine *pickle) {
    object *last = top(pickle);
    pickle->stack.count -= last != NULL;
    return last;
}

static md_status push(machine *pickle, md_node node) {
    md_node *room;
    MD_TRY(md_record_nodes(pickle->record, (sizeof(object) - 1) / sizeof node + 1, &room,
                           pickle->error));
    object *made = (object *)room;
    *made = (object){.node = node};
    return md_vector_push(&pickle->stack, made, pickle->error);
}

static md_status push_string(machine *pickle, size_t length_size, md_node_kind kind) {
    uint64_t size = md_cursor_le(pickle->cursor, length_size);
    return push(pickle, md_record_string(pickle->record, pickle->cursor, size, kind));
}

/* Little-endian two's complement, of any size. */
static md_status push_long(machine *pickle, uint64_t size) {
    md_cursor bytes = md_cursor_split(pickle->cursor, size);
    size_t width = MD_MIN(bytes.left, 8);
    md_node node = md_node_signed(md_cursor_le(&bytes, width), MD_MAX(width, 1));
    if (bytes.left == 1 && *bytes.at == 0 && node.integer < 0)
        node.kind = MD_NODE_UNSIGNED;
    else if (bytes.left && !(bytes.left == 1 && *bytes.at == 0xff && node.integer < 0))
        node = md_node_other("an integer of more than 64 bits");
    return push(pickle, node);
}

static md_cursor read_line(md_cursor *cursor) {
    const uint8_t *end = memchr(cursor->at, '\n', cursor->left);
    md_cursor line = md_cursor_split(cursor, end ? (uint64_t)(end - cursor->at) : UINT64_MAX);
    md_cursor_take(cursor, 1);
    return line;
}

/* Python 2 writes integers of over 32 bits as text. */
static md_status push_decimal(machine *pickle) {
    int64_t integer;
    if (!md_content_is_decimal(read_line(pickle->cursor), &integer))
        return fail_damaged(pickle);
    return push(pickle, md_node_integer(integer));
}

/* Moves the top `count` objects into `container`. Copies of it that were made earlier keep their
 * shorter length, so no node comes to contain itself. */
static md_status fill(machine *pickle, object *container, size_t count) {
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
            return fail_damaged(pickle);
        node->items[node->size + i] = item->node;
    }
    node->size += (uint32_t)count;
    return MD_OK;
}

/* Takes the last mark out of the stack, and returns how many objects were above it, or SIZE_MAX. */
static size_t unmark(machine *pickle) {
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

static md_status extend(machine *pickle, md_node_kind kind, size_t count) {
    object *container =
        count < pickle->stack.count ? pickle->stack.items[pickle->stack.count - count - 1] : NULL;
    if (!container || container->node.kind != kind || (kind == MD_NODE_MAP && count % 2))
        return fail_damaged(pickle);
    return fill(pickle, container, count);
}

static md_status push_tuple(machine *pickle, size_t count) {
    if (count > pickle->stack.count)
        return fail_damaged(pickle);
    object tuple = {.node.kind = MD_NODE_LIST};
    MD_TRY(fill(pickle, &tuple, count));
    MD_TRY(push(pickle, tuple.node));
    top(pickle)->capacity = tuple.capacity;
    return MD_OK;
}

static md_status remember(machine *pickle, uint64_t number) {
    if (!top(pickle) || number > pickle->size)
        return fail_damaged(pickle);
    while (pickle->memo.count <= number)
        MD_TRY(md_vector_push(&pickle->memo, NULL, pickle->error));
    pickle->memo.items[number] = top(pickle);
    return MD_OK;
}

static md_status recall(machine *pickle, uint64_t number) {
    if (number >= pickle->memo.count || !pickle->memo.items[number])
        return fail_damaged(pickle);
    return md_vector_push(&pickle->stack, pickle->memo.items[number], pickle->error);
}

static md_status push_global(machine *pickle, md_cursor module, md_cursor name) {
    MD_TRY(push(pickle, (md_node){0}));
    return md_pickle_global(module, name, top(pickle), pickle->error);
}

static md_status read_global(machine *pickle) {
    md_cursor module = read_line(pickle->cursor);
    return push_global(pickle, module, read_line(pickle->cursor));
}

/* The opcodes that take two objects off the stack. BUILD leaves the first there. */
static md_status combine(machine *pickle, uint8_t opcode) {
    const object *second = pop(pickle);
    object *first = opcode == BUILD ? top(pickle) : pop(pickle);
    if (!first || !second)
        return fail_damaged(pickle);
    if (opcode == BUILD)
        return md_pickle_build(pickle->record, first, &second->node, pickle->error);
    if (opcode == REDUCE) {
        MD_TRY(push(pickle, (md_node){0}));
        return md_pickle_call(pickle->record, first->role, &second->node, top(pickle),
                              pickle->error);
    }
    if (!md_node_is_string(&first->node) || !md_node_is_string(&second->node))
        return fail_damaged(pickle);
    return push_global(pickle, md_node_bytes(&first->node), md_node_bytes(&second->node));
}

/* The opcodes that push a number or a string, and those that are not known. */
static md_status push_scalar(machine *pickle, uint8_t opcode) {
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
        return md_pickle_refuse("a set", pickle->error);
    default:
        return md_fail(pickle->error, MD_ERROR_SAMPLE,
                       "its pickle is damaged, or is not plain data (opcode 0x%02x)", opcode);
    }
}

static md_status step(machine *pickle, uint8_t opcode) {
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

static md_status run(machine *pickle) {
    uint8_t first = md_cursor_byte(pickle->cursor), protocol = md_cursor_byte(pickle->cursor);
    if (first != PROTO || protocol < OLDEST_PROTOCOL || protocol > NEWEST_PROTOCOL)
        return md_fail(pickle->error, MD_ERROR_SAMPLE, "it is not a pickle of protocols %d to %d",
                       OLDEST_PROTOCOL, NEWEST_PROTOCOL);
    for (uint8_t opcode; (opcode = md_cursor_byte(pickle->cursor)) != STOP;)
        MD_TRY(pickle->cursor->failed ? fail_damaged(pickle) : step(pickle, opcode));
    const object *result = pop(pickle);
    if (!result || pickle->stack.count)
        return fail_damaged(pickle);
    pickle->record->root = result->node;
    return MD_OK;
}

md_status md_pickle_decode(md_record *record, md_cursor *cursor, md_error *error) {
    machine pickle = {.record = record, .cursor = cursor, .size = cursor->left, .error = error};
    md_status status = run(&pickle);
    free((void *)pickle.stack.items);
    free((void *)pickle.memo.items);
    return status;
}
