/* Files of MessagePack maps or tuples: one after another, or inside top-level arrays. */
#ifndef MD_FORMAT_MSGPACK_MSGPACK_H
#define MD_FORMAT_MSGPACK_MSGPACK_H

#include "format/format.h"

extern const md_format md_msgpack_format;

#endif
