#include "format/archive/archive.h"

#include "format/archive/contents.h"
#include "format/archive/declared.h"
#include "format/archive/group.h"
#include "format/archive/tree.h"
#include "format/index.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct opening {
    const md_open_context *context;
    md_archive *archive;
    md_archive_list_fn *list;
} opening;

static md_status drop_litter(md_members *members, const char *url, md_error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < members->all.count; i++) {
        md_member member = members->all.items[i];
        if (member.name[0] && !md_path_is_litter(member.name, member.place.kind == MD_PLACE_FOLDER))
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

static md_status arrange(md_object *object, md_members *members, md_watch *watch,
                         md_byte_writer *blob, md_error *error) {
    /* A key of ours may look like anything. */
    if (!members->is_ours)
        MD_TRY(drop_litter(members, object->url, error));
    md_window window = {.object = object, .limit = object->size};
    bool is_tree = false;
    md_status status = md_group_catalog(members, &window, watch, blob, &is_tree, error);
    md_window_free(&window);
    if (status != MD_OK || !is_tree)
        return status;
    return md_tree_catalog(members, true, blob, error);
}

static md_status build_index(void *context, md_index_draft *draft, md_error *error) {
    const opening *open = context;
    md_members members = {0};
    md_byte_writer blob = {0};
    md_status status = open->list(open->context, open->archive->object, &members, error);
    for (size_t i = 0; i < members.all.count; i++)
        members.is_ours |= strcmp(members.all.items[i].name, MD_FIELDS_MEMBER) == 0;
    if (status == MD_OK)
        status = arrange(open->archive->object, &members, open->context->watch, &blob, error);
    md_members_free(&members);
    draft->blob = blob.bytes;
    return status;
}

static md_status load_index(void *context, md_buffer *blob, md_error *error) {
    md_archive *archive = ((const opening *)context)->archive;
    md_status status =
        md_catalog_load(&archive->catalog, blob, md_cursor_over(blob->data, blob->size),
                        archive->object->size, error);
    if (status == MD_ERROR_FORMAT)
        md_error_locate(error, "%s", archive->url);
    return status;
}

static md_status open_archive(opening *open, const char *path, md_error *error) {
    md_archive *archive = open->archive;
    MD_TRY(md_object_open(open->context->storage, path, &archive->object, error));
    archive->is_remote = md_storage_is_remote(open->context->storage, path);
    char kind[32];
    snprintf(kind, sizeof kind, "%s" MD_CATALOG_VERSION, archive->base.format->name);
    md_index_job job = {.kind = kind,
                        .url = path,
                        .version = archive->object->version,
                        .context = open,
                        .build = build_index,
                        .load = load_index};
    return md_index_open(open->context, &job, error);
}

md_status md_archive_open(const md_open_context *context, const md_format *format, const char *url,
                          const char *path, md_archive_list_fn *list, md_shard **shard,
                          md_error *error) {
    size_t size = strlen(url) + 1;
    md_archive *archive = calloc(1, sizeof *archive + size);
    if (!archive)
        return md_fail_memory(error);
    archive->base.format = format;
    archive->temporary_file = -1;
    memcpy(archive->url, url, size);
    md_status status = open_archive(&(opening){context, archive, list}, path, error);
    if (status != MD_OK) {
        md_archive_close(&archive->base);
        return status;
    }
    /* An object's url has lost its secrets. */
    archive->base.info.url = strcmp(url, path) == 0 ? archive->object->url : archive->url;
    archive->base.info.size = archive->object->size;
    md_catalog_describe(&archive->catalog, &archive->base, context->watch);
    *shard = &archive->base;
    return MD_OK;
}

void md_archive_close(md_shard *shard) {
    md_archive *archive = (md_archive *)shard;
    md_catalog_free(&archive->catalog);
    md_object_close(archive->object);
    if (archive->temporary_file >= 0)
        close(archive->temporary_file);
    free(archive);
}
