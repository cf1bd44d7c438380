#include "format/archive/archive.h"

#include "format/archive/class_tree.h"
#include "format/archive/field_list.h"
#include "format/archive/group.h"

static md_status drop_ignored(md_members *members, const char *url, md_error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < members->all.count; i++) {
        md_member member = members->all.items[i];
        if (member.name[0] &&
            !md_path_is_litter(member.name, member.extent.kind == MD_EXTENT_FOLDER))
            members->all.items[kept++] = member;
    }
    if (kept == 0 && members->all.count > 1)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: all its members are hidden, such as %s; make the archive from inside "
                       "the data's folder",
                       url, members->all.items[members->all.count - 1].name);
    members->all.count = kept;
    return MD_OK;
}

static md_status index_members(const md_scan *source, md_members *members, md_byte_writer *blob,
                               md_error *error) {
    for (size_t i = 0; i < members->all.count; i++)
        members->is_ours |= strcmp(members->all.items[i].name, MD_FIELDS_MEMBER) == 0;
    /* A key of ours may look like anything. */
    if (!members->is_ours)
        MD_TRY(drop_ignored(members, source->object->url, error));
    bool is_tree = false;
    MD_TRY(md_group_index(source, members, blob, &is_tree, error));
    return is_tree ? md_class_tree_index(members, true, blob, error) : MD_OK;
}

md_status md_archive_scan(const md_scan *source, md_archive_list_fn *list, md_byte_writer *blob,
                          md_error *error) {
    md_members members = {0};
    md_status status = list(source, &members, error);
    if (status == MD_OK)
        status = index_members(source, &members, blob, error);
    md_members_free(&members);
    return status;
}
