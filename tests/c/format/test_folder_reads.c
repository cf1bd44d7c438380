#include "format/folder/folder.h"
#include "temp_dir.h"

#include <fcntl.h>
#include <time.h>

static const int columns[] = {0, 1, MD_COLUMN_KEY, MD_COLUMN_FILE};

static void test_labels_and_keys_take_no_reads(void) {
    md_shard *shard = NULL;
    CHECK_OK(temp_dir_open(&temp_dir.plain, "tree//", NULL, &shard));
    temp_dir_traffic();
    md_rows *rows = temp_dir_read(shard, columns + 1, 3, 1, 1);
    CHECK(value_is(&rows->values[0], "dog") && value_is(&rows->values[1], "dog/old/2.PNG") &&
          value_is(&rows->values[2], "tree/dog/old/2.PNG"));
    CHECK(temp_dir_traffic().requests == 0);
    md_rows_release(rows);
    rows = temp_dir_read(shard, (int[]){0, 0}, 2, 0, 1);
    CHECK(value_is(&rows->values[0], "one") && value_is(&rows->values[1], "one"));
    CHECK(temp_dir_traffic().requests == 1);
    md_rows_release(rows);
    shard->format->close(shard);
}

/* Gives the rows, and the number of names that were listed to find them. */
static int64_t open_and_count(uint64_t *listed) {
    md_watch watch = {0};
    md_open_context context = temp_dir.cached;
    context.watch = &watch;
    md_shard *shard = NULL;
    CHECK_OK(temp_dir_open(&context, "tree", "folder", &shard));
    int64_t rows = shard->info.rows;
    shard->format->close(shard);
    *listed = watch.done;
    return rows;
}

static void test_a_tree_is_listed_again_only_after_a_change(void) {
    uint64_t listed;
    CHECK(open_and_count(&listed) == 2 && listed > 0);
    CHECK(open_and_count(&listed) == 2 && listed == 0);
    for (int i = 0; i < 3; i++) {
        temp_dir_put("tree/dog/old/3.jpg", "three", 5);
        CHECK(open_and_count(&listed) == 3);
        CHECK(unlink("tree/dog/old/3.jpg") == 0 && open_and_count(&listed) == 2);
    }
    CHECK(symlink("../mounted", "tree/fox") == 0 && open_and_count(&listed) == 2);
    temp_dir_put("mounted/4.jpg", "four", 4);
    CHECK(open_and_count(&listed) == 3);
    CHECK(open_and_count(&listed) == 3 && listed == 0);
}

/* As on a file system whose timestamps are whole seconds. */
static void test_a_change_within_one_timestamp_is_noticed(void) {
    struct timespec now = {.tv_sec = time(NULL) + 1}, times[] = {now, now};
    uint64_t listed;
    CHECK(utimensat(AT_FDCWD, "tree/cat", times, 0) == 0);
    int64_t before = open_and_count(&listed);
    temp_dir_put("tree/cat/5.jpg", "five", 4);
    CHECK(utimensat(AT_FDCWD, "tree/cat", times, 0) == 0);
    CHECK(open_and_count(&listed) == before + 1);
}

static void test_a_lost_file_is_a_bad_sample_and_a_lost_root_a_storage_error(void) {
    const char *paths[] = {"list/b/1.jpg", "list/a/missing.jpg"};
    temp_dir_put(paths[0], "one", 3);
    md_shard *shard = NULL;
    CHECK_OK(md_folder_from_files(temp_dir.plain.storage, paths, (int64_t[]){INT64_MIN, -1}, 2,
                                  &shard, &check_error));
    md_rows *rows = temp_dir_read(shard, columns, 4, 0, 2);
    CHECK(value_is(&rows->values[0], "one") && rows->values[1].integer == INT64_MIN);
    CHECK(value_is(&rows->values[2], "b/1.jpg") && value_is(&rows->values[3], paths[0]));
    CHECK(rows->values[4].state == MD_VALUE_BAD && rows->values[5].integer == -1);
    temp_dir_remove("list");
    CHECK_FAILS(shard->format->read(shard, columns, 0, rows, &check_error), MD_ERROR_STORAGE,
                "list/b/1.jpg");
    md_rows_release(rows);
    shard->format->close(shard);
}

static void test_a_file_that_came_back_with_its_folder_is_not_blamed(void) {
    md_storage *storage = temp_dir.plain.storage;
    md_buffer *contents = NULL;
    md_error failure;
    CHECK(md_storage_read_whole(storage, "back/1.jpg", &contents, &failure) == MD_ERROR_STORAGE);
    temp_dir_put("back/2.jpg", "two", 3);
    CHECK(md_storage_blames_file(storage, "back", "back/1.jpg", &failure));
    temp_dir_put("back/1.jpg", "one", 3);
    CHECK(!md_storage_blames_file(storage, "back", "back/1.jpg", &failure));
}

int main(void) {
    temp_dir_begin();
    temp_dir_put("tree/cat/1.jpg", "one", 3);
    temp_dir_put("tree/dog/old/2.PNG", "two", 3);
    test_labels_and_keys_take_no_reads();
    test_a_tree_is_listed_again_only_after_a_change();
    test_a_change_within_one_timestamp_is_noticed();
    test_a_lost_file_is_a_bad_sample_and_a_lost_root_a_storage_error();
    test_a_file_that_came_back_with_its_folder_is_not_blamed();
    temp_dir_end();
    return 0;
}
