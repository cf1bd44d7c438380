#include "storage/http/connections.h"

#include "base/numbers.h"
#include "base/stop.h"
#include "base/thread.h"
#include "storage/http/curl.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    MOST_CONNECTIONS = 128,
    /* Each takes a socket and a pair with which libcurl wakes itself; most are left to others. */
    DESCRIPTORS_PER_CONNECTION = 12,
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t given_back;
static md_connection *idle; /* the last one used comes first */
static md_connection *inherited;
static int idle_count;
static unsigned generation;

static void lock(void) {
    pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

/* Freeing a TLS connection would end it for the parent too. */
static void disown_in_child(void) {
    while (idle) {
        md_connection *connection = idle;
        idle = connection->next;
        connection->next = inherited;
        inherited = connection;
    }
    idle_count = 0;
    generation++;
    md_condition_init(&given_back);
    unlock();
}

__attribute__((constructor)) static void prepare(void) {
    md_condition_init(&given_back);
    pthread_atfork(lock, unlock, disown_in_child);
}

int md_connections_affordable(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 1;
    return (int)MD_CLAMP(limit.rlim_cur / DESCRIPTORS_PER_CONNECTION, 1, MOST_CONNECTIONS);
}

static void destroy(md_connection *connection) {
    if (!connection)
        return;
    md_curl_enter();
    if (connection->easy)
        md_libcurl.easy_cleanup(connection->easy);
    if (connection->multi)
        md_libcurl.multi_cleanup(connection->multi);
    md_curl_leave();
    free(connection);
}

static md_connection *create(uint64_t origin) {
    md_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    md_curl_enter();
    *connection = (md_connection){md_libcurl.multi_init(), md_libcurl.easy_init(), origin, NULL};
    md_curl_leave();
    if (connection->multi && connection->easy)
        return connection;
    destroy(connection);
    return NULL;
}

static md_connection *unlink_idle(md_connection **link) {
    md_connection *connection = *link;
    if (connection) {
        *link = connection->next;
        idle_count--;
    }
    return connection;
}

static bool use_quota(md_connection_quota *quota) {
    if (quota->generation != generation)
        *quota = (md_connection_quota){.most = quota->most, .generation = generation};
    if (quota->used >= quota->most)
        md_condition_wait_until(&given_back, &mutex, md_clock_now() + MD_STOP_INTERVAL);
    bool has_room = quota->used < quota->most;
    quota->used += has_room;
    return has_room;
}

md_status md_connection_take(md_connection_quota *quota, uint64_t origin,
                             md_connection **connection, md_error *error) {
    for (lock(); !use_quota(quota); lock()) {
        unlock();
        MD_TRY(md_stop_check(error));
    }
    md_connection **link = &idle;
    while (*link && (*link)->origin != origin)
        link = &(*link)->next;
    *connection = unlink_idle(link);
    unlock();
    if (!*connection)
        *connection = create(origin);
    if (*connection)
        return MD_OK;
    md_connection_give_back(quota, NULL);
    return md_fail(error, MD_ERROR_MEMORY, "cannot make a connection: out of memory or files");
}

void md_connection_give_back(md_connection_quota *quota, md_connection *connection) {
    int most_idle = md_connections_affordable();
    lock();
    quota->used--;
    if (connection) {
        connection->next = idle;
        idle = connection;
        idle_count++;
    }
    md_connection *oldest = NULL;
    if (idle && idle_count > MD_MAX(most_idle, quota->most)) {
        md_connection **link = &idle;
        while ((*link)->next)
            link = &(*link)->next;
        oldest = unlink_idle(link);
    }
    pthread_cond_broadcast(&given_back);
    unlock();
    destroy(oldest);
}
