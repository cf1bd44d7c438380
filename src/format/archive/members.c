#include "format/archive/members.h"

#include "base/names.h"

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

/* ---- Links. They are followed to the archive's own members, and never out of it. ---- */

enum {
    MAX_HOPS = 40 /* as in Linux */
};

char *md_link_target(md_arena *arena, const char *name, const void *target, size_t size) {
    if (size == 0 || size >= MD_MAX_PATH || *(const char *)target == '/')
        return md_arena_text(arena, "/", 1);
    char *path = md_arena_printf(arena, "%.*s%.*s", (int)(md_path_base(name) - name), name,
                                 (int)size, (const char *)target);
    /* No member's name begins with a slash. */
    return !path || md_path_normalise(path) ? path : md_arena_text(arena, "/", 1);
}

static bool is_link(const md_extent *extent) {
    return extent->kind == MD_EXTENT_HARD_LINK || extent->kind == MD_EXTENT_SOFT_LINK;
}

/* `extents` has that of the latest member with each of the `names`. */
static md_extent follow(const md_names *names, const md_extent *extents, const md_extent *link) {
    const char *target = (const char *)link->data;
    int64_t number = md_names_find(names, target, strlen(target));
    return number < 0 ? (md_extent){.kind = MD_EXTENT_BROKEN} : extents[number];
}

md_status md_members_resolve_links(md_members *members, md_error *error) {
    size_t first = 0;
    while (first < members->all.count && !is_link(&members->all.items[first].extent))
        first++;
    if (first == members->all.count)
        return MD_OK;
    MD_SCOPED_NAMES names = {0};
    md_extent *extents = md_arena_zeroed(&names.arena, members->all.count, sizeof *extents);
    if (!extents)
        return md_fail_memory(error);
    /* A hard link means the member that had the name at that point, a soft one the last. */
    for (size_t i = 0; i < members->all.count; i++) {
        md_member *member = &members->all.items[i];
        if (member->extent.kind == MD_EXTENT_HARD_LINK)
            member->extent = follow(&names, extents, &member->extent);
        int64_t number;
        MD_TRY(md_names_add(&names, member->name, strlen(member->name), &number, error));
        extents[number] = member->extent;
    }
    for (size_t i = first; i < members->all.count; i++) {
        md_member *member = &members->all.items[i];
        if (!is_link(&member->extent))
            continue;
        for (int hops = 0; hops < MAX_HOPS && is_link(&member->extent); hops++)
            member->extent = follow(&names, extents, &member->extent);
        if (is_link(&member->extent))
            member->extent = (md_extent){.kind = MD_EXTENT_BROKEN};
        bool may_be_folder =
            member->extent.kind == MD_EXTENT_BROKEN && !md_path_extension(member->name)[0];
        if ((member->extent.kind == MD_EXTENT_FOLDER || may_be_folder) && !members->notice)
            members->notice = md_arena_printf(&members->arena,
                                              "links to folders, such as %s, are not followed; "
                                              "make the archive with copies instead (tar -h)",
                                              member->name);
    }
    return MD_OK;
}
