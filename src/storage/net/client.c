#include "storage/net/client.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "storage/net/address.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIMEOUT (30 * MD_SECOND)
#define LONGEST_TIMEOUT_SECONDS 1e9

static const char *copy(md_client *client, const char *text) {
    return text ? md_text(&client->texts, "%s", text) : NULL;
}

/* A copy of the first of two variables that has a value, or else `otherwise`. */
static const char *variable(md_client *client, const char *name, const char *other,
                            const char *otherwise) {
    const char *value = getenv(name);
    if ((!value || !value[0]) && other)
        value = getenv(other);
    return value && value[0] ? copy(client, value) : otherwise;
}

md_status md_check_header_text(const char *text, const char *what, md_error *error) {
    for (; text && *text; text++) {
        if ((uint8_t)*text < ' ' && *text != '\t')
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "%s holds a line break or another control character", what);
    }
    return MD_OK;
}

static md_status add_header(md_client *client, const char *header, md_error *error) {
    MD_TRY(md_check_header_text(header, "a header", error));
    size_t name_size = strcspn(header, ": \t");
    if (name_size == 0 || header[name_size] != ':')
        return md_fail(error, MD_ERROR_ARGUMENT, "a header's name is empty or holds a space");
    if (strncasecmp(header, "Range:", name_size + 1) == 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "the Range header cannot be set");
    return md_vector_push(&client->headers, copy(client, header), error);
}

md_status md_client_init(md_client *client, const md_storage_options *options, md_error *error) {
    if (!(options->timeout >= 0) || options->attempts < 0 || options->max_connections < 0)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "timeout, attempts and max_connections cannot be negative");
    client->timeout = options->timeout > 0
                          ? (int64_t)(MD_MIN(options->timeout, LONGEST_TIMEOUT_SECONDS) * MD_SECOND)
                          : DEFAULT_TIMEOUT;
    client->attempts = options->attempts;
    client->allowance.most =
        options->max_connections ? options->max_connections : md_connections_affordable();
    for (size_t i = 0; i < options->header_count; i++)
        MD_TRY(add_header(client, options->headers[i], error));

    client->ca_file = options->ca_file ? copy(client, options->ca_file)
                                       : variable(client, "SSL_CERT_FILE", "CURL_CA_BUNDLE", NULL);
    client->ca_folder = variable(client, "SSL_CERT_DIR", NULL, NULL);
    const char *any_proxy = variable(client, "all_proxy", "ALL_PROXY", "");
    client->http_proxy = variable(client, "http_proxy", "HTTP_PROXY", any_proxy);
    client->https_proxy = variable(client, "https_proxy", "HTTPS_PROXY", any_proxy);
    client->no_proxy = variable(client, "no_proxy", "NO_PROXY", "");
    return md_texts_status(&client->texts, error);
}

md_status md_client_endpoint(md_client *client, const char *given, const char **endpoint,
                             md_error *error) {
    const char *host = md_address_host(given);
    if (!md_address_is_web(given) || host == md_address_path(given) || strpbrk(given, "@?# \r\n"))
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "an endpoint must look like \"https://host\" or \"http://host:9000\"");
    size_t size = strlen(given);
    while (given[size - 1] == '/')
        size--;
    *endpoint = md_text(&client->texts, "%.*s", (int)size, given);
    return md_texts_status(&client->texts, error);
}

void md_client_free(md_client *client) {
    free(client->headers.items);
    md_texts_free(&client->texts);
}
