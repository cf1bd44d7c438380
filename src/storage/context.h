/* The inside of an md_storage, for the backends. */
#ifndef MD_STORAGE_CONTEXT_H
#define MD_STORAGE_CONTEXT_H

#include "storage/cache/cache.h"
#include "storage/net/client.h"
#include "storage/s3/account.h"
#include "storage/secrets.h"

struct md_storage {
    bool treat_as_remote;
    atomic_bool is_open; /* see md_storage_finish_opening */
    atomic_int cache_pauses;
    md_cache *cache; /* or NULL */
    md_client client;
    md_secrets secrets;
    md_s3_account s3;
    const char *hub_endpoint, *hub_token; /* the second may be NULL */
};

/* A hash that tells `url` from any other, and from the same one at another endpoint. */
uint64_t md_storage_identify(md_storage *storage, const char *url);

#endif
