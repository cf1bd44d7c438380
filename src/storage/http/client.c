#include "storage/http/client.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/stop.h"
#include "storage/http/address.h"
#include "storage/http/trust.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define RECEIVE_BUFFER_BYTES (256L << 10)
#define DEFAULT_TIMEOUT (30 * MD_SECOND)
#define SLOWEST_BYTES_A_SECOND 1024.0
#define LARGEST 1e9 /* seconds, attempts or connections */

/* A copy of the first of two variables that has a value, or else `otherwise`. */
static const char *variable(md_client *client, const char *name, const char *other,
                            const char *otherwise) {
    const char *value = getenv(name);
    if ((!value || !value[0]) && other)
        value = getenv(other);
    return value && value[0] ? md_text(&client->texts, "%s", value) : otherwise;
}

md_status md_check_header_text(const char *text, const char *what, md_error *error) {
    for (; *text; text++) {
        if ((uint8_t)*text < ' ' && *text != '\t')
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "%s holds a line break or another control character", what);
    }
    return MD_OK;
}

void md_header_add(md_arena *texts, md_curl_list **list, const char *header) {
    md_curl_list *item = md_arena_alloc(texts, sizeof *item);
    if (item) {
        *item = (md_curl_list){header, *list};
        *list = item;
    }
}

static md_status add_header(md_client *client, const char *header, md_error *error) {
    MD_TRY(md_check_header_text(header, "a header", error));
    size_t name_size = strcspn(header, ": \t");
    if (name_size == 0 || header[name_size] != ':')
        return md_fail(error, MD_ERROR_ARGUMENT, "a header's name is empty or holds a space");
    if (strncasecmp(header, "Range:", name_size + 1) == 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "the Range header cannot be set");
    md_header_add(&client->texts, &client->headers, md_text(&client->texts, "%s", header));
    return MD_OK;
}

md_status md_client_init(md_client *client, const md_option *pairs, md_error *error) {
    md_arena *texts = &client->texts;
    double timeout = md_option_number(pairs, "timeout", texts);
    double attempts = md_option_number(pairs, "attempts", texts);
    double most = md_option_number(pairs, "max_connections", texts);
    if (!(timeout >= 0 && attempts >= 0 && most >= 0))
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "timeout, attempts and max_connections must be numbers, and not negative");
    client->timeout = timeout ? (int64_t)(MD_MIN(timeout, LARGEST) * MD_SECOND) : DEFAULT_TIMEOUT;
    client->attempts = (int)MD_MIN(attempts, LARGEST);
    client->quota.most = most >= 1 ? (int)MD_MIN(most, LARGEST) : md_connections_affordable();
    for (const md_option *pair = pairs; pair && pair->key; pair++) {
        if (pair->value && strcmp(pair->key, "header") == 0)
            MD_TRY(add_header(client, pair->value, error));
    }

    client->ca_file = md_option_text(
        pairs, "ca_file", variable(client, "SSL_CERT_FILE", "CURL_CA_BUNDLE", NULL), texts);
    client->ca_folder = variable(client, "SSL_CERT_DIR", NULL, NULL);
    struct stat file = {0};
    if (client->ca_file)
        stat(client->ca_file, &file);
    const char *trusted =
        md_text(texts, "%s\n%s\n%" PRId64, md_text_or_empty(client->ca_file),
                md_text_or_empty(client->ca_folder), md_nanoseconds(file.st_ctim));
    client->trust = md_key_hash(0, trusted, strlen(trusted));
    const char *any_proxy = variable(client, "all_proxy", "ALL_PROXY", "");
    client->http_proxy = variable(client, "http_proxy", "HTTP_PROXY", any_proxy);
    client->https_proxy = variable(client, "https_proxy", "HTTPS_PROXY", any_proxy);
    client->no_proxy = variable(client, "no_proxy", "NO_PROXY", "");
    return md_texts_status(&client->texts, error);
}

static size_t on_line(char *line, size_t one, size_t size, void *reply) {
    (void)one;
    return md_reply_take_line(reply, line, size) ? size : 0;
}

static size_t on_body(char *data, size_t one, size_t size, void *reply) {
    (void)one;
    return md_reply_take_body(reply, (const uint8_t *)data, size) ? size : 0;
}

static int on_socket(void *context, int socket, int purpose) {
    (void)context, (void)purpose;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return 0;
}

/* Options that an older libcurl lacks are not needed for a correct result. */
static void set_client_options(void *easy, const md_client *client, const char *address) {
    int (*set)(void *, int, ...) = md_libcurl.easy_setopt;
    set(easy, MD_CURLOPT_NOSIGNAL, 1L);
    set(easy, MD_CURLOPT_QUICK_EXIT, 1L); /* giving up does not wait for a name server */
    set(easy, MD_CURLOPT_TCP_KEEPALIVE, 1L);
    /* Each request has a connection to itself, so HTTP/2 would only cost CPU time. */
    set(easy, MD_CURLOPT_HTTP_VERSION, (long)MD_CURL_HTTP_VERSION_1_1);
    set(easy, MD_CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_BYTES);
    set(easy, MD_CURLOPT_USERAGENT, "minimal-dataset/" MD_VERSION);
    set(easy, MD_CURLOPT_SOCKOPTFUNCTION, on_socket);
    set(easy, MD_CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(easy, MD_CURLOPT_PROXY,
        md_address_is_secure(address) ? client->https_proxy : client->http_proxy);
    set(easy, MD_CURLOPT_NOPROXY, client->no_proxy);
    if (client->ca_file) {
        set(easy, MD_CURLOPT_CAINFO, client->ca_file);
        set(easy, MD_CURLOPT_PROXY_CAINFO, client->ca_file);
    }
    if (client->ca_folder)
        set(easy, MD_CURLOPT_CAPATH, client->ca_folder);
}

static int set_request(void *easy, const md_request *request, md_reply *reply) {
    int (*set)(void *, int, ...) = md_libcurl.easy_setopt;
    set(easy, MD_CURLOPT_ERRORBUFFER, reply->transport_text);
    set(easy, MD_CURLOPT_HEADERFUNCTION, on_line);
    set(easy, MD_CURLOPT_HEADERDATA, reply);
    set(easy, MD_CURLOPT_WRITEFUNCTION, on_body);
    set(easy, MD_CURLOPT_WRITEDATA, reply);
    set(easy, MD_CURLOPT_HTTPHEADER, request->headers);
    set(easy, MD_CURLOPT_PATH_AS_IS, (long)request->is_literal);
    if (request->method && strcmp(request->method, "HEAD") == 0) {
        set(easy, MD_CURLOPT_NOBODY, 1L);
    } else if (request->method) {
        set(easy, MD_CURLOPT_POSTFIELDSIZE_LARGE, (int64_t)request->body_size);
        set(easy, MD_CURLOPT_POSTFIELDS, request->body ? request->body : "");
    }
    int code = set(easy, MD_CURLOPT_CUSTOMREQUEST, request->method);
    return code ? code : set(easy, MD_CURLOPT_URL, request->address);
}

/* Does what can be done without waiting. True once the transfer is over. */
static bool advance(void *multi, md_reply *reply) {
    int count;
    md_curl_enter();
    bool has_failed = md_libcurl.multi_perform(multi, &count) != 0;
    const md_curl_message *message = md_libcurl.multi_info_read(multi, &count);
    md_curl_leave();
    bool is_done = message && message->msg == MD_CURLMSG_DONE;
    if (is_done || has_failed)
        reply->transport_error = is_done ? message->data.result : MD_CURLE_OUT_OF_MEMORY;
    return is_done || has_failed;
}

/* Whether a socket became ready. */
static bool wait_for_socket(void *multi) {
    int ready = 0;
    int64_t start = md_clock_now();
    md_libcurl.multi_wait(multi, NULL, 0, MD_STOP_INTERVAL / MD_MILLISECOND, &ready);
    /* It returns at once while it has no socket, as during a name look-up. */
    if (ready == 0 && md_clock_now() - start < MD_MILLISECOND / 10)
        nanosleep(&(struct timespec){.tv_nsec = MD_MILLISECOND / 10}, NULL);
    return ready > 0;
}

/* Only the bytes of an answer can be counted, so a request with a body may be as slow as it likes.
 */
static md_status transfer(void *multi, const md_request *request, int64_t timeout, md_reply *reply,
                          md_error *error) {
    int64_t waited = 0;
    uint64_t seen = 0;
    double seconds = (double)timeout / MD_SECOND;
    while (!advance(multi, reply)) {
        MD_TRY(md_stop_check(error));
        if ((double)(reply->seen - seen) >= seconds * SLOWEST_BYTES_A_SECOND) {
            seen = reply->seen;
            waited = 0;
        }
        if (waited > timeout) {
            reply->transport_error = MD_CURLE_OPERATION_TIMEDOUT;
            snprintf(reply->transport_text, sizeof reply->transport_text,
                     "the server was silent%s for %g s", reply->seen ? ", or nearly," : "",
                     seconds);
            break;
        }
        int64_t start = md_clock_now();
        waited = wait_for_socket(multi) && request->body_size ? 0 : waited + md_clock_now() - start;
    }
    return MD_OK;
}

md_status md_exchange(md_client *client, const md_request *request, md_reply *reply,
                      md_error *error) {
    const char *address = request->address;
    uint64_t trust = md_address_is_secure(address) ? client->trust : 0;
    uint64_t origin = md_key_hash(trust, address, (size_t)(md_address_path(address) - address));
    md_connection *connection;
    MD_TRY(md_connection_take(&client->quota, origin, &connection, error));

    md_curl_enter();
    set_client_options(connection->easy, client, address);
    /* A proxy's authorities may be others, and libcurl would not tell its from the server's. */
    if (trust && !md_address_is_secure(client->https_proxy)) {
        connection->borrows_trust |= !connection->is_used && md_trust_is_loaded(trust);
        md_trust_set_options(connection->easy, trust, connection->borrows_trust);
    }
    connection->is_used = true;
    reply->transport_error = set_request(connection->easy, request, reply);
    if (!reply->transport_error &&
        md_libcurl.multi_add_handle(connection->multi, connection->easy) != 0)
        reply->transport_error = MD_CURLE_OUT_OF_MEMORY;
    md_curl_leave();
    md_status status = reply->transport_error
                           ? MD_OK
                           : transfer(connection->multi, request, client->timeout, reply, error);
    md_curl_enter();
    md_libcurl.multi_remove_handle(connection->multi, connection->easy);
    md_libcurl.easy_reset(connection->easy);
    md_curl_leave();
    md_connection_give_back(&client->quota, connection);

    md_traffic *traffic = md_storage_traffic();
    traffic->requests++;
    traffic->bytes += reply->seen;
    if (reply->has_enough || reply->fault)
        reply->transport_error = 0;
    /* libcurl quotes a malformed proxy address, password and all. */
    if (reply->transport_error && (!reply->transport_text[0] || strchr(reply->transport_text, '@')))
        snprintf(reply->transport_text, sizeof reply->transport_text, "%s",
                 md_libcurl.easy_strerror(reply->transport_error));
    if (reply->fault == MD_REPLY_NO_MEMORY || reply->transport_error == MD_CURLE_OUT_OF_MEMORY)
        return md_fail_memory(error);
    return status;
}
