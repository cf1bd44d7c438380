/* Who asks S3, and where: what the threads of one md_storage know and learn. */
#ifndef MD_STORAGE_S3_ACCOUNT_H
#define MD_STORAGE_S3_ACCOUNT_H

#include "base/names.h"
#include "storage/net/client.h"

#include <sys/types.h>

typedef struct md_s3_account {
    /* Fixed at the start. */
    const char *endpoint; /* NULL for AWS */
    const char *region;
    md_addressing addressing;
    md_credentials_fn *refresh;
    void *refresh_context;

    /* Under md_lock. */
    md_credentials credentials;
    uint64_t generation;  /* counts their changes */
    int64_t next_refresh; /* an early one is not tried before this */
    pid_t refresher;      /* the process in which a thread is refreshing them, or 0 */
    md_names buckets;     /* those found in another region */
    MD_VECTOR(const char *) regions;
    md_texts texts;
} md_s3_account;

/* Fills a zeroed account, which the caller frees after a failure too. */
md_status md_s3_account_init(md_s3_account *account, md_client *client,
                             const md_storage_options *options, md_error *error);
void md_s3_account_free(md_s3_account *account);

/* Credentials in `texts`. */
typedef struct md_s3_keys {
    const char *key, *secret, *token;
    uint64_t generation;
} md_s3_keys;

/* The ones to use now, refreshed first if they are about to expire. */
md_status md_s3_keys_get(md_s3_account *account, md_texts *texts, md_s3_keys *keys,
                         md_error *error);

/* After a server refused that generation: asks for others, and tells whether there are any. */
md_status md_s3_keys_replace(md_s3_account *account, uint64_t generation, bool *are_new,
                             md_error *error);

/* It lives as long as the account. */
const char *md_s3_region_of(md_s3_account *account, const char *bucket);

/* False if it is no region's name, or cannot be noted. */
bool md_s3_region_learn(md_s3_account *account, const char *bucket, const char *region);

#endif
