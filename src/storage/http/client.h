/* Single requests through libcurl, and what those of one md_storage share, whatever the service. */
#ifndef MD_STORAGE_HTTP_CLIENT_H
#define MD_STORAGE_HTTP_CLIENT_H

#include "base/text.h"
#include "storage/backend.h"
#include "storage/http/connections.h"
#include "storage/http/reply.h"

#define MD_CLIENT_KEYS "header ca_file timeout attempts max_connections"

typedef struct md_client {
    /* Fixed at the start. */
    md_curl_list *headers;
    const char *ca_file, *ca_folder;                 /* or NULL */
    const char *http_proxy, *https_proxy, *no_proxy; /* or "" */
    uint64_t trust;                                  /* a hash of the authorities that are named */
    int64_t timeout;
    int attempts; /* 0 for the default */
    md_arena texts;

    md_connection_quota quota;
    atomic_bool has_succeeded;   /* so a failure is likelier an outage than a mistake */
    _Atomic int64_t quiet_until; /* a server said that there are too many requests */
} md_client;

/* Fills a zeroed client, whose texts are freed after a failure too. The environment is read here
 * alone: on another thread, that would race with the program's changes to it. */
md_status md_client_init(md_client *client, const md_option *pairs, md_error *error);

/* Puts "Name: value" at the front of a list, which then lives no longer than `texts`. */
void md_header_add(md_arena *texts, md_curl_list **list, const char *header);

/* Fails, without showing it, unless the text can stand in a header. */
md_status md_check_header_text(const char *text, const char *what, md_error *error);

typedef struct md_request {
    const char *method; /* NULL for GET, which like HEAD has no body */
    const char *address;
    bool is_literal; /* "." and ".." in its path are names */
    md_curl_list *headers;
    const void *body;
    size_t body_size;
} md_request;

/* One request and its answer, on the calling thread. Fails only for want of memory or through
 * md_stop. libcurl must be loaded. */
md_status md_exchange(md_client *client, const md_request *request, md_reply *reply,
                      md_error *error);

#endif
