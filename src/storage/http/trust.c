#include "storage/http/trust.h"

#include "base/numbers.h"
#include "storage/http/curl.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* They last as long as the process. */
static struct authorities {
    _Atomic uint64_t settings; /* 0 while it is free */
    _Atomic(void *) store;     /* an X509_STORE */
} known[16];

static struct {
    const char *(*curl_version)(void);
    void *(*get_store)(const void *context);
    int (*retain_store)(void *store);
    void (*set_store)(void *context, void *store); /* which takes over a hold */
} openssl;

static void load(void) {
    void *functions[] = {md_curl_symbol("curl_version"), md_curl_symbol("SSL_CTX_get_cert_store"),
                         md_curl_symbol("X509_STORE_up_ref"),
                         md_curl_symbol("SSL_CTX_set_cert_store")};
    for (size_t i = 0; i < MD_COUNT_OF(functions); i++)
        if (!functions[i])
            return;
    memcpy(&openssl, functions, sizeof openssl);
    if (!strstr(openssl.curl_version(), " OpenSSL/")) /* one that is not in use is in brackets */
        openssl.set_store = NULL;
}

/* Or NULL. */
static struct authorities *find(uint64_t settings) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    for (size_t i = 0; openssl.set_store && i < MD_COUNT_OF(known); i++) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&known[i].settings, &held, settings | 1) ||
            held == (settings | 1))
            return &known[i];
    }
    return NULL;
}

bool md_trust_is_loaded(uint64_t settings) {
    const struct authorities *found = find(settings);
    return found && found->store;
}

static int offer(void *easy, void *context, void *authorities) {
    (void)easy;
    void *store = openssl.get_store(context), *none = NULL;
    if (atomic_compare_exchange_strong(&((struct authorities *)authorities)->store, &none, store))
        openssl.retain_store(store);
    return 0;
}

static int borrow(void *easy, void *context, void *authorities) {
    (void)easy;
    void *store = ((struct authorities *)authorities)->store;
    openssl.retain_store(store);
    openssl.set_store(context, store);
    return 0;
}

void md_trust_set_options(void *easy, uint64_t settings, bool borrows) {
    struct authorities *found = find(settings);
    if (!found)
        return;
    md_libcurl.easy_setopt(easy, MD_CURLOPT_SSL_CTX_DATA, found);
    md_libcurl.easy_setopt(easy, MD_CURLOPT_SSL_CTX_FUNCTION, borrows ? borrow : offer);
    if (borrows) {
        md_libcurl.easy_setopt(easy, MD_CURLOPT_CAINFO, NULL);
        md_libcurl.easy_setopt(easy, MD_CURLOPT_CAPATH, NULL);
    }
}
