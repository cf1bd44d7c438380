/* Locals that end with their scope. The leak checker watches the rest. */
#include "../check.h"
#include "base/byte_writer.h"
#include "base/names.h"

static void test_what_a_scope_held_is_released(void) {
    MD_SCOPED_BUFFER *shared = md_buffer_new(1);
    CHECK(shared);
    {
        MD_SCOPED_BUFFER *held = md_buffer_retain(shared);
        MD_SCOPED_BUFFER *none = NULL;
        MD_SCOPED_ARENA arena = {0};
        MD_SCOPED_NAMES names = {0};
        CHECK_OK(md_arena_hold(&arena, held, &check_error));
        CHECK_OK(md_arena_hold(&names.arena, held, &check_error));
        CHECK(shared->refcount == 4 && !none);
    }
    CHECK(shared->refcount == 1);
}

static void test_vectors_and_writers_start_with_their_memory(void) {
    MD_SCOPED md_bytes bytes = {0};
    MD_SCOPED md_byte_writer out = {0};
    CHECK_OK(md_bytes_append(&bytes, "a", 1, &check_error));
    md_put_text(&out, "b");
    CHECK(offsetof(md_bytes, items) == 0 && offsetof(md_byte_writer, bytes) == 0);
}

static void test_memory_apart_takes_no_more_than_its_size(void) {
    MD_SCOPED_ARENA arena = {0};
    CHECK(md_arena_alloc_apart(&arena, 3) && arena.bytes == 3);
    CHECK(!md_arena_alloc_apart(&arena, SIZE_MAX) && arena.ran_short);
}

int main(void) {
    test_what_a_scope_held_is_released();
    test_vectors_and_writers_start_with_their_memory();
    test_memory_apart_takes_no_more_than_its_size();
    return 0;
}
