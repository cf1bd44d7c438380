#include "format/archive/links.h"

#include "base/names.h"

#include <string.h>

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
