#include "base/vector.h"

#include "base/numbers.h"

md_status md_vector_grow(void *items, size_t *capacity, size_t count, size_t extra,
                         size_t item_size, md_error *error) {
    if (extra <= *capacity - count)
        return MD_OK;
    if (extra > SIZE_MAX / 4 / item_size - count)
        return md_fail_memory(error);
    size_t wanted = MD_MAX(count + extra, *capacity + *capacity / 2 + 4);
    void *array;
    memcpy(&array, items, sizeof array);
    array = realloc(array, wanted * item_size);
    if (!array)
        return md_fail_memory(error);
    memcpy(items, &array, sizeof array);
    *capacity = wanted;
    return MD_OK;
}

md_status md_bytes_append(md_bytes *bytes, const void *data, size_t size, md_error *error) {
    if (size == 0)
        return MD_OK;
    MD_TRY(md_vector_reserve(bytes, size, error));
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
    return MD_OK;
}
