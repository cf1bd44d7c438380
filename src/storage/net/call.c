#include "storage/net/call.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/stop.h"
#include "storage/context.h"
#include "storage/net/address.h"
#include "storage/net/failure.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_ATTEMPTS = 11, /* whose waits add up to between 21 and 43 s */
    ATTEMPTS_AT_FIRST_CONTACT = 4,
    MOST_REDIRECTS = 10,
    MOST_REPEATS = 4,
    LONGEST_REQUESTED_WAIT_SECONDS = 3600,
    DEFAULT_BODY_LIMIT = 64 << 20,
};
#define FIRST_WAIT (100 * MD_MILLISECOND)
#define LONGEST_WAIT (10 * MD_SECOND)

void md_call_add_header(md_call *call, md_curl_list **list, const char *header) {
    md_curl_list *item = md_arena_alloc(&call->texts.arena, sizeof *item);
    call->texts.failed |= !item;
    if (item) {
        *item = (md_curl_list){header, *list};
        *list = item;
    }
}

static md_curl_list *headers_for(md_call *call) {
    const md_range *range = &call->range;
    bool is_home = md_address_same_origin(&call->texts, call->address, call->home);
    md_curl_list *list = is_home ? call->home_headers : NULL;
    md_call_add_header(call, &list, "Accept-Encoding: identity");
    if (range->size)
        md_call_add_header(call, &list,
                           md_text(&call->texts, "Range: bytes=%" PRIu64 "-%" PRIu64, range->offset,
                                   range->offset + range->size - 1));
    if (call->header)
        md_call_add_header(call, &list, call->header);
    if (call->method) {
        /* With no value, these hold back libcurl's own. */
        md_call_add_header(call, &list, "Content-Type:");
        md_call_add_header(call, &list, "Expect:");
    }
    return list;
}

static md_status ask(md_call *call, md_error *error) {
    md_request request = {
        .method = call->method,
        .address = call->address,
        .is_literal = call->service->has_literal_paths && call->address == call->home,
        .headers = headers_for(call),
        .body = call->body,
        .body_size = call->body_size,
    };
    MD_TRY(md_texts_status(&call->texts, error));
    md_reply_free(&call->reply);
    call->reply.wanted = call->range;
    call->reply.body_limit = call->body_limit ? call->body_limit : DEFAULT_BODY_LIMIT;
    return md_exchange(&call->storage->client, &request, &call->reply, &call->breakdown, error);
}

static bool is_redirect(const md_call *call) {
    int status = call->reply.status;
    return !call->method && ((status >= 301 && status <= 303) || status == 307 || status == 308) &&
           md_reply_header(&call->reply, "Location")[0];
}

static md_status follow(md_call *call, int redirects, md_error *error) {
    const char *next =
        md_address_resolve(&call->texts, call->address, md_reply_header(&call->reply, "Location"));
    MD_TRY(md_texts_status(&call->texts, error));
    const char *objection = NULL;
    if (redirects == MOST_REDIRECTS)
        objection = "in a loop";
    else if (!md_address_is_web(next))
        objection = "to something that is no web address";
    else if (md_address_is_secure(call->address) && !md_address_is_secure(next))
        objection = "from https to http, which is not safe";
    if (objection)
        return md_fail(error, MD_ERROR_STORAGE, "%s: the server redirects %s", call->url,
                       objection);
    call->address = next;
    return MD_OK;
}

static bool is_answered(const md_call *call) {
    const md_reply *reply = &call->reply;
    if (reply->status == 304)
        return call->header && !call->method;
    if (reply->status == 416)
        return call->range.size > 0;
    return md_reply_is_success(reply) && !reply->fault && (!call->breakdown.code || reply->filled);
}

static md_status attempt(md_call *call, md_remedy *remedy, md_error *error) {
    md_client *client = &call->storage->client;
    MD_TRY(md_stop_check(error));
    MD_TRY(md_stop_sleep_until(client->quiet_until, error));
    call->home_headers = NULL;
    for (size_t i = 0; i < client->headers.count; i++)
        md_call_add_header(call, &call->home_headers, client->headers.items[i]);
    MD_TRY(call->service->prepare(call, error));
    call->address = call->shortcut ? call->shortcut : call->home;
    for (int redirects = 0;; redirects++) {
        call->cause = call->advice = NULL;
        MD_TRY(ask(call, error));
        if (call->breakdown.code || md_reply_is_success(&call->reply) || is_answered(call))
            return MD_OK;
        MD_TRY(call->service->diagnose(call, remedy, error));
        if (*remedy != MD_REMEDY_USUAL || !is_redirect(call))
            return MD_OK;
        MD_TRY(follow(call, redirects, error));
    }
}

static int allowed_attempts(const md_call *call) {
    const md_client *client = &call->storage->client;
    if (call->attempts)
        return call->attempts;
    if (client->attempts)
        return client->attempts;
    return client->has_succeeded || call->reply.status ? DEFAULT_ATTEMPTS
                                                       : ATTEMPTS_AT_FIRST_CONTACT;
}

static md_status give_up(md_error *error, const char *format, uint64_t number) {
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, format, number);
    return error->status;
}

md_status md_call_back_off(md_call *call, md_error *error) {
    if (++call->failures >= allowed_attempts(call))
        return call->failures == 1
                   ? error->status
                   : give_up(error, " (gave up after %" PRIu64 " attempts)", call->failures);
    uint64_t requested = md_requested_wait(&call->reply);
    if (requested > LONGEST_REQUESTED_WAIT_SECONDS)
        return give_up(error, " (the server asks for a wait of %" PRIu64 " s)", requested);
    int64_t now = md_clock_now(), earliest = now + (int64_t)requested * MD_SECOND;
    if (requested && call->reply.status == 429)
        call->storage->client.quiet_until = earliest;
    int64_t wait = MD_MIN(FIRST_WAIT << MD_MIN(call->failures - 1, 16), LONGEST_WAIT);
    md_random random = {.key = md_key_derive((uint64_t)now, (uintptr_t)call)};
    int64_t jitter = (int64_t)md_random_below(&random, (uint64_t)wait / 2);
    md_storage_traffic()->retries++;
    return md_stop_sleep_until(MD_MAX(earliest, now + wait / 2) + jitter, error);
}

md_status md_call_send(md_call *call, md_error *error) {
    MD_TRY(md_curl_load(call->url, error));
    for (;;) {
        md_remedy remedy = MD_REMEDY_USUAL;
        MD_TRY(attempt(call, &remedy, error));
        if (is_answered(call)) {
            call->storage->client.has_succeeded = true;
            return MD_OK;
        }
        if (remedy == MD_REMEDY_REPEAT && call->repeats++ < MOST_REPEATS) {
            md_storage_traffic()->retries++;
            continue;
        }
        bool may_pass = call->reply.fault      ? md_explain_fault(call, error)
                        : call->breakdown.code ? md_explain_breakdown(call, error)
                                               : md_explain_status(call, error);
        if (!may_pass && remedy != MD_REMEDY_BACK_OFF)
            return MD_ERROR_STORAGE;
        MD_TRY(md_call_back_off(call, error));
    }
}

void md_call_free(md_call *call) {
    md_reply_free(&call->reply);
    md_texts_free(&call->texts);
}
