/* What a new kind of storage gets by filling in its table: options, dispatch and the cache. */
#include "../format/temp_dir.h"
#include "storage/descriptors.h"

#include <fcntl.h>

/* Each of its files holds the value of its option. */
typedef struct echo_backend {
    md_backend base;
    const char *text;
    int reads;
} echo_backend;

static md_status echo_configure(md_backend *backend, const md_storage_options *options,
                                md_error *error) {
    (void)error;
    ((echo_backend *)backend)->text =
        md_option_text(options->pairs, "echo.text", "", &backend->texts);
    return MD_OK;
}

static uint64_t echo_identify(md_backend *backend, const char *url) {
    (void)url;
    return (uint8_t)((echo_backend *)backend)->text[0];
}

static md_status echo_open(md_object *object, md_error *error) {
    (void)error;
    object->size = strlen(((echo_backend *)object->backend)->text);
    object->version = !strstr(object->url, "unversioned");
    return MD_OK;
}

static md_status echo_read(md_object *object, uint64_t offset, size_t size, void *destination,
                           md_error *error) {
    (void)error;
    echo_backend *echo = (echo_backend *)object->backend;
    echo->reads++;
    memcpy(destination, echo->text + offset, size);
    return MD_OK;
}

static void echo_close(md_object *object) {
    (void)object;
}

static md_status assemble(const md_option *pairs, md_storage **storage) {
    static const md_backend_kind local = {.size = sizeof(md_backend)};
    static const md_backend_kind echo = {
        .schemes = {"echo://", "echoes://"},
        .keys = "echo.text",
        .size = sizeof(echo_backend),
        .object_size = sizeof(md_object),
        .configure = echo_configure,
        .identify = echo_identify,
        .open = echo_open,
        .read = echo_read,
        .close = echo_close,
    };
    md_open_options options = {.cache_dir = "cache", .cache_size = 1 << 20, .storage.pairs = pairs};
    return md_storage_assemble((const md_backend_kind *[]){&local, &echo}, 2, &options, storage,
                               &check_error);
}

/* Reads a file twice, and returns how many of those reads reached the backend. */
static int reads_of(const char *url, const char *text) {
    md_storage *storage = NULL;
    md_object *object = NULL;
    md_backend *backend = NULL;
    CHECK_OK(assemble((md_option[]){{"echo.text", text}, {0}}, &storage));
    CHECK_OK(md_object_open(storage, url, &object, &check_error));
    for (int i = 0; i < 2; i++) {
        char found[4] = "";
        CHECK_OK(md_object_read(object, 0, 3, found, &check_error));
        CHECK(strcmp(found, text) == 0);
    }
    CHECK_OK(md_storage_backend(storage, url, &backend, &check_error));
    int reads = ((echo_backend *)backend)->reads;
    md_object_close(object);
    md_storage_release(storage);
    return reads;
}

static void the_cache_goes_by_identity_and_version(void) {
    CHECK(reads_of("echo://a", "one") == 1);
    CHECK(reads_of("echo://a", "one") == 0);
    CHECK(reads_of("echo://a", "two") == 1);
    for (int i = 0; i < 2; i++) /* its ends when it is opened, and after each read */
        CHECK(reads_of("echo://unversioned", "two") == 5);
}

static void mistakes_are_named(void) {
    md_storage *storage = NULL;
    md_entry entry;
    CHECK_FAILS(assemble((md_option[]){{"echo.tex", ""}, {0}}, &storage), MD_ERROR_ARGUMENT,
                "no storage has the option \"echo.tex\"");
    CHECK_FAILS(assemble((md_option[]){{"timeout", "soon"}, {0}}, &storage), MD_ERROR_ARGUMENT,
                "must be numbers");
    CHECK_OK(assemble(NULL, &storage));
    CHECK_FAILS(md_storage_stat(storage, "gs://a", &entry, &check_error), MD_ERROR_ARGUMENT,
                "use echo:// or echoes://, or");
    CHECK_FAILS(md_storage_stat(temp_dir.plain.storage, "gs://a", &entry, &check_error),
                MD_ERROR_ARGUMENT, "use http://, https://, s3:// or hf://, or");
    md_storage_release(storage);
}

static void folders_are_made_listed_and_read(void) {
    char path[] = "a//b/", below_a_file[] = "a/b/file/c", found[4];
    CHECK(md_make_folders(path) && md_make_folders(path) && strcmp(path, "a//b/") == 0);
    int file = open("a/b/file", O_RDWR | O_CREAT, 0666);
    CHECK(md_write_all(file, "abc", 3) && md_read_all(file, found, 4, 1) == 2 && errno == 0);
    close(file);
    CHECK(!md_make_folders(below_a_file) && errno == ENOTDIR);
    DIR *folder = md_open_folder(AT_FDCWD, "a/b");
    CHECK(folder && strcmp(md_next_name(folder), "file") == 0);
    CHECK(!md_next_name(folder) && errno == 0);
    closedir(folder);
}

int main(void) {
    temp_dir_begin();
    the_cache_goes_by_identity_and_version();
    mistakes_are_named();
    folders_are_made_listed_and_read();
    temp_dir_end();
    return 0;
}
