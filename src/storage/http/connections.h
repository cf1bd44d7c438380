/* The process's kept-alive connections. Any thread may call. The child of a fork begins with none:
 * it never uses or shuts down its parent's. */
#ifndef MD_STORAGE_HTTP_CONNECTIONS_H
#define MD_STORAGE_HTTP_CONNECTIONS_H

#include "base/error.h"

#include <sys/queue.h>

/* Limits how many connections its users have at once. Set `most`, and zero the rest. */
typedef struct md_connection_quota {
    int most, used;
    unsigned generation; /* of the process in which `used` was counted */
} md_connection_quota;

typedef struct md_connection {
    void *multi, *easy; /* libcurl's; the first owns the sockets */
    uint64_t origin;
    bool is_used, borrows_trust; /* see trust.h */
    TAILQ_ENTRY(md_connection) link;
} md_connection;

/* How many the process can afford under its limit on open files. */
int md_connections_affordable(void);

/* Waits for the quota, as md_stop permits, and prefers a connection whose last request went to
 * `origin`, a hash. libcurl must be loaded. */
md_status md_connection_take(md_connection_quota *quota, uint64_t origin,
                             md_connection **connection, md_error *error);

void md_connection_give_back(md_connection_quota *quota, md_connection *connection);

#endif
