/* A service's credentials, which the threads of one md_storage use and renew. */
#ifndef MD_STORAGE_HTTP_CREDENTIALS_H
#define MD_STORAGE_HTTP_CREDENTIALS_H

#include "storage/backend.h"

#include <sys/types.h>

/* Those that it lacks are "". */
typedef struct md_keys {
    const char *key, *secret, *token;
    uint64_t generation; /* counts their changes */
} md_keys;

typedef struct md_credentials {
    /* Fixed at the start. */
    const char *service; /* its options are "SERVICE.key", ".secret", ".token" and ".expires" */
    md_renew_fn *renew;
    void *renew_context;

    /* Under md_lock. */
    md_keys keys;
    md_arena texts;
    double expires;       /* seconds since 1970, or 0 */
    int64_t next_renewal; /* an early one is not tried before this */
    pid_t renewer;        /* the process in which a thread is renewing them, or 0 */
} md_credentials;

/* Free them after a failure too. */
md_status md_credentials_init(md_credentials *credentials, const char *service,
                              const md_storage_options *options, md_error *error);
void md_credentials_free(md_credentials *credentials);

/* Copies the ones to use now, renewed first if they are about to expire. */
md_status md_keys_get(md_credentials *credentials, md_arena *texts, md_keys *keys, md_error *error);

/* After a server refused that generation: asks for others, and tells whether there are any. */
md_status md_keys_replace(md_credentials *credentials, uint64_t generation, bool *are_new,
                          md_error *error);

bool md_keys_appear_in(const md_keys *keys, const char *text);

#endif
