/* ---- Remote storage ---- */

/* One with a NULL key ends a list of them. Numbers are written as in JSON. */
typedef struct md_option {
    const char *key, *value;
} md_option;

/* Takes options, which last for the call alone. */
typedef md_status md_options_fn(void *taker, const md_option *pairs, md_error *error);

/* Passes fresh credentials to `take`, and returns its status. It is called shortly before the last
 * ones expire or once a server refuses them: on any thread, on one at a time, for as long as what
 * was opened with it lives. */
typedef md_status md_renew_fn(void *context, md_options_fn *take, void *taker, md_error *error);

/* For http://, https://, s3:// and hf:// sources. An unknown key is an error.
 *
 *   header           "Name: value", once for each; never sent on to another origin
 *   ca_file
 *   timeout          seconds of silence that end an attempt; 30
 *   attempts         of one request; 11, or fewer while no server has answered
 *   max_connections  in use at once; 128, or fewer under a low limit on open files
 *   s3.endpoint      AWS
 *   s3.region        "us-east-1"; a bucket that lies elsewhere is followed there
 *   s3.addressing    "path" or "virtual"; else virtual on AWS, and path elsewhere
 *   s3.key, s3.secret, s3.token, s3.expires (seconds since 1970)
 *                    the credentials, which `renew` gives too; with no key, access is anonymous
 *   hub.endpoint     "https://huggingface.co"
 *   hub.token
 *
 * The only variables that the library reads are those for proxies, SSL_CERT_FILE, CURL_CA_BUNDLE
 * and SSL_CERT_DIR. */
typedef struct md_storage_options {
    const md_option *pairs;
    md_renew_fn *renew;
    void *renew_context;
    bool remote; /* treat local paths as remote storage */
} md_storage_options;
