/* AWS Signature Version 4, in the Authorization header. It does no I/O. */
#ifndef MD_STORAGE_S3_SIGN_H
#define MD_STORAGE_S3_SIGN_H

#include "storage/http/call.h"
#include "storage/s3/account.h"

/* Adds to the call's `origin_headers`, of which the "x-amz-" ones are signed, as the host is. Its
 * `own_address` must be encoded as AWS wants it, with a sorted query whose names all have "=". */
void md_s3_sign(md_call *call, const char *region, const md_keys *keys, time_t now);

#endif
