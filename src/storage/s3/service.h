/* Requests to S3, and to what imitates it: s3://BUCKET/KEY. */
#ifndef MD_STORAGE_S3_SERVICE_H
#define MD_STORAGE_S3_SERVICE_H

#include "storage/http/call.h"
#include "storage/s3/xml.h"

/* A call's `query` is as sign.h wants it, with no "?". A GET with one goes to the bucket that the
 * url lies in. */
extern const md_service md_s3_service;

/* The key in a url, as plain text; "" for a bucket. */
const char *md_s3_key(const char *url);

static inline md_cursor md_s3_answer(const md_call *call) {
    return md_cursor_over(md_reply_text(&call->reply), call->reply.body.bytes.count);
}

/* Visits the keys and folders just below `url` whose names begin with `start`. If that is NULL,
 * it visits every key at any depth instead, named from `url`. */
md_status md_s3_list(md_backend *backend, const char *url, const char *start, md_entry_fn *visit,
                     void *context, md_error *error);

#endif
