#include "storage/http/reply.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum {
    MOST_HEADER_BYTES = 1 << 20,
    MOST_ERROR_BYTES = 64 << 10,
};

const char *md_reply_header(const md_reply *reply, const char *name) {
    size_t size = strlen(name);
    for (size_t at = 0; at < reply->headers.bytes.count;) {
        const char *line = (const char *)reply->headers.bytes.items + at;
        if (strncasecmp(line, name, size) == 0 && line[size] == ':')
            return line + size + 1 + strspn(line + size + 1, " \t");
        at += strlen(line) + 1;
    }
    return "";
}

const char *md_reply_text(const md_reply *reply) {
    return reply->body.bytes.count ? (const char *)reply->body.bytes.items : "";
}

static bool refuse(md_reply *reply, md_reply_fault fault) {
    reply->fault = fault;
    reply->filled = 0;
    return false;
}

/* Appends, and puts a terminator after the end. */
static bool append(md_reply *reply, md_byte_writer *out, const void *data, size_t size) {
    md_put_bytes(out, data, size);
    return md_byte_writer_string(out) || refuse(reply, MD_REPLY_NO_MEMORY);
}

/* "bytes FIRST-LAST/TOTAL". A server may send less than was asked for, but nothing else. */
static bool accept_range(md_reply *reply) {
    const char *text = md_reply_header(reply, "Content-Range");
    if (strncasecmp(text, "bytes ", strlen("bytes ")) != 0)
        return false;
    text += strlen("bytes ");
    uint64_t first, last, length = reply->promised;
    if (!md_text_number(&text, &first) || *text++ != '-' || !md_text_number(&text, &last) ||
        *text++ != '/' || (strcmp(text, "*") != 0 && !md_text_number(&text, &reply->total)))
        return false;
    reply->promised = last - first + 1;
    return first == reply->wanted.offset && first <= last && last < reply->total &&
           reply->promised <= reply->wanted.size &&
           (length == MD_SIZE_UNKNOWN || length == reply->promised);
}

static bool begin_body(md_reply *reply) {
    const char *length = md_reply_header(reply, "Content-Length");
    if (!md_text_number(&length, &reply->promised))
        reply->promised = MD_SIZE_UNKNOWN;
    reply->total = MD_SIZE_UNKNOWN;
    if (!md_reply_is_success(reply))
        return true;
    if (reply->status == 206)
        return accept_range(reply) || refuse(reply, MD_REPLY_WRONG_RANGE);
    reply->total = reply->promised;
    if (reply->wanted.size == 0)
        return reply->total == MD_SIZE_UNKNOWN || reply->total <= reply->body_limit ||
               refuse(reply, MD_REPLY_TOO_LARGE);
    if (reply->total == MD_SIZE_UNKNOWN || reply->wanted.offset > MD_MOST_SKIPPED)
        return refuse(reply, MD_REPLY_IGNORES_RANGE);
    return true;
}

bool md_reply_take_line(md_reply *reply, const char *line, size_t size) {
    while (size > 0 && strchr("\r\n \t", line[size - 1]))
        size--;
    if (size == 0)
        return reply->seen > 0 || begin_body(reply);
    bool is_status = reply->seen == 0 && size > 5 && memcmp(line, "HTTP/", 5) == 0;
    if (is_status)
        reply->headers.bytes.count = 0; /* those of an interim answer */
    if (reply->headers.bytes.count + size > MOST_HEADER_BYTES)
        return refuse(reply, MD_REPLY_TOO_LARGE);
    if (!append(reply, &reply->headers, line, size))
        return false;
    reply->headers.bytes.count++;
    if (is_status) {
        const char *code = (const char *)reply->headers.bytes.items;
        code += strcspn(code, " ");
        code += strspn(code, " ");
        uint64_t status;
        reply->status = md_text_number(&code, &status) && status < 1000 ? (int)status : 0;
    }
    return true;
}

static bool fill_range(md_reply *reply, uint64_t position, const uint8_t *data, size_t size) {
    const md_reply_range *wanted = &reply->wanted;
    if (reply->seen > reply->promised)
        return refuse(reply, MD_REPLY_WRONG_RANGE);
    uint64_t start = reply->status == 206 ? 0 : wanted->offset;
    size_t skipped = position < start ? MD_MIN(start - position, size) : 0;
    size_t count = MD_MIN(size - skipped, wanted->size - reply->filled);
    memcpy(wanted->destination + reply->filled, data + skipped, count);
    reply->filled += count;
    reply->has_enough = reply->filled == wanted->size && reply->seen < reply->promised;
    return !reply->has_enough;
}

bool md_reply_take_body(md_reply *reply, const uint8_t *data, size_t size) {
    uint64_t position = reply->seen;
    reply->seen += size;
    if (!md_reply_is_success(reply))
        reply->has_enough = reply->seen > MOST_ERROR_BYTES;
    else if (reply->wanted.size)
        return fill_range(reply, position, data, size);
    else if (reply->seen > reply->body_limit)
        return refuse(reply, MD_REPLY_TOO_LARGE);
    return !reply->has_enough && append(reply, &reply->body, data, size);
}

void md_reply_free(md_reply *reply) {
    free(reply->headers.bytes.items);
    free(reply->body.bytes.items);
    *reply = (md_reply){0};
}

int64_t md_reply_date(const md_reply *reply, const char *name) {
    return md_libcurl.getdate(md_reply_header(reply, name), NULL);
}

/* Of `"api";r=0;t=55`, or `limit=100, remaining=0, reset=55` in earlier drafts of that header. */
static uint64_t rate_limit_wait(const char *text) {
    uint64_t longest = 0, number, remaining = 0;
    while (*text) {
        text += strspn(text, ";, ");
        const char *name = text;
        text += strcspn(text, "=;,");
        if (*text != '=')
            continue;
        text++;
        if (!md_text_number(&text, &number))
            continue;
        if (md_text_starts(name, "r="))
            remaining = number;
        else if ((md_text_starts(name, "t=") || md_text_starts(name, "reset=")) && !remaining)
            longest = MD_MAX(longest, number);
    }
    return longest;
}

uint64_t md_reply_requested_wait(const md_reply *reply) {
    const char *text = md_reply_header(reply, "Retry-After");
    uint64_t seconds;
    if (md_text_number(&text, &seconds) && (!*text || *text == '.'))
        return seconds + (*text == '.');
    int64_t then = md_reply_date(reply, "Retry-After"), now = md_reply_date(reply, "Date");
    now = now < 0 ? time(NULL) : now;
    if (then >= 0)
        return then > now ? (uint64_t)(then - now) : 0;
    if (reply->status != 429)
        return 0;
    text = md_reply_header(reply, "RateLimit-Reset");
    return md_text_number(&text, &seconds) ? seconds
                                           : rate_limit_wait(md_reply_header(reply, "RateLimit"));
}
