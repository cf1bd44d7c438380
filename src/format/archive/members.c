#include "format/archive/members.h"

#include <stdlib.h>
#include <string.h>

md_status md_members_add(md_members *members, const char *folder, const char *name, size_t size,
                         md_extent extent, md_error *error) {
    size_t folder_size = strlen(folder);
    if (folder_size + 1 + size >= MD_MAX_PATH)
        return md_fail(error, MD_ERROR_FORMAT, "the path \"%.100s...\" is longer than %d bytes",
                       size < folder_size ? folder : name, MD_MAX_PATH - 2);
    char *path = md_arena_alloc(&members->arena, folder_size + size + 2);
    if (!path)
        return md_fail_memory(error);
    char *end = mempcpy(path, folder, folder_size);
    *end = '/';
    end = mempcpy(end + 1, name, size);
    *end = '\0';
    /* A name that leads above the top loses its "..", as it does when it is unpacked. */
    md_path_normalise(path);
    return md_vector_push(&members->all, ((md_member){path, extent}), error);
}

md_status md_members_absorb(md_members *members, md_members *from, md_error *error) {
    MD_TRY(md_vector_reserve(&members->all, from->all.count, error));
    MD_TRY(md_arena_hold_all(&members->arena, &from->arena, error));
    for (size_t i = 0; i < from->all.count; i++)
        members->all.items[members->all.count++] = from->all.items[i];
    if (from->notice)
        members->notice = from->notice;
    md_members_free(from);
    return MD_OK;
}

void md_members_free(md_members *members) {
    free(members->all.items);
    md_arena_free(&members->arena);
    *members = (md_members){0};
}
