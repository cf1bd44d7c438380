/* Our declarations of libcurl, against its own header. */
#include "../check.h"

#if __has_include(<curl/curl.h>)

#include "storage/http/curl.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#if LIBCURL_VERSION_NUM < 0x075700
#define CURLOPT_QUICK_EXIT MD_CURLOPT_QUICK_EXIT
#endif

#define SAME_VALUE(name, value) CHECK((long)(name) == MD_##name);
#define SAME_MEMBER(theirs, ours, member)                                                          \
    CHECK(offsetof(theirs, member) == offsetof(ours, member) &&                                    \
          sizeof(__typeof__(((theirs *)0)->member)) == sizeof(__typeof__(((ours *)0)->member)))
#define HAS_TYPE(function, type) CHECK(__builtin_types_compatible_p(__typeof__(function), type))

/* In ours, handles are void pointers and enumerations are int. */
static void functions_are_as_assumed(void) {
    HAS_TYPE(curl_global_init, CURLcode(long));
    HAS_TYPE(curl_easy_init, CURL * (void));
    HAS_TYPE(curl_easy_setopt, CURLcode(CURL *, CURLoption, ...));
    HAS_TYPE(curl_easy_reset, void(CURL *));
    HAS_TYPE(curl_easy_cleanup, void(CURL *));
    HAS_TYPE(curl_easy_strerror, const char *(CURLcode));
    HAS_TYPE(curl_multi_init, CURLM * (void));
    HAS_TYPE(curl_multi_add_handle, CURLMcode(CURLM *, CURL *));
    HAS_TYPE(curl_multi_remove_handle, CURLMcode(CURLM *, CURL *));
    HAS_TYPE(curl_multi_perform, CURLMcode(CURLM *, int *));
    HAS_TYPE(curl_multi_wait, CURLMcode(CURLM *, struct curl_waitfd *, unsigned, int, int *));
    HAS_TYPE(curl_multi_info_read, CURLMsg * (CURLM *, int *));
    HAS_TYPE(curl_multi_cleanup, CURLMcode(CURLM *));
    HAS_TYPE(curl_getdate, time_t(const char *, const time_t *));
    HAS_TYPE(curl_write_callback, size_t(*)(char *, size_t, size_t, void *));
    HAS_TYPE(curl_sockopt_callback, int (*)(void *, int, curlsocktype));
    const size_t enumerations[] = {sizeof(CURLcode), sizeof(CURLMcode), sizeof(CURLoption),
                                   sizeof(curlsocktype)};
    for (size_t i = 0; i < sizeof enumerations / sizeof *enumerations; i++)
        CHECK(enumerations[i] == sizeof(int));
    CHECK(sizeof(curl_off_t) == sizeof(int64_t));
}

int main(void) {
    MD_CURL_CONSTANTS(SAME_VALUE)
    SAME_MEMBER(struct curl_slist, md_curl_list, data);
    SAME_MEMBER(struct curl_slist, md_curl_list, next);
    SAME_MEMBER(CURLMsg, md_curl_message, msg);
    SAME_MEMBER(CURLMsg, md_curl_message, data.result);
    functions_are_as_assumed();
    return 0;
}

#else

int main(void) {
    enum {
        SKIPPED = 77
    };
    puts("curl/curl.h is missing; install libcurl4-openssl-dev (apt) or libcurl-devel (dnf)");
    const char *required = getenv("MD_REQUIRE_SERVERS");
    return required && strcmp(required, "1") == 0 ? 1 : SKIPPED;
}

#endif
