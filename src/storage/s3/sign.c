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

const char *md_s3_hash(md_arena *texts, const void *data, size_t size) {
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

static void list_headers(md_arena *texts, const md_s3_signing *request, const char **lines,
                         const char **names) {
    *lines = md_text(texts, "host:%s\n", md_address_authority(texts, request->address));
    *names = "host";
    size_t count = 0;
    for (const md_curl_list *item = request->headers; item; item = item->next)
        count++;
    header *sorted = md_arena_zeroed(texts, count + 1, sizeof *sorted);
    if (texts->ran_short)
        return;
    count = 0;
    for (const md_curl_list *item = request->headers; item; item = item->next) {
        if (strncasecmp(item->data, "x-amz-", strlen("x-amz-")) == 0)
            sorted[count++] = canonical_header(texts, item->data);
    }
    qsort(sorted, count, sizeof *sorted, compare_headers);
    for (size_t i = 0; i < count; i++) {
        *lines = md_text(texts, "%s%s:%s\n", *lines, sorted[i].name, sorted[i].value);
        *names = md_text(texts, "%s;%s", *names, sorted[i].name);
    }
}

const char *md_s3_sign(md_arena *texts, const md_s3_signing *request) {
    const char *lines, *names, *path = md_address_path(request->address);
    list_headers(texts, request, &lines, &names);
    size_t path_size = strcspn(path, "?");
    const char *canonical =
        md_text(texts, "%s\n%.*s\n%s\n%s\n%s\n%s", request->method, (int)path_size, path,
                path + path_size + (path[path_size] == '?'), lines, names, request->body_hash);

    const char *date = md_text(texts, "%.*s", DATE_SIZE, request->time);
    const char *scope = md_text(texts, "%s/%s/s3/aws4_request", date, request->region);
    const char *signed_text = md_text(texts, "AWS4-HMAC-SHA256\n%s\n%s\n%s", request->time, scope,
                                      md_s3_hash(texts, canonical, strlen(canonical)));
    const char *secret = md_text(texts, "AWS4%s", request->keys->secret);
    md_digest digest = md_hmac_sha256(secret, strlen(secret), date, strlen(date));
    const char *steps[] = {request->region, "s3", "aws4_request", signed_text};
    for (size_t i = 0; i < MD_COUNT_OF(steps); i++)
        digest = md_hmac_sha256(digest.bytes, sizeof digest.bytes, steps[i], strlen(steps[i]));
    return md_text(
        texts, "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        request->keys->key, scope, names, md_text_hex(texts, digest.bytes, sizeof digest.bytes));
}
