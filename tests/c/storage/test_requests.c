/* Requests, connections and the cache on many threads, for the sanitizers; and name look-ups, which
 * this program answers itself. The Python tests have the real servers. */
#include "../format/temp_dir.h"
#include "base/stop.h"
#include "base/thread.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>

enum {
    FILE_BYTES = 1 << 20,
    PIECE = 16 << 10,
    THREADS = 8,
    MOST_CLIENTS = 256,
    LONGEST_NAME = 255,
};

static uint8_t file[FILE_BYTES];
static atomic_int requests, look_ups;
static atomic_bool is_silent;
static char url[64];

static struct {
    int listener;
    pthread_t acceptor, threads[MOST_CLIENTS];
    int clients[MOST_CLIENTS], count;
} server;

/* libcurl finds this in place of the C library's. It needs none for a numeric address. */
__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *service,
                                                       const struct addrinfo *req,
                                                       struct addrinfo **pai) {
    (void)name, (void)service, (void)req, (void)pai;
    look_ups++;
    return EAI_NONAME;
}

/* Cuts some answers short. False once the connection is over. */
static bool answer(int client) {
    char text[2048] = "";
    for (size_t used = 0; !strstr(text, "\r\n\r\n");) {
        ssize_t count = recv(client, text + used, sizeof text - used - 1, 0);
        if (count <= 0)
            return false;
        used += (size_t)count;
    }
    bool is_cut = ++requests % 29 == 0;
    char *end = strstr(text, "bytes=");
    size_t first = strtoul(end + strlen("bytes="), &end, 10),
           size = strtoul(end + 1, NULL, 10) + 1 - first;
    if (is_silent)
        return true;
    snprintf(text, sizeof text,
             "HTTP/1.1 206\r\nETag: \"1\"\r\nContent-Length: %zu\r\nContent-Range: bytes "
             "%zu-%zu/%d\r\n\r\n",
             size, first, first + size - 1, FILE_BYTES);
    send(client, text, strlen(text), MSG_NOSIGNAL | MSG_MORE);
    send(client, file + first, is_cut ? size / 2 : size, MSG_NOSIGNAL);
    return !is_cut;
}

static void *serve(void *client) {
    while (answer(*(int *)client))
        continue;
    shutdown(*(int *)client, SHUT_RDWR);
    return NULL;
}

static void *accept_clients(void *unused) {
    for (int client; (client = accept(server.listener, NULL, NULL)) >= 0; server.count++) {
        CHECK(server.count < MOST_CLIENTS);
        server.clients[server.count] = client;
        CHECK(pthread_create(&server.threads[server.count], NULL, serve,
                             &server.clients[server.count]) == 0);
    }
    return unused;
}

static void start_server(void) {
    for (size_t i = 0; i < FILE_BYTES; i++)
        file[i] = (uint8_t)(i % 251);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    server.listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(server.listener, (struct sockaddr *)&address, size) == 0 &&
          listen(server.listener, MOST_CLIENTS) == 0);
    CHECK(getsockname(server.listener, (struct sockaddr *)&address, &size) == 0);
    snprintf(url, sizeof url, "http://127.0.0.1:%d/file", ntohs(address.sin_port));
    CHECK(pthread_create(&server.acceptor, NULL, accept_clients, NULL) == 0);
}

static void stop_server(void) {
    shutdown(server.listener, SHUT_RDWR);
    pthread_join(server.acceptor, NULL);
    for (int i = 0; i < server.count; i++) {
        shutdown(server.clients[i], SHUT_RDWR);
        pthread_join(server.threads[i], NULL);
    }
}

static md_object *open_file(const md_open_options *options) {
    md_storage *storage = NULL;
    md_object *object = NULL;
    CHECK_OK(md_storage_new(options, &storage, &check_error));
    CHECK_OK(md_object_open(storage, url, &object, &check_error));
    return object;
}

static void close_file(md_object *object) {
    md_storage *storage = object->storage;
    md_object_close(object);
    md_storage_release(storage);
}

static md_status read_piece(void *object, size_t index, md_error *error) {
    uint8_t piece[PIECE];
    size_t offset = index * PIECE % FILE_BYTES;
    MD_TRY(md_object_read(object, offset, PIECE, piece, error));
    CHECK(memcmp(piece, file + offset, PIECE) == 0);
    return MD_OK;
}

static void threads_share_connections_and_a_cache(uint64_t cache_size, int fewest, int most) {
    const md_option pairs[] = {{"max_connections", "4"}, {0}};
    md_object *object = open_file(
        &(md_open_options){.cache_dir = "cache", .cache_size = cache_size, .storage.pairs = pairs});
    CHECK_OK(
        md_parallel_run(read_piece, object, 2 * FILE_BYTES / PIECE, THREADS, NULL, &check_error));
    int before = requests;
    CHECK_OK(md_parallel_run(read_piece, object, FILE_BYTES / PIECE, THREADS, NULL, &check_error));
    CHECK(requests - before >= fewest && requests - before <= most);
    close_file(object);
}

static bool has_asked(const void *count) {
    return requests >= *(const int *)count;
}

static void a_stop_reaches_nested_threads_that_wait(void) {
    const md_option pairs[] = {{"timeout", "1e6"}, {"max_connections", "2"}, {0}};
    md_object *object = open_file(&(md_open_options){.storage.pairs = pairs});
    is_silent = true;
    md_stop_set(&(md_stop){.is_due = has_asked, .context = &(int){requests + 2}});
    CHECK_FAILS(md_parallel_run(read_piece, object, THREADS, THREADS, NULL, &check_error),
                MD_ERROR_CANCELLED, "cancelled");
    md_stop_set(NULL);
    is_silent = false;
    CHECK_OK(read_piece(object, 0, &check_error));
    close_file(object);
}

/* The name is too long for a query, so even a libcurl with a resolver of its own can send none. */
static void an_unknown_host_fails_at_once(void) {
    CHECK((uintptr_t)dlsym(RTLD_DEFAULT, "getaddrinfo") == (uintptr_t)getaddrinfo);
    char address[LONGEST_NAME + 64];
    snprintf(address, sizeof address, "http://%0*d.invalid/file", LONGEST_NAME, 0);
    md_entry entry;
    temp_dir_traffic();
    CHECK_FAILS(md_storage_stat(temp_dir.plain.storage, address, &entry, &check_error),
                MD_ERROR_STORAGE, "the host is unknown");
    CHECK(temp_dir_traffic().retries == 0 && look_ups <= 2);
}

int main(void) {
    setenv("no_proxy", "*", 1);
    temp_dir_begin();
    start_server();
    threads_share_connections_and_a_cache(FILE_BYTES / 2, 32, 48);
    threads_share_connections_and_a_cache(MD_CACHE_HALF_OF_FREE_SPACE, 0, 0);
    a_stop_reaches_nested_threads_that_wait();
    an_unknown_host_fails_at_once();
    stop_server();
    temp_dir_end();
    return 0;
}
