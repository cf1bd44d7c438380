/* Hashes, signatures and addresses, against published values. */
#include "../check.h"
#include "base/md5.h"
#include "base/numbers.h"
#include "base/sha256.h"
#include "storage/http/address.h"
#include "storage/http/call.h"
#include "storage/s3/sign.h"
#include "storage/storage.h"

static md_arena texts;

#define CHECK_TEXT(found, expected)                                                                \
    check_that(strcmp(found, expected) == 0, __FILE__, __LINE__, expected, found)

/* The sum is that of the same loop in Python's hashlib and hmac. */
static void every_length_hashes_as_elsewhere(void) {
    enum {
        LENGTHS = 200
    };
    uint8_t data[LENGTHS];
    md_digest digests[2 * LENGTHS];
    for (size_t i = 0; i < LENGTHS; i++)
        data[i] = (uint8_t)i;
    for (size_t i = 0; i < LENGTHS; i++) {
        digests[2 * i] = md_sha256(data, i);
        digests[2 * i + 1] = md_hmac_sha256(data, i, data, LENGTHS - i);
    }
    md_digest sum = md_sha256(digests, sizeof digests);
    CHECK_TEXT(md_text_hex(&texts, sum.bytes, sizeof sum.bytes),
               "0f664ad9e019ba673e47da8e0aaf39b05639c5a162e219738ba54abacfc64e45");
}

/* The signature is botocore's. */
static void a_request_is_signed_as_elsewhere(void) {
    md_curl_list headers[] = {{"X-Amz-Meta-B:  two   words ", &headers[1]},
                              {"Range: bytes=0-9", NULL}};
    MD_SCOPED_CALL call = {.own_address =
                               "https://bucket.s3.amazonaws.com:443/a%20b?list-type=2&prefix=c%2F",
                           .origin_headers = headers};
    md_keys keys = {.key = "key", .secret = "secret", .token = ""};
    md_s3_sign(&call, "eu-west-1", &keys, 1369353600); /* 20130524T000000Z */
    CHECK_TEXT(call.origin_headers->data,
               "Authorization: AWS4-HMAC-SHA256 Credential=key/20130524/eu-west-1/s3/aws4_request, "
               "SignedHeaders=host;x-amz-content-sha256;x-amz-date;x-amz-meta-b, "
               "Signature=747f8ec4c1588b665a6b7a9f17600da5f1b1f833cbba4b22e44929a96490c273");
}

/* As in RFC 3986, 5.4, but that libcurl removes the dots. */
static void references_resolve(void) {
    static const char *const cases[][2] = {
        {"g", "http://a/b/c/g"},
        {"/g", "http://a/g"},
        {"//g", "http://g"},
        {"?y", "http://a/b/c/d;p?y"},
        {"g?y:z#s", "http://a/b/c/g?y:z"},
        {"../g", "http://a/b/c/../g"},
        {"https://g/h i%2F", "https://g/h%20i%2F"},
    };
    for (size_t i = 0; i < MD_COUNT_OF(cases); i++)
        CHECK_TEXT(md_address_resolve(&texts, "http://a/b/c/d;p?q/r", cases[i][0]), cases[i][1]);
    CHECK_TEXT(md_address_resolve(&texts, "http://a", "g"), "http://a/g");
}

static void origins_differ_by_scheme_host_and_port(void) {
    CHECK(md_address_same_origin(&texts, "https://a/b", "HTTPS://A:443?c"));
    const char *others[] = {"http://a/b", "https://a:80/b", "https://a.b/", "https://a@b/a",
                            "https://b/@a"};
    for (size_t i = 0; i < MD_COUNT_OF(others); i++)
        CHECK(!md_address_same_origin(&texts, "https://a/b", others[i]));
}

static void only_signatures_are_left_out_of_a_hash(void) {
    uint64_t hash = md_address_hash("https://a/b?id=1&X-Amz-Signature=x");
    CHECK(hash == md_address_hash("https://me@a/b?X-Amz-Date=y&id=1"));
    CHECK(hash == md_address_hash("https://a/b?se=1&id=1&Key-Pair-Id=x&X-Goog-Date"));
    CHECK(hash != md_address_hash("https://a/b?id=1&se") &&
          hash != md_address_hash("https://a/b?id=1&use=1"));
    CHECK(hash != md_address_hash("https://a/b?id=2&X-Amz-Signature=x"));
}

static void check_request(md_backend *web, const char *url, const char *address,
                          const char *login) {
    MD_SCOPED_CALL call = {.backend = web, .url = url};
    CHECK_OK(web->kind->service->prepare(&call, &check_error));
    CHECK_TEXT(call.own_address, address);
    CHECK_TEXT(call.origin_headers ? call.origin_headers->data : "", login);
}

static void secrets_return_for_names_below(void) {
    md_storage *storage = NULL;
    md_backend *web = NULL;
    const char *url;
    CHECK_OK(md_storage_new(NULL, &storage, &check_error));
    CHECK_OK(md_storage_conceal(storage, "https://me:p%40@a/b%2Fc/?sig=1#top", &url, &check_error));
    CHECK_TEXT(url, "https://a/b%2Fc/");
    CHECK_OK(md_storage_backend(storage, url, &web, &check_error));
    check_request(web, "https://a/b%2Fc/5%?/#", "https://a/b%2Fc/5%25%3F/%23?sig=1",
                  md_text(&texts, "Authorization: Basic %s", md_text_base64(&texts, "me:p@", 5)));
    check_request(web, "https://a/b%2Fcd", "https://a/b%252Fcd", "");
    md_storage_release(storage);
}

/* RFC 4648, 10. */
static void base64_is_padded(void) {
    CHECK_TEXT(md_text_base64(&texts, "foob", 4), "Zm9vYg==");
    CHECK_TEXT(md_text_base64(&texts, "fooba", 5), "Zm9vYmE=");
    CHECK_TEXT(md_text_base64(&texts, "foobar", 6), "Zm9vYmFy");
}

/* From Python's hashlib, at the lengths where padding changes. */
static void md5_is_as_elsewhere(void) {
    static const struct {
        size_t size;
        const char *digest;
    } known[] = {{0, "1B2M2Y8AsgTpgAmY7PhCfg=="},
                 {55, "aRLuZf/y2fnOJQjN34vNoA=="},
                 {56, "Uf3RrNpyQF39+gP8uFiW1w=="},
                 {64, "stP1a8GX/ZhdWWUHm15xSA=="},
                 {200, "+3AB00uOgsm1eb5QBdWwpQ=="}};
    uint8_t data[200], digest[MD_MD5_BYTES];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)i;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        md_md5(data, known[i].size, digest);
        CHECK_TEXT(md_text_base64(&texts, digest, sizeof digest), known[i].digest);
    }
}

int main(void) {
    md5_is_as_elsewhere();
    every_length_hashes_as_elsewhere();
    a_request_is_signed_as_elsewhere();
    references_resolve();
    origins_differ_by_scheme_host_and_port();
    only_signatures_are_left_out_of_a_hash();
    secrets_return_for_names_below();
    base64_is_padded();
    md_arena_free(&texts);
    return 0;
}
