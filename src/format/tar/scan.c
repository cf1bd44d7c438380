#include "format/tar/scan.h"

#include "base/numbers.h"
#include "format/archive/contents.h"
#include "format/archive/field_list.h"
#include "format/archive/keys.h"
#include "format/archive/links.h"
#include "format/tar/header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

enum {
    MAX_EXTENDED_HEADER = 16 << 20,
    INNER_THREADS = 16,
    /* Progress is told in steps, since every thread that scans shares the counter. */
    REPORT_BYTES = 1 << 20,
    MOST_KEPT_JSON = 16 << 20,
    /* An end marker is padded to a record: 20 blocks, unless tar was given --blocking-factor. */
    END_MARKER = 2 * MD_TAR_BLOCK,
    USUAL_RECORD = 20 * MD_TAR_BLOCK,
    LARGEST_RECORD = 8192 * MD_TAR_BLOCK,
};

/* What extended headers have said of the next member. */
typedef struct overrides {
    char name[MD_MAX_PATH], link[MD_MAX_PATH];
    uint64_t size;
    bool has_size, is_sparse, is_pending;
} overrides;

typedef struct tar_scan {
    md_readahead ahead; /* its limit is the tar's end */
    uint64_t at;
    uint64_t json_room; /* for members that would have to be read again */
    const char *folder; /* that the members go in */
    md_members *members;
    overrides next;
} tar_scan;

static md_status fail_at(const tar_scan *tar, const char *fault, const char *advice,
                         md_error *error) {
    const md_members *seen = tar->members;
    bool has_last = seen->all.count > 0;
    return md_fail(error, MD_ERROR_FORMAT, "%s: %s at byte %" PRIu64 "%s%.300s; %s",
                   tar->ahead.object->url, fault, tar->at, has_last ? ", after " : "",
                   has_last ? seen->all.items[seen->all.count - 1].name : "", advice);
}

static md_status fail_damaged(const tar_scan *tar, const char *fault, md_error *error) {
    return fail_at(tar, fault, "copy or download it again", error);
}

static bool set_text(char text[MD_MAX_PATH], md_cursor value) {
    size_t size = strnlen((const char *)value.at, value.left);
    if (size < MD_MAX_PATH)
        *(char *)mempcpy(text, value.at, size) = '\0';
    return size < MD_MAX_PATH;
}

static bool apply_pax(overrides *next, md_cursor records) {
    bool is_good = true;
    while (is_good && records.left > 0 && records.at[0] != '\0') {
        md_cursor key, value;
        if (!md_tar_pax_next(&records, &key, &value))
            return false;
        if (md_cursor_equals(key, "path"))
            is_good = set_text(next->name, value);
        else if (md_cursor_equals(key, "linkpath"))
            is_good = set_text(next->link, value);
        else if (md_cursor_equals(key, "size"))
            is_good = next->has_size = md_tar_decimal(value, &next->size);
        else if (md_cursor_match(&key, "GNU.sparse.", strlen("GNU.sparse.")))
            next->is_sparse = true;
    }
    return is_good;
}

static md_status read_extension(tar_scan *tar, const md_tar_header *header, md_error *error) {
    if (header->size > MAX_EXTENDED_HEADER)
        return fail_damaged(tar, "damaged: an oversized extended header", error);
    const uint8_t *bytes;
    MD_TRY(md_readahead_read(&tar->ahead, tar->at + MD_TAR_BLOCK, header->size, &bytes, error));
    md_cursor contents = md_cursor_over(bytes, header->size);
    overrides *next = &tar->next;
    next->is_pending = true;
    if (header->type == 'L'   ? set_text(next->name, contents)
        : header->type == 'K' ? set_text(next->link, contents)
                              : apply_pax(next, contents))
        return MD_OK;
    return fail_damaged(tar, "damaged: a bad extended header, or a path of over 4095 bytes,",
                        error);
}

/* Labels are kept in the index, so that listing them all takes no reads. JSON is read for its keys.
 */
static md_status keep_if_needed(tar_scan *tar, const char *name, md_extent *extent,
                                md_error *error) {
    const char *extension = md_path_extension(name);
    if (md_extension_is_json(extension) && extent->size < tar->json_room)
        tar->json_room -= extent->size;
    else if (extent->size > MD_INLINE_BYTES || md_extension_type(extension) != MD_TYPE_INT64)
        return MD_OK;
    md_value contents;
    MD_TRY(md_extent_load(extent, &tar->ahead, &tar->members->arena, &contents, error));
    extent->data = contents.state == MD_VALUE_PRESENT ? contents.data : NULL;
    return MD_OK;
}

static md_status set_link_target(tar_scan *tar, md_member *member, const char *target,
                                 md_error *error) {
    md_arena *arena = &tar->members->arena;
    char *path = member->extent.kind == MD_EXTENT_SOFT_LINK
                     ? md_link_target(arena, member->name, target, strlen(target))
                     : md_arena_printf(arena, "%s/%s", tar->folder, target);
    if (!path)
        return md_fail_memory(error);
    if (member->extent.kind == MD_EXTENT_HARD_LINK)
        md_path_normalise(path);
    member->extent.data = (const uint8_t *)path;
    return MD_OK;
}

static md_status add_member(tar_scan *tar, const md_tar_header *header, md_error *error) {
    const char *name = tar->next.name[0] ? tar->next.name : header->name;
    size_t size = strlen(name);
    md_extent extent = {.kind = MD_EXTENT_RANGE};
    if (header->type == '5' || header->type == 'D' || (size > 0 && name[size - 1] == '/'))
        extent.kind = MD_EXTENT_FOLDER;
    else if (header->type == '1' || header->type == '2')
        extent.kind = header->type == '1' ? MD_EXTENT_HARD_LINK : MD_EXTENT_SOFT_LINK;
    if (extent.kind == MD_EXTENT_RANGE) {
        extent.range.offset = tar->at + MD_TAR_BLOCK;
        extent.range.size = extent.size = header->size;
        MD_TRY(keep_if_needed(tar, name, &extent, error));
    }
    md_status status = md_members_add(tar->members, tar->folder, name, size, extent, error);
    if (status == MD_ERROR_FORMAT)
        md_error_locate(error, "%s", tar->ahead.object->url);
    if (status != MD_OK || extent.kind == MD_EXTENT_RANGE || extent.kind == MD_EXTENT_FOLDER)
        return status;
    return set_link_target(tar, &tar->members->all.items[tar->members->all.count - 1],
                           tar->next.link[0] ? tar->next.link : header->link, error);
}

static bool is_type(const md_tar_header *header, const char *types) {
    return header->type != '\0' && strchr(types, header->type);
}

/* Takes in the header at `tar->at`, and moves past its data. */
static md_status read_member(tar_scan *tar, const uint8_t *block, md_error *error) {
    md_tar_header header;
    if (!md_tar_header_parse(block, &header))
        return tar->at == 0 ? fail_at(tar, "not a tar, or damaged: no header",
                                      "leave format= out, or copy it again", error)
                            : fail_damaged(tar, "damaged: a bad header", error);
    overrides *next = &tar->next;
    bool is_extension = is_type(&header, "xXLKg");
    if (!is_extension && next->has_size)
        header.size = next->size;
    /* Links, devices, folders and pipes have no data, whatever their size says. */
    if (is_type(&header, "123456"))
        header.size = 0;
    if (md_tar_padded(header.size) > tar->ahead.limit - tar->at - MD_TAR_BLOCK)
        return fail_damaged(tar, "truncated: it ends inside the member", error);
    if (is_type(&header, "SM") || (next->is_sparse && !is_extension))
        return fail_at(tar, "a sparse or multi-volume member, which cannot be read in place,",
                       "make the tar without --sparse and --multi-volume", error);
    if (is_extension && header.type != 'g')
        MD_TRY(read_extension(tar, &header, error));
    /* POSIX has unknown types read as files. */
    if (!is_extension && !is_type(&header, "346V"))
        MD_TRY(add_member(tar, &header, error));
    if (!is_extension) {
        next->name[0] = next->link[0] = '\0';
        next->has_size = next->is_pending = false;
    }
    tar->at += MD_TAR_BLOCK + md_tar_padded(header.size);
    return MD_OK;
}

/* Downloaders make a file of the full size first, so what they did not fetch reads as zeros.
 * `size` is that of the tar up to the end of these. */
static md_status check_zeros(tar_scan *tar, uint64_t zeros, uint64_t size, bool is_last,
                             md_error *error) {
    uint64_t record = is_last ? MD_CLAMP(size & -size, USUAL_RECORD, LARGEST_RECORD)
                      : size % USUAL_RECORD == 0 ? USUAL_RECORD
                                                 : 0;
    if (is_last ? zeros < record + END_MARKER
                : zeros == END_MARKER || (zeros > END_MARKER && zeros < record + END_MARKER))
        return MD_OK;
    tar->at -= zeros;
    return fail_damaged(tar, "damaged, or only partly downloaded: zeros in place of members",
                        error);
}

/* Whether what follows an end marker is something else's, such as a signature. Where damage only
 * looks like a marker, a header or another marker comes after it. */
static md_status check_trailer(tar_scan *tar, md_watch *watch, md_error *error) {
    bool was_zero = false;
    for (uint64_t at = tar->at; tar->ahead.limit - at >= MD_TAR_BLOCK; at += MD_TAR_BLOCK) {
        const uint8_t *block;
        MD_TRY(md_watch_advance(watch, 0, error));
        MD_TRY(md_readahead_read(&tar->ahead, at, MD_TAR_BLOCK, &block, error));
        bool is_zero = md_tar_block_is_zero(block), is_last = tar->ahead.limit - at == MD_TAR_BLOCK;
        if (is_zero ? was_zero && is_last : md_tar_header_parse(block, &(md_tar_header){0}))
            return fail_damaged(tar, "damaged: a bad header", error);
        was_zero = is_zero;
    }
    return MD_OK;
}

/* Reads on past the end marker, where other readers stop: samples may follow it. */
static md_status read_members(tar_scan *tar, md_watch *watch, md_error *error) {
    md_members *members = tar->members;
    uint64_t zeros = 0, start = tar->at, reported = tar->at;
    md_watch_expect(watch, "scanning tar files", tar->ahead.limit - tar->at);
    while (tar->ahead.limit - tar->at >= MD_TAR_BLOCK && zeros < LARGEST_RECORD + END_MARKER) {
        const uint8_t *block;
        MD_TRY(md_readahead_read(&tar->ahead, tar->at, MD_TAR_BLOCK, &block, error));
        if (md_tar_block_is_zero(block) && !tar->next.is_pending) {
            zeros += MD_TAR_BLOCK;
            tar->at += MD_TAR_BLOCK;
            continue;
        }
        if (zeros > 0) {
            MD_TRY(check_zeros(tar, zeros, tar->at - start, false, error));
            if (!md_tar_header_parse(block, &(md_tar_header){0})) {
                MD_TRY(check_trailer(tar, watch, error));
                break;
            }
            members->notice =
                "members follow an end marker, as in tars that were joined, and are read too";
            zeros = 0;
            start = tar->at;
        }
        MD_TRY(read_member(tar, block, error));
        if (tar->at - reported >= REPORT_BYTES) {
            MD_TRY(md_watch_advance(watch, tar->at - reported, error));
            reported = tar->at;
        }
    }
    if (zeros == 0)
        return fail_damaged(tar, "truncated: it ends with no end marker", error);
    MD_TRY(check_zeros(tar, zeros, tar->at - start, true, error));
    MD_TRY(md_watch_advance(watch, tar->ahead.limit - reported, error));
    return md_members_resolve_links(members, error);
}

static md_status scan_range(const md_scan *source, md_range range, const char *folder,
                            md_members *members, md_error *error) {
    tar_scan tar = {.ahead = {.object = source->object, .limit = range.offset + range.size},
                    .at = range.offset,
                    .json_room = MOST_KEPT_JSON,
                    .folder = folder,
                    .members = members};
    md_status status = read_members(&tar, source->watch, error);
    md_readahead_free(&tar.ahead);
    return status;
}

static bool is_inner_tar(const md_member *member) {
    return member->extent.kind == MD_EXTENT_RANGE &&
           strcasecmp(md_path_extension(member->name), "tar") == 0 &&
           !md_path_is_ignored(member->name, false);
}

static bool share_key(const md_member *left, const md_member *right) {
    size_t size = md_key_size(left->name);
    return size > 0 && strncmp(left->name, right->name, size + 1) == 0;
}

/* Not where the tars are strays among images, or are fields of samples. */
static bool is_tar_of_tars(const md_members *members) {
    const md_member *all = members->all.items;
    size_t tars = 0, images = 0;
    for (size_t i = 0; i < members->all.count; i++) {
        tars += is_inner_tar(&all[i]);
        images += md_path_is_image(all[i].name);
        if (strcmp(all[i].name, MD_FIELDS_MEMBER) == 0 ||
            (i > 0 && is_inner_tar(&all[i]) != is_inner_tar(&all[i - 1]) &&
             share_key(&all[i], &all[i - 1])))
            return false;
    }
    return tars > images;
}

typedef struct inner_tars {
    const md_scan *source;
    const md_members *outer;
    md_members *inner; /* one for each outer member */
} inner_tars;

static md_status scan_inner(void *context, size_t index, md_error *error) {
    const inner_tars *tars = context;
    const md_member *member = &tars->outer->all.items[index];
    md_members *inner = &tars->inner[index];
    if (!is_inner_tar(member))
        return MD_OK;
    size_t size = strlen(member->name) - strlen(".tar");
    const char *folder = md_arena_text(&inner->arena, member->name, size);
    if (!folder)
        return md_fail_memory(error);
    MD_TRY(md_members_add(inner, "", folder, size, (md_extent){.kind = MD_EXTENT_FOLDER}, error));
    return scan_range(tars->source, member->extent.range, folder, inner, error);
}

static md_status open_inner_tars(const md_scan *source, md_members *members, md_error *error) {
    size_t count = members->all.count, kept = 0;
    inner_tars tars = {source, members, calloc(count, sizeof(md_members))};
    if (!tars.inner)
        return md_fail_memory(error);
    md_status status = md_parallel_run(scan_inner, &tars, count, INNER_THREADS, NULL, error);
    for (size_t i = 0; i < count; i++) {
        if (!is_inner_tar(&members->all.items[i]))
            members->all.items[kept++] = members->all.items[i];
    }
    members->all.count = kept;
    for (size_t i = 0; i < count; i++) {
        if (status == MD_OK)
            status = md_members_absorb(members, &tars.inner[i], error);
        md_members_free(&tars.inner[i]);
    }
    free(tars.inner);
    return status;
}

md_status md_tar_scan(const md_scan *source, md_members *members, md_error *error) {
    MD_TRY(scan_range(source, (md_range){0, source->object->size}, "", members, error));
    return is_tar_of_tars(members) ? open_inner_tars(source, members, error) : MD_OK;
}
