#include "storage/http/connections.h"

#include "base/numbers.h"
#include "base/stop.h"
#include "base/thread.h"
#include "storage/descriptors.h"
#include "storage/http/curl.h"

#include <stdlib.h>

enum {
    MOST_CONNECTIONS = 128,
    /* Each takes a socket and a pair with which libcurl wakes itself; most are left to others. */
    DESCRIPTORS_PER_CONNECTION = 12,
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t given_back;
/* The last one used comes first. */
static TAILQ_HEAD(connection_list, md_connection) idle = TAILQ_HEAD_INITIALIZER(idle),
                                                  inherited = TAILQ_HEAD_INITIALIZER(inherited);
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
    TAILQ_CONCAT(&inherited, &idle, link);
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
    return md_descriptors_share(DESCRIPTORS_PER_CONNECTION, MOST_CONNECTIONS);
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
    *connection =
        (md_connection){md_libcurl.multi_init(), md_libcurl.easy_init(), .origin = origin};
    md_curl_leave();
    if (connection->multi && connection->easy)
        return connection;
    destroy(connection);
    return NULL;
}

static md_connection *unlink_idle(md_connection *connection) {
    if (connection) {
        TAILQ_REMOVE(&idle, connection, link);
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
    md_connection *found = TAILQ_FIRST(&idle);
    while (found && found->origin != origin)
        found = TAILQ_NEXT(found, link);
    unlink_idle(found);
    unlock();
    *connection = found ? found : create(origin);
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
        TAILQ_INSERT_HEAD(&idle, connection, link);
        idle_count++;
    }
    bool has_too_many = idle_count > MD_MAX(most_idle, quota->most);
    md_connection *oldest = has_too_many ? unlink_idle(TAILQ_LAST(&idle, connection_list)) : NULL;
    pthread_cond_broadcast(&given_back);
    unlock();
    destroy(oldest);
}
