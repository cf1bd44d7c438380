/* What is made of a server's bytes, with no server: sound answers, and seeded damage. */
#include "../check.h"
#include "base/numbers.h"
#include "base/random.h"
#include "storage/http/client.h"
#include "storage/s3/xml.h"

enum {
    FILE_BYTES = 100,
    ROUNDS = 20000
};

static md_random draws = {.key = 1};

static size_t below(size_t bound) {
    return (size_t)md_random_below(&draws, bound);
}

static bool take_head(md_reply *reply, const char *head) {
    for (const char *end; (end = strchr(head, '\n')); head = end + 1) {
        if (!md_reply_take_line(reply, head, (size_t)(end + 1 - head)))
            return false;
    }
    return true;
}

/* The server sends any part of the file, says truly which, and may be cut off. */
static void whatever_part_is_sent_only_right_bytes_are_kept(void) {
    uint8_t file[FILE_BYTES];
    for (size_t i = 0; i < FILE_BYTES; i++)
        file[i] = (uint8_t)i;
    int complete = 0;
    for (int round = 0; round < ROUNDS; round++) {
        size_t offset = below(FILE_BYTES), size = 1 + below(FILE_BYTES - offset);
        bool is_whole = below(3) == 0;
        size_t first = is_whole ? 0 : below(2) ? offset : below(FILE_BYTES);
        size_t count = is_whole                      ? FILE_BYTES
                       : first == offset && below(2) ? size
                                                     : 1 + below(FILE_BYTES - first);
        char head[200];
        snprintf(head, sizeof head,
                 "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 %d\r\ncontent-length: %zu\r\n"
                 "Content-Range:bytes %zu-%zu/%d \r\n\r\n",
                 is_whole ? 200 : 206, count, first, first + count - 1, FILE_BYTES);
        md_reply reply = {.wanted = {offset, size, malloc(size)}};
        size_t sent = below(4) ? count : below(count);
        bool goes_on = take_head(&reply, head);
        for (size_t at = 0, piece; goes_on && at < sent; at += piece) {
            piece = 1 + below(sent - at);
            goes_on = md_reply_take_body(&reply, file + first + at, piece);
        }
        CHECK(memcmp(reply.wanted.destination, file + offset, reply.filled) == 0);
        if (sent == count && (is_whole || (first == offset && count == size)))
            CHECK(reply.filled == size && reply.total == FILE_BYTES && !reply.fault);
        complete += reply.filled == size;
        free(reply.wanted.destination);
        md_reply_free(&reply);
    }
    CHECK(complete > ROUNDS / 4 && complete < ROUNDS);
}

static void a_body_longer_than_its_range_is_dropped(void) {
    uint8_t destination[4];
    md_reply reply = {.wanted = {2, sizeof destination, destination}};
    CHECK(take_head(&reply, "HTTP/1.1 206\r\nContent-Range: bytes 2-5/9\r\n\r\n"));
    CHECK(md_reply_take_body(&reply, (const uint8_t *)"0123", 4));
    CHECK(!md_reply_take_body(&reply, (const uint8_t *)"45678", 5));
    CHECK(reply.filled == 0 && reply.fault == MD_REPLY_WRONG_RANGE);
    md_reply_free(&reply);
}

static uint64_t wait_for(const char *head) {
    md_reply reply = {0};
    CHECK(take_head(&reply, head));
    uint64_t seconds = md_reply_requested_wait(&reply);
    md_reply_free(&reply);
    return seconds;
}

static void waits_are_read_in_each_form(void) {
    CHECK(wait_for("HTTP/1.1 503\nRetry-After: 12\n") == 12);
    CHECK(wait_for("HTTP/1.1 429\nRetry-After: Fri, 31 Dec 1999 23:59:59 GMT\n"
                   "Date: Fri, 31 Dec 1999 23:59:00 GMT\n") == 59);
    CHECK(wait_for("HTTP/1.1 429\nRateLimit: \"a\";r=3;t=900, \"b\";r=0;t=55\n") == 55);
    CHECK(wait_for("HTTP/1.1 429\nRateLimit: limit=9, remaining=0, reset=7\n") == 7);
    CHECK(wait_for("HTTP/1.1 429\nRateLimit-Reset: 4\n") == 4);
    CHECK(wait_for("HTTP/1.1 500\nRateLimit: \"b\";r=0;t=55\n") == 0);
}

static void damage(char *text, size_t size) {
    for (size_t changes = 1 + below(4); changes > 0; changes--)
        text[below(size)] = "<>/&#;x0-9 =*\n\xff"[below(15)];
}

static void damaged_answers_stay_in_bounds(void) {
    static const char xml[] =
        "<A x=\"1\"><KeyCount>1</KeyCount><Key>a&amp;&#x41;&#66;&lt</Key></A>";
    md_arena texts = {0};
    CHECK(strcmp(md_xml_text(&texts, md_cursor_over(xml, strlen(xml)), "Key"), "a&AB&lt") == 0);
    for (int round = 0; round < ROUNDS; round++) {
        size_t size = 1 + below(strlen(xml));
        char *copy = memcpy(malloc(size), xml, size);
        damage(copy, size);
        CHECK(strlen(md_xml_text(&texts, md_cursor_over(copy, size), "Key")) < size);
        md_arena_free(&texts);
        free(copy);

        char head[] = "HTTP/1.1 206 OK\nContent-Length: 4\nContent-Range: bytes 2-5/9\n\n";
        damage(head, strlen(head));
        uint8_t destination[4];
        md_reply reply = {.wanted = {2, sizeof destination, destination}};
        if (take_head(&reply, head))
            md_reply_take_body(&reply, (const uint8_t *)"0123456789", below(11));
        CHECK(reply.filled <= sizeof destination);
        md_reply_free(&reply);
    }
}

int main(void) {
    CHECK_OK(md_curl_load("test", &check_error));
    whatever_part_is_sent_only_right_bytes_are_kept();
    a_body_longer_than_its_range_is_dropped();
    waits_are_read_in_each_form();
    damaged_answers_stay_in_bounds();
    return 0;
}
