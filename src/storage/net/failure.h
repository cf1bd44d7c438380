/* What a failed attempt means: its message, and whether and when to try again. */
#ifndef MD_STORAGE_NET_FAILURE_H
#define MD_STORAGE_NET_FAILURE_H

#include "storage/net/call.h"

/* Each fills `error`, and returns whether another attempt may do better. */
bool md_explain_breakdown(md_call *call, md_error *error);
bool md_explain_fault(md_call *call, md_error *error);
bool md_explain_status(md_call *call, md_error *error);

/* The seconds that the server asks us to wait, or 0. */
uint64_t md_requested_wait(const md_reply *reply);

/* A date header in seconds since 1970, or -1. */
int64_t md_reply_date(const md_reply *reply, const char *name);

#endif
