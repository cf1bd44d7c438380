#include "storage/s3/service.h"

#include "base/md5.h"
#include "base/numbers.h"
#include "storage/http/address.h"
#include "storage/s3/sign.h"

#define LOWER_CASE_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"
#define EXPIRY_CODES "ExpiredToken InvalidToken InvalidTokenId TokenRefreshRequired"

static const char *bucket_start(const char *url) {
    return url + strlen("s3://");
}

const char *md_s3_key(const char *url) {
    const char *slash = strchr(bucket_start(url), '/');
    return slash ? slash + 1 : "";
}

static const char *bucket_of(md_call *call) {
    const char *start = bucket_start(call->url);
    return md_text(&call->texts, "%.*s", (int)strcspn(start, "/"), start);
}

/* Of its partition. */
static const char *domain_of(const char *region) {
    static const char *const domains[][2] = {
        {"cn-", "amazonaws.com.cn"},    {"eusc-", "amazonaws.eu"},
        {"us-iso-", "c2s.ic.gov"},      {"us-isob-", "sc2s.sgov.gov"},
        {"eu-isoe-", "cloud.adc-e.uk"}, {"us-isof-", "csp.hci.ic.gov"},
    };
    for (size_t i = 0; i < MD_COUNT_OF(domains); i++)
        if (md_text_starts(region, domains[i][0]))
            return domains[i][1];
    return "amazonaws.com";
}

static const char *address_of(md_call *call, const char *bucket, const char *region) {
    md_arena *texts = &call->texts;
    const md_s3_account *account = (md_s3_account *)call->backend;
    const char *endpoint = account->base.endpoint;
    if (!endpoint)
        endpoint = md_text(texts, "https://s3.%s.%s", region, domain_of(region));
    /* AWS's certificate covers one more label in the host name, so none with a dot. */
    bool is_in_host = md_text_is_one_of(account->addressing, "path virtual")
                          ? strcmp(account->addressing, "virtual") == 0
                          : !account->base.endpoint && !bucket[strspn(bucket, LOWER_CASE_LABEL)];
    const char *host = md_address_host(endpoint);
    const char *base =
        is_in_host ? md_text(texts, "%.*s%s.%s", (int)(host - endpoint), endpoint, bucket, host)
                   : md_text(texts, "%s/%s", endpoint, bucket);
    const char *key = call->query && !call->method ? "" : md_s3_key(call->url);
    return md_text(texts, "%s%s%s%s%s", base, is_in_host || key[0] ? "/" : "",
                   md_text_escape(texts, key, "/"), call->query ? "?" : "",
                   call->query ? call->query : "");
}

static md_status s3_prepare(md_call *call, md_error *error) {
    md_s3_account *account = (md_s3_account *)call->backend;
    const char *bucket = bucket_of(call);
    MD_TRY(md_texts_status(&call->texts, error));
    if (!bucket[0] || bucket[strspn(bucket, LOWER_CASE_LABEL "._ABCDEFGHIJKLMNOPQRSTUVWXYZ")])
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "an S3 source is s3://BUCKET/KEY, with only letters, digits and \".-_\" in "
                       "the bucket's name; give credentials and an endpoint in storage_options");
    const char *region = md_s3_region_of(account, bucket);
    call->own_address = address_of(call, bucket, region);
    md_keys keys;
    MD_TRY(md_keys_get(&account->credentials, &call->texts, &keys, error));
    call->credentials_used = keys.generation;
    call->region_used = region;
    if (call->method && strcmp(call->method, "PUT") == 0) { /* Object Lock wants a checksum */
        uint8_t digest[MD_MD5_BYTES];
        md_md5(call->body, call->body_size, digest);
        md_header_add(&call->texts, &call->origin_headers,
                      md_text(&call->texts, "Content-MD5: %s",
                              md_text_base64(&call->texts, digest, sizeof digest)));
    }
    if (keys.key[0])
        md_s3_sign(call, region, &keys, time(NULL));
    return MD_OK;
}

static const char *advice_for(const md_call *call, const char *code, bool is_anonymous) {
    static const struct {
        const char *codes, *advice;
    } known[] = {
        {"NoSuchBucket", "check the bucket's name and the endpoint"},
        {"InvalidAccessKeyId", "check the access key and the endpoint; a public bucket needs only "
                               "\"anon\" in storage_options"},
        {"SignatureDoesNotMatch", "check the secret key"},
        {EXPIRY_CODES, "renew the credentials"},
        {"RequestTimeTooSkewed", "set this machine's clock"},
        {"PermanentRedirect AuthorizationHeaderMalformed IllegalLocationConstraintException",
         "check the region and the endpoint"},
    };
    for (size_t i = 0; i < MD_COUNT_OF(known); i++) {
        if (md_text_is_one_of(code, known[i].codes))
            return known[i].advice;
    }
    if (call->reply.status != 401 && call->reply.status != 403)
        return NULL;
    return is_anonymous ? "no credentials were used: set AWS_ACCESS_KEY_ID and "
                          "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; roles and SSO need botocore"
                        : "check the name, and that these credentials are allowed to do this";
}

static bool learn_region(md_call *call, const md_reply *reply, const char *otherwise) {
    const char *region = md_reply_header(reply, "x-amz-bucket-region");
    region = region[0] ? region : otherwise;
    return strcmp(region, call->region_used) != 0 &&
           md_s3_region_learn((md_s3_account *)call->backend, bucket_of(call), region);
}

/* A region that must be opted into names itself only in answer to HeadBucket. */
static bool follow_to_region(md_call *call, const char *code) {
    if (call->reply.status >= 404)
        return false;
    if (learn_region(call, &call->reply, md_xml_text(&call->texts, md_s3_answer(call), "Region")))
        return true;
    if (!md_text_is_one_of(code, "IllegalLocationConstraintException PermanentRedirect"))
        return false;
    MD_SCOPED_CALL head = {call->backend, md_text(&call->texts, "s3://%s", bucket_of(call)), "HEAD",
                           .attempts = 1};
    md_error ignored;
    if (head.url[0])
        md_call_send(&head, &ignored);
    return learn_region(call, &head.reply, "");
}

static md_status s3_diagnose(md_call *call, md_retry_action *action, md_error *error) {
    md_arena *texts = &call->texts;
    md_s3_account *account = (md_s3_account *)call->backend;
    const char *code = md_xml_text(texts, md_s3_answer(call), "Code");
    const char *message = md_xml_text(texts, md_s3_answer(call), "Message");
    md_keys keys;
    MD_TRY(md_keys_get(&account->credentials, texts, &keys, error));
    bool is_safe = keys.generation == call->credentials_used && !md_keys_appear_in(&keys, message);
    if (code[0])
        call->cause = message[0] && is_safe ? md_text(texts, "%s: %s", code, message) : code;
    call->advice = advice_for(call, code, !keys.key[0]);

    bool has_expired = md_text_is_one_of(code, EXPIRY_CODES);
    bool are_new = false;
    if (follow_to_region(call, code)) {
        *action = MD_RETRY_REPEAT;
        return MD_OK;
    }
    if (has_expired || (call->reply.status == 403 && call->repeats < 2)) {
        md_status status =
            md_keys_replace(&account->credentials, call->credentials_used, &are_new, error);
        if (status == MD_ERROR_CANCELLED)
            return status;
        if (status != MD_OK)
            call->advice = md_text(texts, "%s", error->message);
    }
    /* Whatever renews them in mid-run may be a little late. */
    bool may_be_renewed =
        has_expired && account->credentials.renew && call->backend->client->has_succeeded;
    if (are_new)
        *action = MD_RETRY_REPEAT;
    else if (may_be_renewed ||
             md_text_is_one_of(
                 code, "RequestTimeout ConditionalRequestConflict OperationAborted BadDigest"))
        *action = MD_RETRY_BACK_OFF;
    return MD_OK;
}

static bool s3_has_path(const char *url) {
    return md_s3_key(url)[0];
}

const md_service md_s3_service = {s3_prepare, s3_diagnose, s3_has_path, .has_literal_paths = true};
