/* A request to a service, seen through to its end: addressed, authorised, redirected and retried.
 * A call belongs to one thread. */
#ifndef MD_STORAGE_HTTP_CALL_H
#define MD_STORAGE_HTTP_CALL_H

#include "storage/http/client.h"

typedef struct md_call md_call;

typedef enum md_retry_action {
    MD_RETRY_USUAL,  /* whatever the status code suggests */
    MD_RETRY_REPEAT, /* at once: the cause has been dealt with */
    MD_RETRY_BACK_OFF,
} md_retry_action;

/* What tells one kind of server from another. */
typedef struct md_service {
    /* Sets the call's `own_address`, and adds the headers that only that origin may see. */
    md_status (*prepare)(md_call *call, md_error *error);
    /* Looks at an answer that is no success, and may set the call's `cause` and `advice`. */
    md_status (*diagnose)(md_call *call, md_retry_action *action, md_error *error);
    /* For md_remote_stat: false if the url names the top of a bucket or its like. */
    bool (*has_path)(const char *url);
    bool has_literal_paths;
    /* Its redirects may serve only the range that it was asked for, so it is not told one. */
    bool binds_ranges;
} md_service;

struct md_call {
    /* The caller sets the first two, and those of the next that it needs. */
    md_backend *backend; /* whose kind has a service */
    const char *url;     /* for messages too */
    const char *method;
    const char *query;  /* the service says what it means */
    const char *header; /* one more */
    const void *body;
    size_t body_size;
    md_reply_range range;
    uint64_t body_limit;      /* of the answer; 0 is enough for a page of a listing */
    const char *redirect_url; /* from an earlier answer, to ask in place of `own_address` */
    int attempts;             /* 0 for the client's number */
    bool is_direct;           /* such a service has been seen to serve this file itself */

    /* Of the last attempt: */
    const char *own_address, *address; /* where the url lies, and where the answer came from */
    md_curl_list *origin_headers;
    md_reply reply;
    const char *cause, *advice; /* or NULL */

    int failures, repeats;
    uint64_t credentials_used; /* this and the next are the service's notes */
    const char *region_used;
    md_arena texts;
};

/* Succeeds with a whole 2xx answer, with a 304 or a 416, or with the start of a range whose
 * transfer broke down. Otherwise the error's system_code is ENOENT for what is not there, EACCES
 * for a refusal, and EEXIST for an unmet condition. It may be sent again, with changes. */
md_status md_call_send(md_call *call, md_error *error);

/* Puts the failure of the last attempt in `error`, and returns whether it may pass. */
bool md_call_explain(md_call *call, md_error *error);

/* For a failure that is already in `error`: waits before another attempt, or else adds to the
 * message that there are none left, and fails. */
md_status md_call_back_off(md_call *call, md_error *error);

void md_call_free(md_call *call);

/* The type of a local call that is freed however its function returns. */
#define MD_SCOPED_CALL __attribute__((cleanup(md_call_free))) md_call

#endif
