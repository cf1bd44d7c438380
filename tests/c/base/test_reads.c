/* Joined ranges and read-ahead, on a local file and on one that is treated as remote. */
#include "../format/temp_dir.h"
#include "base/numbers.h"
#include "base/random.h"
#include "storage/ranges.h"
#include "storage/readahead.h"

static uint8_t contents[9 << 20];

static bool has_traffic(uint64_t requests, uint64_t bytes) {
    md_traffic traffic = temp_dir_traffic();
    return traffic.requests == requests && traffic.bytes == bytes;
}

static md_status check_read(void *context, const md_joined_read *read, md_error *error) {
    (void)error;
    md_range *ranges = context;
    for (size_t i = read->first; i < read->end; i++) {
        md_cursor bytes = md_joined_bytes(read, ranges[i]);
        CHECK(memcmp(bytes.at, contents + ranges[i].offset, ranges[i].size) == 0);
    }
    return MD_OK;
}

static bool costs(md_object *object, md_join_rule rule, uint64_t requests, uint64_t bytes) {
    md_range ranges[] = {{5000, 100}, {0, 1000}, {1010, 990}, {500, 100}, {2050, 950}};
    CHECK_OK(md_ranges_read(object, MD_RANGES(ranges, MD_COUNT_OF(ranges)), &rule, check_read,
                            ranges, &check_error));
    return has_traffic(requests, bytes);
}

static void test_ranges_are_joined_by_the_rule(md_object *object) {
    CHECK(costs(object, (md_join_rule){.longest = 9999}, 4, 3040));
    CHECK(costs(object, (md_join_rule){.free_gap = 10, .longest = 9999}, 3, 3050));
    CHECK(costs(object, (md_join_rule){.waste_ratio = 32, .longest = 9999}, 2, 3100));
    CHECK(costs(object, (md_join_rule){.free_gap = 9999, .longest = 9999}, 1, 5100));
    CHECK(costs(object, (md_join_rule){.free_gap = 9999, .longest = 2000}, 3, 3050));
}

static void test_a_fetch_list_keeps_its_order(md_object *object) {
    md_fetch_list list = {0};
    CHECK_OK(md_fetch_list_add(&list, 9000, 10, &check_error));
    CHECK_OK(md_fetch_list_add(&list, 20, 10, &check_error));
    CHECK_OK(md_fetch_list_run(&list, object, 0, &check_error));
    CHECK(has_traffic(2, 20) && memcmp(list.items[0].bytes.at, contents + 9000, 10) == 0);
    md_fetch_list_free(&list);
}

static void test_reads_grow_and_a_stream_reads_each_byte_once(md_object *object) {
    md_readahead ahead = {.object = object, .limit = object->size};
    for (uint64_t at = 0; at < 1 << 20; at += 1000) {
        const uint8_t *data;
        CHECK_OK(md_readahead_read(&ahead, at, 100, &data, &check_error));
        CHECK(memcmp(data, contents + at, 100) == 0);
    }
    CHECK(temp_dir_traffic().requests <= 5);
    md_readahead_free(&ahead);
    for (uint64_t at = 0; at < sizeof contents; at += 300001) {
        CHECK_OK(md_readahead_stream(&ahead, at, 300001, &check_error));
        md_cursor held = md_readahead_peek(&ahead, at);
        CHECK(held.left >= MD_MIN(300001, sizeof contents - at));
        CHECK(memcmp(held.at, contents + at, held.left) == 0);
    }
    CHECK(temp_dir_traffic().bytes == sizeof contents);
    md_readahead_free(&ahead);
}

int main(void) {
    temp_dir_begin();
    md_random random = {.key = 1};
    for (size_t i = 0; i < sizeof contents; i++)
        contents[i] = (uint8_t)md_random_bits(&random);
    temp_dir_put("file", contents, sizeof contents);
    for (int remote = 0; remote < 2; remote++) {
        md_storage *storage;
        md_object *object;
        CHECK_OK(
            md_storage_new(&(md_open_options){.storage.remote = remote}, &storage, &check_error));
        CHECK_OK(md_object_open(storage, "file", &object, &check_error));
        temp_dir_traffic();
        test_ranges_are_joined_by_the_rule(object);
        test_a_fetch_list_keeps_its_order(object);
        test_reads_grow_and_a_stream_reads_each_byte_once(object);
        md_object_close(object);
        md_storage_release(storage);
    }
    temp_dir_end();
    return 0;
}
