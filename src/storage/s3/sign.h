/* AWS Signature Version 4, in the Authorization header. It does no I/O. */
#ifndef MD_STORAGE_S3_SIGN_H
#define MD_STORAGE_S3_SIGN_H

#include "base/text.h"
#include "storage/http/curl.h"
#include "storage/s3/account.h"

typedef struct md_s3_signing {
    const char *method;
    const char *address; /* encoded as AWS wants it, with a sorted query whose names all have "=" */
    const char *region;
    const char *time;            /* "20130524T000000Z" */
    const char *body_hash;       /* in hexadecimal */
    const md_curl_list *headers; /* the "x-amz-" ones are signed, and the host */
    const md_s3_keys *keys;
} md_s3_signing;

/* "Authorization: ..." */
const char *md_s3_sign(md_arena *texts, const md_s3_signing *request);

const char *md_s3_hash(md_arena *texts, const void *data, size_t size);

#endif
