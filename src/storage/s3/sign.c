#include "storage/s3/sign.h"

#include "base/numbers.h"
#include "base/sha256.h"
#include "storage/http/address.h"

#include <stdlib.h>
#include <string.h>

enum {
    DATE_SIZE = 8
};

typedef struct header {
    const char *name, *value;
} header;

static const char *hash_of(md_arena *texts, const void *data, size_t size) {
    md_digest digest = md_sha256(data, size);
    return md_text_hex(texts, digest.bytes, sizeof digest.bytes);
}

/* The name in lower case, and the value with no spaces at its ends and no two together. */
static header canonical_header(md_arena *texts, const char *line) {
    char *name = md_text_alloc(texts, strlen(line)), *end = name;
    if (!name)
        return (header){"", ""};
    for (; *line != ':'; line++)
        *end++ = (char)(*line >= 'A' && *line <= 'Z' ? *line | ' ' : *line);
    const char *value = ++end;
    for (line += 1 + strspn(line + 1, " \t"); *line;) {
        size_t spaces = strspn(line, " \t");
        line += spaces;
        if (!spaces)
            *end++ = *line++;
        else if (*line)
            *end++ = ' ';
    }
    return (header){name, value};
}

static int compare_headers(const void *left, const void *right) {
    return strcmp(((const header *)left)->name, ((const header *)right)->name);
}

/* The canonical request, and in `names`, the headers that it covers. */
static const char *canonical_request(md_call *call, const char *body_hash, const char **names) {
    md_arena *texts = &call->texts;
    MD_SCOPED MD_VECTOR(header) sorted = {0};
    md_error ignored;
    for (const md_curl_list *item = call->origin_headers; item; item = item->next) {
        if (strncasecmp(item->data, "x-amz-", strlen("x-amz-")) == 0 &&
            md_vector_push(&sorted, canonical_header(texts, item->data), &ignored) != MD_OK)
            texts->ran_short = true;
    }
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof(header), compare_headers);
    const char *lines = md_text(texts, "host:%s\n", md_address_authority(texts, call->own_address));
    *names = "host";
    for (size_t i = 0; i < sorted.count; i++) {
        lines = md_text(texts, "%s%s:%s\n", lines, sorted.items[i].name, sorted.items[i].value);
        *names = md_text(texts, "%s;%s", *names, sorted.items[i].name);
    }
    const char *path = md_address_path(call->own_address), *query = strchrnul(path, '?');
    return md_text(texts, "%s\n%.*s\n%s\n%s\n%s\n%s", call->method ? call->method : "GET",
                   (int)(query - path), path, query + (*query == '?'), lines, *names, body_hash);
}

void md_s3_sign(md_call *call, const char *region, const md_keys *keys, time_t now) {
    md_arena *texts = &call->texts;
    char moment[32];
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    const char *names, *body_hash = hash_of(texts, call->body, call->body_size);
    md_curl_list **headers = &call->origin_headers;
    md_header_add(texts, headers, md_text(texts, "x-amz-date: %s", moment));
    md_header_add(texts, headers, md_text(texts, "x-amz-content-sha256: %s", body_hash));
    if (keys->token[0])
        md_header_add(texts, headers, md_text(texts, "x-amz-security-token: %s", keys->token));
    const char *canonical = canonical_request(call, body_hash, &names);

    const char *scope = md_text(texts, "%.*s/%s/s3/aws4_request", DATE_SIZE, moment, region);
    const char *signed_text = md_text(texts, "AWS4-HMAC-SHA256\n%s\n%s\n%s", moment, scope,
                                      hash_of(texts, canonical, strlen(canonical)));
    const char *secret = md_text(texts, "AWS4%s", keys->secret);
    md_digest digest = md_hmac_sha256(secret, strlen(secret), moment, DATE_SIZE);
    const char *steps[] = {region, "s3", "aws4_request", signed_text};
    for (size_t i = 0; i < MD_COUNT_OF(steps); i++)
        digest = md_hmac_sha256(digest.bytes, sizeof digest.bytes, steps[i], strlen(steps[i]));
    const char *authorization = md_text(
        texts, "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        keys->key, scope, names, md_text_hex(texts, digest.bytes, sizeof digest.bytes));
    md_header_add(texts, headers, authorization);
}
