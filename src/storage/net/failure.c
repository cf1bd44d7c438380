#include "storage/net/failure.h"

#include "base/numbers.h"
#include "storage/context.h"
#include "storage/net/address.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* The url, and the host if the trouble is at one that it led to. */
static const char *place(md_call *call) {
    md_texts *texts = &call->texts;
    if (md_address_same_origin(texts, call->address, call->home))
        return call->url;
    return md_text(texts, "%s (at %s)", call->url, md_address_authority(texts, call->address));
}

static void report(md_call *call, int code, const char *what, const char *advice, md_error *error) {
    md_error_set(error, MD_ERROR_STORAGE, "%s: %s%s%s", place(call), what, advice ? "; " : "",
                 advice ? advice : "");
    error->system_code = code;
}

bool md_explain_breakdown(md_call *call, md_error *error) {
    bool has_worked = call->storage->client.has_succeeded, may_pass = true;
    const char *advice = NULL;
    int code = 0;
    switch (call->breakdown.code) {
    case MD_CURLE_COULDNT_RESOLVE_HOST:
        advice = "the host is unknown: check its name, and whether this machine needs a proxy";
        may_pass = has_worked;
        break;
    case MD_CURLE_COULDNT_RESOLVE_PROXY:
        advice = "check http_proxy, https_proxy and all_proxy";
        may_pass = has_worked;
        break;
    case MD_CURLE_COULDNT_CONNECT:
        advice = "check the host and port, and that the server or proxy is running";
        code = ECONNREFUSED;
        break;
    case MD_CURLE_OPERATION_TIMEDOUT:
        advice = "if it is only slow, raise \"timeout\" in storage_options";
        code = ETIMEDOUT;
        break;
    case MD_CURLE_SSL_CONNECT_ERROR:
        advice = "check that the server speaks TLS on that port";
        break;
    case MD_CURLE_PEER_FAILED_VERIFICATION:
    case MD_CURLE_SSL_CACERT_BADFILE:
        advice = "the server's certificate cannot be verified: name its authority's file in "
                 "SSL_CERT_FILE, or as \"ca_file\" in storage_options";
        may_pass = false;
        break;
    case MD_CURLE_URL_MALFORMAT:
    case MD_CURLE_UNSUPPORTED_PROTOCOL:
        advice = "check the address";
        may_pass = false;
        break;
    default:
        break;
    }
    report(call, code, md_text_quote(&call->texts, call->breakdown.text), advice, error);
    return may_pass;
}

bool md_explain_fault(md_call *call, md_error *error) {
    const md_reply *reply = &call->reply;
    md_texts *texts = &call->texts;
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
    static const struct {
        int status;
        const char *name;
    } names[] = {
        {400, " Bad Request"},
        {401, " Unauthorized"},
        {403, " Forbidden"},
        {404, " Not Found"},
        {407, " Proxy Authentication Required"},
        {410, " Gone"},
        {429, " Too Many Requests"},
        {500, " Internal Server Error"},
        {502, " Bad Gateway"},
        {503, " Service Unavailable"},
        {504, " Gateway Timeout"},
    };
    for (size_t i = 0; i < MD_COUNT_OF(names); i++) {
        if (names[i].status == status)
            return names[i].name;
    }
    return "";
}

bool md_explain_status(md_call *call, md_error *error) {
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

int64_t md_reply_date(const md_reply *reply, const char *name) {
    return md_libcurl.getdate(md_reply_header(reply, name), NULL);
}

/* Of `"api";r=0;t=55`, or `limit=100, remaining=0, reset=55` in earlier drafts of that header. */
static uint64_t rate_limit_wait(const char *text) {
    uint64_t longest = 0, number, remaining = 0;
    while (*text) {
        text += strspn(text, ";, ");
        const char *name = text;
        text += strcspn(text, "=;,");
        if (*text != '=')
            continue;
        text++;
        if (!md_text_number(&text, &number))
            continue;
        if (strncmp(name, "r=", 2) == 0)
            remaining = number;
        else if ((strncmp(name, "t=", 2) == 0 || strncmp(name, "reset=", 6) == 0) && !remaining)
            longest = MD_MAX(longest, number);
    }
    return longest;
}

uint64_t md_requested_wait(const md_reply *reply) {
    const char *text = md_reply_header(reply, "Retry-After");
    uint64_t seconds;
    if (md_text_number(&text, &seconds) && (!*text || *text == '.'))
        return seconds + (*text == '.');
    int64_t then = md_reply_date(reply, "Retry-After"), now = md_reply_date(reply, "Date");
    now = now < 0 ? time(NULL) : now;
    if (then >= 0)
        return then > now ? (uint64_t)(then - now) : 0;
    if (reply->status != 429)
        return 0;
    text = md_reply_header(reply, "RateLimit-Reset");
    return md_text_number(&text, &seconds) ? seconds
                                           : rate_limit_wait(md_reply_header(reply, "RateLimit"));
}
