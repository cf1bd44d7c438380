/* Zip files: stored and deflated members, and ZIP64, from the central directory. Numbers in
 * comments are sections of PKWARE's APPNOTE. */
#include "base/numbers.h"
#include "format/archive/archive.h"
#include "format/archive/contents.h"
#include "format/archive/links.h"
#include "format/zip/member.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    ENTRY_BYTES = 46,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    TAIL_BYTES =
        MD_ZIP_END64_BYTES + LOCATOR_BYTES + END_BYTES + UINT16_MAX, /* with the longest comment */
    FLAG_ENCRYPTED = 1,
    HOST_DOS = 0,
    HOST_NTFS = 10,
};

typedef struct directory {
    uint64_t offset, size, count;
    uint64_t end_at;  /* where the records that follow it begin */
    uint64_t leading; /* bytes, such as a script's, that its offsets do not count */
    bool is_split;
} directory;

typedef struct entry {
    uint8_t host;
    uint16_t flags, method;
    uint32_t crc, mode;
    uint64_t size, stored_size, offset;
    size_t name_size, extra_size, comment_size;
} entry;

typedef struct zip_scan {
    md_readahead ahead;
    md_watch *watch;
    md_members *members;
    md_bytes name;
    MD_VECTOR(size_t) links; /* numbers of members */
} zip_scan;

static md_status fail_damaged(const md_object *object, const char *what, uint64_t offset,
                              md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT,
                   "%s: truncated or damaged: %s at byte %" PRIu64 "; copy or download it again",
                   object->url, what, offset);
}

/* 4.3.15 and 4.3.14. Does nothing if the end record has no locator before it. */
static md_status read_end64(md_readahead *ahead, directory *found, md_error *error) {
    const uint8_t *bytes;
    if (found->end_at < LOCATOR_BYTES + MD_ZIP_END64_BYTES)
        return MD_OK;
    MD_TRY(md_readahead_read(ahead, found->end_at - LOCATOR_BYTES, LOCATOR_BYTES, &bytes, error));
    md_cursor cursor = md_cursor_over(bytes, LOCATOR_BYTES);
    if (!md_cursor_match(&cursor, MD_ZIP_LOCATOR_SIGNATURE, 4))
        return MD_OK;
    md_cursor_take(&cursor, 4);
    uint64_t usual = found->end_at - LOCATOR_BYTES - MD_ZIP_END64_BYTES;
    found->end_at = md_cursor_le(&cursor, 8);
    found->is_split = md_cursor_le(&cursor, 4) > 1;
    if (found->is_split)
        return MD_OK;
    MD_TRY(md_readahead_read(ahead, usual, MD_ZIP_END64_BYTES, &bytes, error));
    if (memcmp(bytes, MD_ZIP_END64_SIGNATURE, 4) == 0) /* wherever leading bytes have moved it */
        found->end_at = usual;
    MD_TRY(md_readahead_read(ahead, found->end_at, MD_ZIP_END64_BYTES, &bytes, error));
    cursor = md_cursor_over(bytes, MD_ZIP_END64_BYTES);
    if (!md_cursor_match(&cursor, MD_ZIP_END64_SIGNATURE, 4))
        return fail_damaged(ahead->object, "no ZIP64 end record", found->end_at, error);
    md_cursor_take(&cursor, 8 + 2 + 2 + 4 + 4 + 8); /* its size, versions, and disks */
    found->count = md_cursor_le(&cursor, 8);
    found->size = md_cursor_le(&cursor, 8);
    found->offset = md_cursor_le(&cursor, 8);
    return MD_OK;
}

/* 4.3.16 */
static bool parse_end(md_cursor cursor, directory *found) {
    if (!md_cursor_match(&cursor, MD_ZIP_END_SIGNATURE, 4))
        return false;
    found->is_split = md_cursor_le(&cursor, 2) != 0;
    md_cursor_take(&cursor, 2 + 2);
    found->count = md_cursor_le(&cursor, 2);
    found->size = md_cursor_le(&cursor, 4);
    found->offset = md_cursor_le(&cursor, 4);
    md_cursor_take(&cursor, md_cursor_le(&cursor, 2));
    return !cursor.failed;
}

static md_status find_directory(md_readahead *ahead, directory *found, md_error *error) {
    const md_object *object = ahead->object;
    size_t size = MD_MIN(object->size, TAIL_BYTES), at = size;
    const uint8_t *tail;
    MD_TRY(md_readahead_read(ahead, object->size - size, size, &tail, error));
    do {
        if (at-- == 0)
            return md_fail(error, MD_ERROR_FORMAT,
                           "%s: truncated, or not a zip: its %" PRIu64
                           " bytes do not end with a zip's directory; copy or download it again",
                           object->url, object->size);
    } while (!parse_end(md_cursor_over(tail + at, size - at), found));
    found->end_at = object->size - size + at;
    MD_TRY(read_end64(ahead, found, error));
    if (found->is_split)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: one part of a split zip; join the parts with zip -s 0 --out",
                       object->url);
    bool fits = found->offset <= found->end_at && found->size <= found->end_at - found->offset;
    found->leading = fits ? found->end_at - found->offset - found->size : 0;
    found->offset += found->leading;
    if (found->leading) {
        /* After a member, the record is that of a zip inside this one, which was cut short. */
        MD_TRY(md_readahead_read(ahead, 0, 4, &tail, error));
        fits = memcmp(tail, MD_ZIP_LOCAL_SIGNATURE, 4) != 0;
    }
    return fits ? MD_OK
                : fail_damaged(object, "the directory does not end at its end record",
                               found->end_at, error);
}

/* 4.3.12 */
static bool parse_entry(md_cursor cursor, entry *found) {
    bool has_signature = md_cursor_match(&cursor, MD_ZIP_ENTRY_SIGNATURE, 4);
    found->host = (uint8_t)(md_cursor_le(&cursor, 2) >> 8);
    md_cursor_take(&cursor, 2); /* the version needed */
    found->flags = (uint16_t)md_cursor_le(&cursor, 2);
    found->method = (uint16_t)md_cursor_le(&cursor, 2);
    md_cursor_take(&cursor, 4); /* the time */
    found->crc = (uint32_t)md_cursor_le(&cursor, 4);
    found->stored_size = md_cursor_le(&cursor, 4);
    found->size = md_cursor_le(&cursor, 4);
    found->name_size = md_cursor_le(&cursor, 2);
    found->extra_size = md_cursor_le(&cursor, 2);
    found->comment_size = md_cursor_le(&cursor, 2);
    md_cursor_take(&cursor, 2 + 2); /* the disk, and internal attributes */
    found->mode = (uint32_t)(md_cursor_le(&cursor, 4) >> 16);
    found->offset = md_cursor_le(&cursor, 4);
    return has_signature;
}

/* 4.5.3: only the numbers that did not fit are there, in this order. */
static bool widen_entry(md_cursor extras, entry *found) {
    while (extras.left >= 4) {
        uint64_t id = md_cursor_le(&extras, 2);
        md_cursor extra = md_cursor_split(&extras, md_cursor_le(&extras, 2));
        if (id != MD_ZIP_ZIP64_EXTRA)
            continue;
        uint64_t *numbers[] = {&found->size, &found->stored_size, &found->offset};
        for (size_t i = 0; i < MD_COUNT_OF(numbers); i++) {
            if (*numbers[i] == UINT32_MAX)
                *numbers[i] = md_cursor_le(&extra, 8);
        }
        return !extra.failed;
    }
    return true;
}

/* 4.4.5 */
static md_status check_method(const entry *found, const char *url, const char *name,
                              md_error *error) {
    static const char *const methods[] = {
        [1] = "Shrink", [6] = "Implode", [9] = "Deflate64", [12] = "bzip2",
        [14] = "LZMA",  [93] = "zstd",   [95] = "xz",       [98] = "PPMd"};
    if (found->flags & FLAG_ENCRYPTED)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: its member %s is encrypted; unzip it, and open the folder", url, name);
    if (found->method == MD_ZIP_STORED || found->method == MD_ZIP_DEFLATED)
        return MD_OK;
    const char *method = found->method < MD_COUNT_OF(methods) ? methods[found->method] : NULL;
    return md_fail(error, MD_ERROR_FORMAT,
                   "%s: its member %s is compressed with %s (method %d), and only stored and "
                   "deflated members are read; unzip it, and open the folder",
                   url, name, method ? method : "something unknown", found->method);
}

static md_status add_entry(zip_scan *list, const entry *found, const uint8_t *stored_name,
                           md_error *error) {
    const char *url = list->ahead.object->url;
    MD_TRY(md_zip_name(stored_name, found->name_size,
                       found->host == HOST_DOS || found->host == HOST_NTFS, &list->name, error));
    const char *name = (const char *)list->name.items;
    md_extent extent = {
        .kind = found->method == MD_ZIP_STORED ? MD_EXTENT_ZIP_STORED : MD_EXTENT_ZIP_DEFLATED,
        .crc = md_zip_member_crc(found->crc, stored_name, found->name_size),
        .range.offset = found->offset,
        /* Until the next member bounds it: the local header's extra field has a size of its own. */
        .range.size =
            MD_ZIP_LOCAL_HEADER_BYTES + found->name_size + UINT16_MAX + found->stored_size,
        .stored_size = found->stored_size,
        .size = found->size};
    if (list->name.count > 0 && name[list->name.count - 1] == '/')
        extent.kind = MD_EXTENT_FOLDER;
    else
        MD_TRY(check_method(found, url, name, error));
    if (extent.kind != MD_EXTENT_FOLDER && found->host == MD_ZIP_HOST_UNIX && S_ISLNK(found->mode))
        MD_TRY(md_vector_push(&list->links, list->members->all.count, error));
    md_status status = md_members_add(list->members, "", name, list->name.count, extent, error);
    if (status == MD_ERROR_FORMAT)
        md_error_locate(error, "%s", url);
    return status;
}

static md_status read_entries(zip_scan *list, const directory *bounds, md_error *error) {
    md_readahead *ahead = &list->ahead;
    md_watch_expect(list->watch, "reading zip directories", bounds->size);
    for (uint64_t at = bounds->offset; at < bounds->end_at;) {
        const uint8_t *bytes;
        entry found;
        MD_TRY(md_readahead_read(ahead, at, ENTRY_BYTES, &bytes, error));
        bool is_good = parse_entry(md_cursor_over(bytes, ENTRY_BYTES), &found);
        uint64_t size = ENTRY_BYTES + found.name_size + found.extra_size + found.comment_size;
        if (!is_good || size > bounds->end_at - at)
            return fail_damaged(ahead->object, "a bad directory entry", at, error);
        MD_TRY(md_readahead_read(ahead, at, size, &bytes, error));
        const uint8_t *name = bytes + ENTRY_BYTES;
        if (!widen_entry(md_cursor_over(name + found.name_size, found.extra_size), &found) ||
            found.offset > bounds->offset - bounds->leading || found.stored_size > bounds->offset ||
            (found.method == MD_ZIP_STORED && !(found.flags & FLAG_ENCRYPTED) &&
             found.size != found.stored_size))
            return fail_damaged(ahead->object, "impossible sizes in the directory entry", at,
                                error);
        found.offset += bounds->leading;
        MD_TRY(add_entry(list, &found, name, error));
        MD_TRY(md_watch_advance(list->watch, size, error));
        at += size;
    }
    /* Some writers let the count wrap instead of using ZIP64. */
    if ((uint16_t)list->members->all.count != (uint16_t)bounds->count &&
        bounds->count != UINT16_MAX)
        return fail_damaged(ahead->object, "a wrong count of members", bounds->end_at, error);
    return MD_OK;
}

static int compare_offsets(const void *left, const void *right) {
    uint64_t a = (*(md_extent *const *)left)->range.offset,
             b = (*(md_extent *const *)right)->range.offset;
    return (a > b) - (a < b);
}

/* Ends each member where the next begins, so that one read takes its header and its data. */
static md_status bound_members(const zip_scan *list, uint64_t end, md_error *error) {
    size_t count = list->members->all.count;
    MD_SCOPED_ARENA arena = {0};
    md_extent **order = md_arena_zeroed(&arena, count, sizeof(md_extent *));
    if (!order)
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        order[i] = &list->members->all.items[i].extent;
    qsort(order, count, sizeof(md_extent *), compare_offsets);
    for (size_t i = count; i-- > 0;) {
        md_extent *extent = order[i];
        extent->range.size = MD_MIN(extent->range.size, end - extent->range.offset);
        end = extent->range.offset;
        if (extent->range.size < MD_ZIP_LOCAL_HEADER_BYTES + extent->stored_size)
            return fail_damaged(list->ahead.object, "members overlap", end, error);
    }
    return MD_OK;
}

/* Info-ZIP keeps a link's target as its contents. */
static md_status read_links(zip_scan *list, md_error *error) {
    md_arena *arena = &list->members->arena;
    for (size_t i = 0; i < list->links.count; i++) {
        md_member *member = &list->members->all.items[list->links.items[i]];
        md_value target = {0};
        MD_TRY(md_watch_advance(list->watch, 0, error));
        if (member->extent.size < MD_MAX_PATH)
            MD_TRY(md_extent_load(&member->extent, &list->ahead, arena, &target, error));
        const char *path = md_link_target(arena, member->name, target.data, target.size);
        if (!path)
            return md_fail_memory(error);
        member->extent = (md_extent){.kind = MD_EXTENT_SOFT_LINK, .data = (const uint8_t *)path};
    }
    return md_members_resolve_links(list->members, error);
}

static md_status list_members(zip_scan *list, md_error *error) {
    directory found;
    MD_TRY(find_directory(&list->ahead, &found, error));
    MD_TRY(read_entries(list, &found, error));
    MD_TRY(bound_members(list, found.offset, error));
    return read_links(list, error);
}

static md_status scan_file(const md_scan *source, md_byte_writer *blob, md_error *error) {
    MD_SCOPED_BY(md_members_free) md_members members = {0};
    zip_scan list = {.ahead = {.object = source->object, .limit = source->object->size},
                     .watch = source->watch,
                     .members = &members};
    md_status status = list_members(&list, error);
    md_readahead_free(&list.ahead);
    free(list.name.items);
    free(list.links.items);
    return status == MD_OK ? md_archive_index(source, &members, blob, error) : status;
}

static bool zip_recognise(const char *url, const uint8_t *head, size_t size) {
    (void)url;
    md_cursor cursor = md_cursor_over(head, size);
    return md_cursor_match(&cursor, MD_ZIP_LOCAL_SIGNATURE, 4) ||
           md_cursor_match(&cursor, MD_ZIP_END_SIGNATURE, 4);
}

static md_status zip_open(const md_open_context *context, const char *url, md_shard **shard,
                          md_error *error) {
    return md_indexed_open(context, &md_zip_format, url, url, scan_file, shard, error);
}

const md_format md_zip_format = {
    .name = "zip",
    .recognise = zip_recognise,
    .open = zip_open,
    .layout = md_archive_layout,
    .read = md_archive_read,
    .close = md_indexed_close,
};
