/* The little of libcurl that is used, declared here so that a build needs no curl header, and
 * loaded on first use. tests/c/storage/test_curl_declarations.c compares it with the real one. */
#ifndef MD_STORAGE_HTTP_CURL_H
#define MD_STORAGE_HTTP_CURL_H

#include "base/error.h"

#include <time.h>

#define MD_CURL_CONSTANTS(X)                                                                       \
    X(CURL_GLOBAL_DEFAULT, 3)                                                                      \
    X(CURL_HTTP_VERSION_1_1, 2)                                                                    \
    X(CURLMSG_DONE, 1)                                                                             \
    X(CURLE_UNSUPPORTED_PROTOCOL, 1)                                                               \
    X(CURLE_URL_MALFORMAT, 3)                                                                      \
    X(CURLE_COULDNT_RESOLVE_PROXY, 5)                                                              \
    X(CURLE_COULDNT_RESOLVE_HOST, 6)                                                               \
    X(CURLE_COULDNT_CONNECT, 7)                                                                    \
    X(CURLE_OUT_OF_MEMORY, 27)                                                                     \
    X(CURLE_OPERATION_TIMEDOUT, 28)                                                                \
    X(CURLE_SSL_CONNECT_ERROR, 35)                                                                 \
    X(CURLE_PEER_FAILED_VERIFICATION, 60)                                                          \
    X(CURLE_SSL_CACERT_BADFILE, 77)                                                                \
    X(CURLOPT_NOBODY, 44)                                                                          \
    X(CURLOPT_HTTP_VERSION, 84)                                                                    \
    X(CURLOPT_BUFFERSIZE, 98)                                                                      \
    X(CURLOPT_NOSIGNAL, 99)                                                                        \
    X(CURLOPT_TCP_KEEPALIVE, 213)                                                                  \
    X(CURLOPT_PATH_AS_IS, 234)                                                                     \
    X(CURLOPT_SUPPRESS_CONNECT_HEADERS, 265)                                                       \
    X(CURLOPT_QUICK_EXIT, 322)                                                                     \
    X(CURLOPT_WRITEDATA, 10001)                                                                    \
    X(CURLOPT_URL, 10002)                                                                          \
    X(CURLOPT_PROXY, 10004)                                                                        \
    X(CURLOPT_ERRORBUFFER, 10010)                                                                  \
    X(CURLOPT_POSTFIELDS, 10015)                                                                   \
    X(CURLOPT_USERAGENT, 10018)                                                                    \
    X(CURLOPT_HTTPHEADER, 10023)                                                                   \
    X(CURLOPT_HEADERDATA, 10029)                                                                   \
    X(CURLOPT_CUSTOMREQUEST, 10036)                                                                \
    X(CURLOPT_CAINFO, 10065)                                                                       \
    X(CURLOPT_CAPATH, 10097)                                                                       \
    X(CURLOPT_SSL_CTX_DATA, 10109)                                                                 \
    X(CURLOPT_NOPROXY, 10177)                                                                      \
    X(CURLOPT_PROXY_CAINFO, 10246)                                                                 \
    X(CURLOPT_WRITEFUNCTION, 20011)                                                                \
    X(CURLOPT_HEADERFUNCTION, 20079)                                                               \
    X(CURLOPT_SSL_CTX_FUNCTION, 20108)                                                             \
    X(CURLOPT_SOCKOPTFUNCTION, 20148)                                                              \
    X(CURLOPT_POSTFIELDSIZE_LARGE, 30120)                                                          \
    X(CURL_ERROR_SIZE, 256)

#define MD_CURL_ENUMERATOR(name, value) MD_##name = (value),
enum {
    MD_CURL_CONSTANTS(MD_CURL_ENUMERATOR)
};

/* struct curl_slist */
typedef struct md_curl_list {
    const char *data;
    struct md_curl_list *next;
} md_curl_list;

/* CURLMsg */
typedef struct md_curl_message {
    int msg;
    void *easy_handle;
    union {
        void *whatever;
        int result;
    } data;
} md_curl_message;

/* Each is the function whose name is "curl_" and its own. */
typedef struct md_curl {
    int (*global_init)(long flags);
    void *(*easy_init)(void);
    int (*easy_setopt)(void *easy, int option, ...);
    void (*easy_reset)(void *easy);
    void (*easy_cleanup)(void *easy);
    const char *(*easy_strerror)(int code);
    void *(*multi_init)(void);
    int (*multi_add_handle)(void *multi, void *easy);
    int (*multi_remove_handle)(void *multi, void *easy);
    int (*multi_perform)(void *multi, int *running);
    int (*multi_wait)(void *multi, void *extra, unsigned extra_count, int milliseconds, int *ready);
    md_curl_message *(*multi_info_read)(void *multi, int *left);
    int (*multi_cleanup)(void *multi);
    time_t (*getdate)(const char *text, const time_t *unused);
} md_curl;

/* Good once md_curl_load has succeeded. */
extern md_curl md_libcurl;

/* Likewise, a symbol of libcurl or of a library that it needs; or NULL. */
void *md_curl_symbol(const char *name);

/* Any thread may call it, any number of times. `url` is for the message. */
md_status md_curl_load(const char *url, md_error *error);

/* libcurl and its TLS library hold locks that the child of a fork would find taken for ever. So a
 * fork waits for the threads that are between these two calls, which must not nest, block, take
 * md_lock or call out. */
void md_curl_enter(void);
void md_curl_leave(void);

#endif
