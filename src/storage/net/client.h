/* What all the requests of one md_storage share, whatever the service. */
#ifndef MD_STORAGE_NET_CLIENT_H
#define MD_STORAGE_NET_CLIENT_H

#include "storage/net/connections.h"
#include "storage/net/text.h"

typedef struct md_client {
    /* Fixed at the start. */
    MD_VECTOR(const char *) headers;
    const char *ca_file, *ca_folder;                 /* or NULL */
    const char *http_proxy, *https_proxy, *no_proxy; /* or "" */
    int64_t timeout;
    int attempts; /* 0 for the default */
    md_texts texts;

    md_allowance allowance;
    atomic_bool has_succeeded;   /* so a failure is likelier an outage than a mistake */
    _Atomic int64_t quiet_until; /* a server said that there are too many requests */
} md_client;

/* Fills a zeroed client, which the caller frees after a failure too. The environment is read here
 * alone: on another thread, that would race with the program's changes to it. */
md_status md_client_init(md_client *client, const md_storage_options *options, md_error *error);
void md_client_free(md_client *client);

/* Fails, without showing it, unless the text can stand in a header. NULL can. */
md_status md_check_header_text(const char *text, const char *what, md_error *error);

/* Checks a service's address, and copies it without its final slashes. */
md_status md_client_endpoint(md_client *client, const char *given, const char **endpoint,
                             md_error *error);

#endif
