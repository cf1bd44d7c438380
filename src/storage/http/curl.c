#include "storage/http/curl.h"

#include "base/numbers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* A waiting fork must not be overtaken for ever. */
#define UNLOCKED PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP

md_curl md_libcurl;
static void *library;
static char load_failure[256];
static pthread_rwlock_t fork_lock = UNLOCKED;

void md_curl_enter(void) {
    pthread_rwlock_rdlock(&fork_lock);
}

void md_curl_leave(void) {
    pthread_rwlock_unlock(&fork_lock);
}

static void before_fork(void) {
    pthread_rwlock_wrlock(&fork_lock);
}

/* Unlocking would hand it to waiting threads that the child does not have. */
static void in_child(void) {
    fork_lock = (pthread_rwlock_t)UNLOCKED;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, md_curl_leave, in_child);
}

void *md_curl_symbol(const char *name) {
    return dlsym(library, name);
}

static bool find_functions(void) {
#define FUNCTION(name)                                                                             \
    { "curl_" #name, &md_libcurl.name }
    const struct {
        const char *name;
        void *slot;
    } functions[] = {
        FUNCTION(global_init),   FUNCTION(easy_init),        FUNCTION(easy_setopt),
        FUNCTION(easy_reset),    FUNCTION(easy_cleanup),     FUNCTION(easy_strerror),
        FUNCTION(multi_init),    FUNCTION(multi_add_handle), FUNCTION(multi_remove_handle),
        FUNCTION(multi_perform), FUNCTION(multi_wait),       FUNCTION(multi_info_read),
        FUNCTION(multi_cleanup), FUNCTION(getdate),
    };
    _Static_assert(MD_COUNT_OF(functions) * sizeof(void *) == sizeof(md_curl), "one is missing");
    for (size_t i = 0; i < MD_COUNT_OF(functions); i++) {
        void *function = md_curl_symbol(functions[i].name);
        if (!function)
            return false;
        memcpy(functions[i].slot, &function, sizeof function);
    }
    return true;
}

static void load(void) {
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};
    md_curl_enter();
    for (size_t i = 0; !library && i < MD_COUNT_OF(names); i++) {
        library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
        if (!library && i == 0)
            snprintf(load_failure, sizeof load_failure, "%s", dlerror());
    }
    if (library) {
        bool works = find_functions() && md_libcurl.global_init(MD_CURL_GLOBAL_DEFAULT) == 0;
        snprintf(load_failure, sizeof load_failure, "%s", works ? "" : "it does not start");
    }
    md_curl_leave();
}

md_status md_curl_load(const char *url, md_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (load_failure[0])
        return md_fail(error, MD_ERROR_STORAGE,
                       "%s: remote storage needs libcurl (%s); install libcurl4 (apt) or libcurl "
                       "(dnf, conda)",
                       url, load_failure);
    return MD_OK;
}
