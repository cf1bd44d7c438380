/* Who asks S3, and where: what the threads of one md_storage know and learn. */
#ifndef MD_STORAGE_S3_ACCOUNT_H
#define MD_STORAGE_S3_ACCOUNT_H

#include "storage/http/credentials.h"

/* It is the backend's own struct. */
typedef struct md_s3_account {
    md_backend base; /* with no endpoint for AWS */

    const char *region, *addressing;
    md_credentials credentials; /* with no key, access is anonymous */
    /* Those found in another region, the latest first; under md_lock, like the backend's texts. */
    const struct md_s3_moved_bucket *moved;
} md_s3_account;

md_status md_s3_configure(md_backend *backend, const md_storage_options *options, md_error *error);
void md_s3_destroy(md_backend *backend);

/* It lives as long as the account. */
const char *md_s3_region_of(md_s3_account *account, const char *bucket);

/* False if it is no region's name, or cannot be noted. */
bool md_s3_region_learn(md_s3_account *account, const char *bucket, const char *region);

#endif
