#include "storage/http/call.h"

#include "base/numbers.h"
#include "base/stop.h"
#include "storage/http/address.h"
#include "storage/retry.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_REDIRECTS = 10,
    MOST_REPEATS = 4,
    LONGEST_REQUESTED_WAIT_SECONDS = 3600,
    DEFAULT_BODY_LIMIT = 64 << 20,
};

static bool hides_range(md_call *call) {
    return call->range.size && call->backend->kind->service->binds_ranges && !call->is_direct &&
           md_address_same_origin(&call->texts, call->address, call->own_address);
}

static md_curl_list *headers_for(md_call *call) {
    md_arena *texts = &call->texts;
    const md_reply_range *range = &call->range;
    bool is_same_origin = md_address_same_origin(texts, call->address, call->own_address);
    md_curl_list *list = is_same_origin ? call->origin_headers : NULL;
    md_header_add(texts, &list, "Accept-Encoding: identity");
    if (range->size && !hides_range(call))
        md_header_add(texts, &list,
                      md_text(texts, "Range: bytes=%" PRIu64 "-%" PRIu64, range->offset,
                              range->offset + range->size - 1));
    if (call->header)
        md_header_add(texts, &list, call->header);
    if (call->method) {
        /* With no value, these hold back libcurl's own. */
        md_header_add(texts, &list, "Content-Type:");
        md_header_add(texts, &list, "Expect:");
    }
    return list;
}

static md_status ask(md_call *call, md_error *error) {
    md_request request = {
        .method = call->method,
        .address = call->address,
        .is_literal =
            call->backend->kind->service->has_literal_paths && call->address == call->own_address,
        .headers = headers_for(call),
        .body = call->body,
        .body_size = call->body_size,
    };
    MD_TRY(md_texts_status(&call->texts, error));
    md_reply_free(&call->reply);
    call->reply.wanted = call->range;
    call->reply.body_limit = call->body_limit ? call->body_limit : DEFAULT_BODY_LIMIT;
    return md_exchange(call->backend->client, &request, &call->reply, error);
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
    return md_reply_is_success(reply) && !reply->fault &&
           (!reply->transport_error || reply->filled);
}

static md_status attempt(md_call *call, md_retry_action *action, md_error *error) {
    md_client *client = call->backend->client;
    MD_TRY(md_stop_check(error));
    MD_TRY(md_stop_sleep_until(client->quiet_until, error));
    call->origin_headers = client->headers;
    MD_TRY(call->backend->kind->service->prepare(call, error));
    call->address = call->redirect_url ? call->redirect_url : call->own_address;
    for (int redirects = 0;; redirects++) {
        call->cause = call->advice = NULL;
        MD_TRY(ask(call, error));
        if (md_reply_is_success(&call->reply) && hides_range(call)) {
            call->is_direct = true;
            if (call->reply.fault)
                MD_TRY(ask(call, error));
        }
        if (call->reply.transport_error || md_reply_is_success(&call->reply) || is_answered(call))
            return MD_OK;
        MD_TRY(call->backend->kind->service->diagnose(call, action, error));
        if (*action != MD_RETRY_USUAL || !is_redirect(call))
            return MD_OK;
        MD_TRY(follow(call, redirects, error));
    }
}

/* Names the url, and the host if the trouble is at one that it led to. */
static void report(md_call *call, int code, const char *what, const char *advice, md_error *error) {
    md_arena *texts = &call->texts;
    const char *host = md_address_same_origin(texts, call->address, call->own_address)
                           ? ""
                           : md_text(texts, " (at %s)", md_address_authority(texts, call->address));
    md_error_set(error, MD_ERROR_STORAGE, "%s%s: %s%s%s", call->url, host, what, advice ? "; " : "",
                 md_text_or_empty(advice));
    error->system_code = code;
}

static bool explain_transport(md_call *call, md_error *error) {
    static const char unverified[] =
        "the server's certificate cannot be verified: name its authority's file in "
        "SSL_CERT_FILE, or as \"ca_file\" in storage_options";
    static const struct cause {
        const char *advice;
        int code;
        bool is_final, is_final_at_first_contact;
    } causes[] = {
        [MD_CURLE_COULDNT_RESOLVE_HOST] =
            {"the host is unknown: check its name, and whether this machine needs a proxy",
             .is_final_at_first_contact = true},
        [MD_CURLE_COULDNT_RESOLVE_PROXY] = {"check http_proxy, https_proxy and all_proxy",
                                            .is_final_at_first_contact = true},
        [MD_CURLE_COULDNT_CONNECT] =
            {"check the host and port, and that the server or proxy is running",
             .code = ECONNREFUSED},
        [MD_CURLE_OPERATION_TIMEDOUT] = {"if it is only slow, raise \"timeout\" in storage_options",
                                         .code = ETIMEDOUT},
        [MD_CURLE_SSL_CONNECT_ERROR] = {.advice = "check that the server speaks TLS on that port"},
        [MD_CURLE_PEER_FAILED_VERIFICATION] = {unverified, .is_final = true},
        [MD_CURLE_SSL_CACERT_BADFILE] = {unverified, .is_final = true},
        [MD_CURLE_URL_MALFORMAT] = {"check the address", .is_final = true},
        [MD_CURLE_UNSUPPORTED_PROTOCOL] = {"check the address", .is_final = true},
    };
    size_t number = (size_t)call->reply.transport_error;
    struct cause cause = number < MD_COUNT_OF(causes) ? causes[number] : (struct cause){0};
    report(call, cause.code, md_text_quote(&call->texts, call->reply.transport_text), cause.advice,
           error);
    return !cause.is_final &&
           (!cause.is_final_at_first_contact || call->backend->client->has_succeeded);
}

static bool explain_fault(md_call *call, md_error *error) {
    const md_reply *reply = &call->reply;
    md_arena *texts = &call->texts;
    if (reply->fault == MD_REPLY_TOO_LARGE) {
        report(call, EFBIG,
               md_text(texts, "the answer is over %" PRIu64 " bytes", reply->body_limit), NULL,
               error);
        return false;
    }
    if (reply->fault == MD_REPLY_IGNORES_RANGE)
        report(call, 0, "the server ignores Range requests",
               "use one that honours them, such as nginx, or download the files", error);
    else
        report(call, 0,
               md_text(texts,
                       "the server sent other bytes than the %zu at byte %" PRIu64
                       " that were asked for (Content-Range: %s)",
                       reply->wanted.size, reply->wanted.offset,
                       md_text_quote(texts, md_reply_header(reply, "Content-Range"))),
               "it, or a proxy on the way, mishandles ranges", error);
    /* A content network may do so while it fills its own cache. */
    return call->failures < 2;
}

static const char *status_name(int status) {
    static const char *const names[] = {
        [400] = " Bad Request",
        [401] = " Unauthorized",
        [403] = " Forbidden",
        [404] = " Not Found",
        [407] = " Proxy Authentication Required",
        [410] = " Gone",
        [429] = " Too Many Requests",
        [500] = " Internal Server Error",
        [502] = " Bad Gateway",
        [503] = " Service Unavailable",
        [504] = " Gateway Timeout",
    };
    return (size_t)status < MD_COUNT_OF(names) ? md_text_or_empty(names[status]) : "";
}

static bool explain_status(md_call *call, md_error *error) {
    int status = call->reply.status;
    int code = status == 404 || status == 410   ? ENOENT
               : status == 401 || status == 403 ? EACCES
               : status == 412                  ? EEXIST
                                                : 0;
    const char *what = md_text(&call->texts, "HTTP %d%s", status, status_name(status));
    if (call->cause)
        what = md_text(&call->texts, "%s (%s)", what, md_text_quote(&call->texts, call->cause));
    const char *advice = call->advice;
    if (!advice && code == ENOENT)
        advice = "nothing is there: check the name";
    report(call, code, what, advice, error);
    return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

bool md_call_explain(md_call *call, md_error *error) {
    return call->reply.fault             ? explain_fault(call, error)
           : call->reply.transport_error ? explain_transport(call, error)
                                         : explain_status(call, error);
}

md_status md_call_back_off(md_call *call, md_error *error) {
    md_client *client = call->backend->client;
    int allowed = md_attempts_allowed(call->attempts ? call->attempts : client->attempts,
                                      client->has_succeeded || call->reply.status);
    uint64_t requested = ++call->failures < allowed ? md_reply_requested_wait(&call->reply) : 0;
    if (requested > LONGEST_REQUESTED_WAIT_SECONDS) {
        md_error_append(error, " (the server asks for a wait of %" PRIu64 " s)", requested);
        return error->status;
    }
    int64_t earliest = md_clock_now() + (int64_t)requested * MD_SECOND;
    if (requested && call->reply.status == 429)
        client->quiet_until = earliest;
    return md_back_off(call->failures, allowed, earliest, error);
}

md_status md_call_send(md_call *call, md_error *error) {
    MD_TRY(md_curl_load(call->url, error));
    for (;;) {
        md_retry_action action = MD_RETRY_USUAL;
        MD_TRY(attempt(call, &action, error));
        if (is_answered(call)) {
            call->backend->client->has_succeeded = true;
            return MD_OK;
        }
        if (action == MD_RETRY_REPEAT && call->repeats++ < MOST_REPEATS) {
            md_storage_traffic()->retries++;
            continue;
        }
        if (!md_call_explain(call, error) && action != MD_RETRY_BACK_OFF)
            return MD_ERROR_STORAGE;
        MD_TRY(md_call_back_off(call, error));
    }
}

void md_call_free(md_call *call) {
    md_reply_free(&call->reply);
    md_arena_free(&call->texts);
}
