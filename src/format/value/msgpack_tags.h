/* First bytes, from the MessagePack specification. Each wider form follows its narrower one. The
 * names have no prefix, so no header may include this. */
#ifndef MD_FORMAT_VALUE_MSGPACK_TAGS_H
#define MD_FORMAT_VALUE_MSGPACK_TAGS_H

enum {
    FIXMAP = 0x80,
    FIXARRAY = 0x90,
    FIXSTR = 0xa0,
    NIL = 0xc0,
    NEVER_USED,
    BOOL_FALSE,
    BOOL_TRUE,
    BIN8,
    EXT8 = 0xc7,
    FLOAT32 = 0xca,
    FLOAT64,
    UINT8,
    UINT64 = 0xcf,
    INT8,
    INT64 = 0xd3,
    FIXEXT1,
    STR8 = 0xd9,
    ARRAY16 = 0xdc,
    ARRAY32,
    MAP16,
    NEGATIVE_FIXINT = 0xe0,
};

#endif
