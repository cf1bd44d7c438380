/* A server's answer, taken in piece by piece (RFC 9110). It does no I/O. */
#ifndef MD_STORAGE_HTTP_REPLY_H
#define MD_STORAGE_HTTP_REPLY_H

#include "base/byte_writer.h"
#include "storage/http/curl.h"

#define MD_SIZE_UNKNOWN UINT64_MAX

enum {
    /* When a server ignores Range, this many bytes may be fetched and dropped to get to it. */
    MD_MOST_SKIPPED = 16 << 20
};

typedef struct md_reply_range {
    uint64_t offset;
    size_t size; /* 0 asks for the whole body instead */
    uint8_t *destination;
} md_reply_range;

typedef enum md_reply_fault {
    MD_REPLY_SOUND,
    MD_REPLY_WRONG_RANGE,
    MD_REPLY_IGNORES_RANGE,
    MD_REPLY_TOO_LARGE,
    MD_REPLY_NO_MEMORY,
} md_reply_fault;

/* Set the first two, and zero the rest. */
typedef struct md_reply {
    md_reply_range wanted;
    uint64_t body_limit; /* of a successful answer that is not for a range */

    int status;
    md_byte_writer headers; /* lines, each with a terminator */
    md_byte_writer body;    /* unless it went to the range; a terminator follows it */
    uint64_t total;         /* the size of the whole resource, or MD_SIZE_UNKNOWN */
    size_t filled;          /* bytes of the range; none, once there is a fault */
    uint64_t seen;          /* bytes of the body, kept or not */
    uint64_t promised;
    md_reply_fault fault;
    bool has_enough;     /* the rest of the body was declined */
    int transport_error; /* a CURLcode, if the transfer did not end as it should; or 0 */
    char transport_text[MD_CURL_ERROR_SIZE];
} md_reply;

/* Both return false to end the transfer. A line includes its line break. */
bool md_reply_take_line(md_reply *reply, const char *line, size_t size);
bool md_reply_take_body(md_reply *reply, const uint8_t *data, size_t size);

static inline bool md_reply_is_success(const md_reply *reply) {
    return reply->status / 100 == 2;
}

/* The value of the first header with that name, or "". */
const char *md_reply_header(const md_reply *reply, const char *name);

/* A date header in seconds since 1970, or -1. For this and the next, libcurl must be loaded. */
int64_t md_reply_date(const md_reply *reply, const char *name);

/* The seconds that the server asks us to wait, or 0. */
uint64_t md_reply_requested_wait(const md_reply *reply);

const char *md_reply_text(const md_reply *reply);

/* Leaves it zeroed. */
void md_reply_free(md_reply *reply);

#endif
