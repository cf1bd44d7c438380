#include "storage/net/exchange.h"

#include "base/random.h"
#include "base/stop.h"
#include "storage/net/address.h"
#include "storage/storage.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
    RECEIVE_BUFFER_BYTES = 256 << 10
};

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
static void set_manners(void *easy, const md_client *client, const char *address) {
    int (*set)(void *, int, ...) = md_libcurl.easy_setopt;
    set(easy, MD_CURLOPT_NOSIGNAL, 1L);
    set(easy, MD_CURLOPT_QUICK_EXIT, 1L); /* giving up does not wait for a name server */
    set(easy, MD_CURLOPT_TCP_KEEPALIVE, 1L);
    /* Each request has a connection to itself, so HTTP/2 would only cost CPU time. */
    set(easy, MD_CURLOPT_HTTP_VERSION, (long)MD_CURL_HTTP_VERSION_1_1);
    set(easy, MD_CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_BYTES);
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

static int set_request(void *easy, const md_request *request, md_reply *reply, char *error_text) {
    int (*set)(void *, int, ...) = md_libcurl.easy_setopt;
    set(easy, MD_CURLOPT_ERRORBUFFER, error_text);
    set(easy, MD_CURLOPT_HEADERFUNCTION, on_line);
    set(easy, MD_CURLOPT_HEADERDATA, reply);
    set(easy, MD_CURLOPT_WRITEFUNCTION, on_body);
    set(easy, MD_CURLOPT_WRITEDATA, reply);
    set(easy, MD_CURLOPT_HTTPHEADER, request->headers);
    set(easy, MD_CURLOPT_PATH_AS_IS, (long)request->is_literal);
    if (request->method) {
        set(easy, MD_CURLOPT_POSTFIELDSIZE_LARGE, (int64_t)request->body_size);
        set(easy, MD_CURLOPT_POSTFIELDS, request->body ? request->body : "");
    }
    int code = set(easy, MD_CURLOPT_CUSTOMREQUEST, request->method);
    return code ? code : set(easy, MD_CURLOPT_URL, request->address);
}

/* Does what can be done without waiting. True once the transfer is over. */
static bool advance(void *multi, md_breakdown *breakdown) {
    int count;
    md_curl_enter();
    bool has_failed = md_libcurl.multi_perform(multi, &count) != 0;
    const md_curl_message *message = md_libcurl.multi_info_read(multi, &count);
    md_curl_leave();
    if (message && message->msg == MD_CURLMSG_DONE)
        breakdown->code = message->data.result;
    else if (has_failed)
        breakdown->code = MD_CURLE_OUT_OF_MEMORY;
    else
        return false;
    return true;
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

static md_status transfer(void *multi, int64_t timeout, md_breakdown *breakdown, md_error *error) {
    int64_t silence = 0;
    while (!advance(multi, breakdown)) {
        MD_TRY(md_stop_check(error));
        if (silence > timeout) {
            breakdown->code = MD_CURLE_OPERATION_TIMEDOUT;
            snprintf(breakdown->text, sizeof breakdown->text, "the server was silent for %g s",
                     (double)timeout / MD_SECOND);
            break;
        }
        int64_t start = md_clock_now();
        silence = wait_for_socket(multi) ? 0 : silence + md_clock_now() - start;
    }
    return MD_OK;
}

md_status md_exchange(md_client *client, const md_request *request, md_reply *reply,
                      md_breakdown *breakdown, md_error *error) {
    const char *address = request->address;
    uint64_t origin = md_key_hash(0, address, (size_t)(md_address_path(address) - address));
    md_connection *connection;
    MD_TRY(md_connection_take(&client->allowance, origin, &connection, error));
    *breakdown = (md_breakdown){0};

    md_curl_enter();
    set_manners(connection->easy, client, address);
    breakdown->code = set_request(connection->easy, request, reply, breakdown->text);
    if (!breakdown->code && md_libcurl.multi_add_handle(connection->multi, connection->easy) != 0)
        breakdown->code = MD_CURLE_OUT_OF_MEMORY;
    md_curl_leave();
    md_status status =
        breakdown->code ? MD_OK : transfer(connection->multi, client->timeout, breakdown, error);
    md_curl_enter();
    md_libcurl.multi_remove_handle(connection->multi, connection->easy);
    md_libcurl.easy_reset(connection->easy);
    md_curl_leave();
    md_connection_give_back(&client->allowance, connection);

    md_traffic *traffic = md_storage_traffic();
    traffic->requests++;
    traffic->bytes += reply->seen;
    if (reply->has_enough || reply->fault)
        breakdown->code = 0;
    /* libcurl quotes a malformed proxy address, password and all. */
    if (breakdown->code && (!breakdown->text[0] || strchr(breakdown->text, '@')))
        snprintf(breakdown->text, sizeof breakdown->text, "%s",
                 md_libcurl.easy_strerror(breakdown->code));
    if (reply->fault == MD_REPLY_NO_MEMORY || breakdown->code == MD_CURLE_OUT_OF_MEMORY)
        return md_fail_memory(error);
    return status;
}
