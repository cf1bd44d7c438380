#include "base/type.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [MD_TYPE_UNSUPPORTED] = {"unsupported", 1},
    [MD_TYPE_BOOL] = {"bool", 1},
    [MD_TYPE_INT8] = {"int8", 1},
    [MD_TYPE_UINT8] = {"uint8", 1},
    [MD_TYPE_INT16] = {"int16", 2},
    [MD_TYPE_UINT16] = {"uint16", 2},
    [MD_TYPE_INT32] = {"int32", 4},
    [MD_TYPE_UINT32] = {"uint32", 4},
    [MD_TYPE_INT64] = {"int64", 8},
    [MD_TYPE_UINT64] = {"uint64", 8},
    [MD_TYPE_FLOAT16] = {"float16", 2},
    [MD_TYPE_BFLOAT16] = {"bfloat16", 2},
    [MD_TYPE_FLOAT32] = {"float32", 4},
    [MD_TYPE_FLOAT64] = {"float64", 8},
    [MD_TYPE_TEXT] = {"text", 1},
    [MD_TYPE_BYTES] = {"bytes", 1},
    [MD_TYPE_NPY] = {"npy", 1},
    [MD_TYPE_NESTED] = {"nested", 1},
    [MD_TYPE_LIST] = {"list", sizeof(md_array)},
    [MD_TYPE_TUPLE] = {"tuple", sizeof(md_array)},
    [MD_TYPE_DICT] = {"dict", sizeof(md_array)},
};

const char *md_type_name(md_type type) {
    return types[type].name;
}

size_t md_type_size(md_type type) {
    return types[type].size;
}
