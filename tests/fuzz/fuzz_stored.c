/* What we store beside the data: a pack's manifest, a packed folder's listing, and each kind of
 * cached index. An input's first byte chooses one, and the rest takes its place. */
#include "base/crc.h"
#include "base/numbers.h"
#include "target.h"

#include <glob.h>

#define PACKED TESTS "/python/store/packed/0.1.0/"

enum {
    /* An index file begins with its magic, the source's version, and its blob's size and CRC. */
    HEADER_WORDS = 4,
};

static struct subject {
    const char *source, *cache_dir, *pattern;
    char *path;
    md_buffer *intact;
} subjects[] = {
    {"folder", NULL, "folder/_MANIFEST", NULL, NULL},
    {"folder", NULL, "folder/_SAMPLES", NULL, NULL},
    {PACKED "folder", "a", "a/index/*.index", NULL, NULL},
    {PACKED "tar", "b", "b/index/*.index", NULL, NULL},
    {PACKED "zip", "c", "c/index/*.index", NULL, NULL},
    {PACKED "lmdb", "d", "d/index/*.index", NULL, NULL},
    {PACKED "msgpack", "e", "e/index/*.index", NULL, NULL},
    {TESTS "/c/format/test_parquet_files/image_pages.parquet", "f", "f/index/*.index", NULL, NULL},
    {TESTS "/c/format/test_parquet_files/nested.arrow", "g", "g/index/*.index", NULL, NULL},
};

static md_buffer *contents_of(const char *path) {
    md_buffer *contents = NULL;
    CHECK_OK(md_storage_read_whole(temp_dir.plain.storage, path, &contents, &check_error));
    return contents;
}

static void copy_packed_folder(void) {
    glob_t found;
    CHECK(glob(PACKED "folder/_*", 0, NULL, &found) == 0 &&
          glob(PACKED "folder/*/*", GLOB_APPEND, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        md_buffer *contents = contents_of(found.gl_pathv[i]);
        temp_dir_put(found.gl_pathv[i] + strlen(PACKED), contents->data, contents->size);
        md_buffer_release(contents);
    }
    globfree(&found);
}

/* Parquet keeps an index of its pages only for remote files. */
static md_open_options options_for(const struct subject *subject) {
    return (md_open_options){.cache_dir = subject->cache_dir,
                             .storage.remote = strstr(subject->source, ".parquet")};
}

static void begin(void) {
    if (!target_begin())
        return;
    copy_packed_folder();
    for (size_t i = 0; i < MD_COUNT_OF(subjects); i++) {
        struct subject *subject = &subjects[i];
        uint64_t hash = 0;
        md_open_options options = options_for(subject);
        CHECK_OK(hash_source(subject->source, &options, &hash));
        glob_t found;
        CHECK(glob(subject->pattern, 0, NULL, &found) == 0);
        subject->path = strdup(found.gl_pathv[0]);
        subject->intact = contents_of(subject->path);
        globfree(&found);
    }
}

static size_t header_size(const struct subject *subject) {
    return subject->cache_dir ? HEADER_WORDS * sizeof(uint64_t) : 0;
}

/* Now and then an input is replaced by an intact file, so no seeds need to be kept. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    begin();
    size_t choice = seed / 64 % MD_COUNT_OF(subjects), skipped = header_size(&subjects[choice]);
    const md_buffer *intact = subjects[choice].intact;
    if (seed % 64 || 1 + intact->size - skipped > room)
        return LLVMFuzzerMutate(data, size, room);
    data[0] = (uint8_t)choice;
    memcpy(data + 1, intact->data + skipped, intact->size - skipped);
    return 1 + intact->size - skipped;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    begin();
    md_cursor input = md_cursor_over(data, size);
    const struct subject *subject = &subjects[md_cursor_byte(&input) % MD_COUNT_OF(subjects)];
    uint64_t header[HEADER_WORDS] = {0, 0, input.left, md_crc32(0, input.at, input.left)};
    memcpy(header, subject->intact->data, 2 * sizeof *header);
    md_bytes file = {0};
    CHECK_OK(md_bytes_append(&file, header, header_size(subject), &check_error));
    CHECK_OK(md_bytes_append(&file, input.at, input.left, &check_error));
    temp_dir_put(subject->path, file.items, file.count);
    free(file.items);
    md_open_options options = options_for(subject);
    target_read(subject->source, &options);
    temp_dir_put(subject->path, subject->intact->data, subject->intact->size);
    return 0;
}
