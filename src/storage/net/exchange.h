/* One request and its answer, through libcurl, on the calling thread. */
#ifndef MD_STORAGE_NET_EXCHANGE_H
#define MD_STORAGE_NET_EXCHANGE_H

#include "storage/net/client.h"
#include "storage/net/curl.h"
#include "storage/net/reply.h"

typedef struct md_request {
    const char *method; /* NULL for GET, which alone has no body */
    const char *address;
    bool is_literal; /* "." and ".." in its path are names */
    md_curl_list *headers;
    const void *body;
    size_t body_size;
} md_request;

/* Why a transfer did not end as it should. */
typedef struct md_breakdown {
    int code; /* a CURLcode, or 0 if nothing went wrong */
    char text[MD_CURL_ERROR_SIZE];
} md_breakdown;

/* Fails only for want of memory or through md_stop. libcurl must be loaded. */
md_status md_exchange(md_client *client, const md_request *request, md_reply *reply,
                      md_breakdown *breakdown, md_error *error);

#endif
