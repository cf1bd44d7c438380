/* Who asks S3, and where: what the threads of one md_storage know and learn. */
#ifndef MD_STORAGE_S3_ACCOUNT_H
#define MD_STORAGE_S3_ACCOUNT_H

#include "storage/backend.h"

#include <sys/types.h>

/* An empty key stands for anonymous access. */
typedef struct md_s3_keys {
    const char *key, *secret, *token;
    uint64_t generation; /* counts their changes */
} md_s3_keys;

/* It is the backend's own struct. */
typedef struct md_s3_account {
    md_backend base; /* with no endpoint for AWS */

    /* Fixed at the start. */
    const char *region, *addressing;
    md_renew_fn *renew;
    void *renew_context;

    /* Under md_lock, as are the backend's texts. */
    md_s3_keys keys;
    md_arena key_texts;
    double expires;       /* seconds since 1970, or 0 */
    int64_t next_renewal; /* an early one is not tried before this */
    pid_t renewer;        /* the process in which a thread is renewing them, or 0 */
    const struct md_s3_moved_bucket *moved; /* those found in another region, the latest first */
} md_s3_account;

md_status md_s3_configure(md_backend *backend, const md_storage_options *options, md_error *error);
void md_s3_destroy(md_backend *backend);

/* Copies the ones to use now, renewed first if they are about to expire. */
md_status md_s3_keys_get(md_s3_account *account, md_arena *texts, md_s3_keys *keys,
                         md_error *error);

/* After a server refused that generation: asks for others, and tells whether there are any. */
md_status md_s3_keys_replace(md_s3_account *account, uint64_t generation, bool *are_new,
                             md_error *error);

/* It lives as long as the account. */
const char *md_s3_region_of(md_s3_account *account, const char *bucket);

/* False if it is no region's name, or cannot be noted. */
bool md_s3_region_learn(md_s3_account *account, const char *bucket, const char *region);

#endif
