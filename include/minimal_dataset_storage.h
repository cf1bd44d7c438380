/* ---- Remote storage ---- */

/* For S3. An empty key stands for anonymous access. */
typedef struct md_credentials {
    char key[256], secret[256], token[16384];
    int64_t expires; /* seconds since 1970, or 0 */
} md_credentials;

/* Fills zeroed credentials, shortly before the last ones expire or once a server refuses them. It
 * is called on any thread, on one at a time, for as long as what was opened with it lives. */
typedef md_status md_credentials_fn(void *context, md_credentials *credentials, md_error *error);

typedef enum md_addressing {
    MD_ADDRESSING_AUTO, /* the bucket is in the host name on AWS, and in the path elsewhere */
    MD_ADDRESSING_PATH,
    MD_ADDRESSING_VIRTUAL,
} md_addressing;

/* For http://, https://, s3:// and hf:// sources. The only variables that the library reads are
 * those for proxies, SSL_CERT_FILE, CURL_CA_BUNDLE and SSL_CERT_DIR. */
typedef struct md_storage_options {
    bool remote; /* treat local paths as remote storage */

    const char *const *headers; /* "Name: value"; never sent on to another origin */
    size_t header_count;
    const char *ca_file;
    double timeout;      /* seconds of silence that end an attempt; 30 */
    int attempts;        /* of one request; 11, or fewer while no server has answered */
    int max_connections; /* in use at once; 128, or fewer under a low limit on open files */

    const char *s3_endpoint; /* AWS */
    const char *s3_region;   /* "us-east-1"; a bucket that lies elsewhere is followed there */
    md_addressing s3_addressing;
    const md_credentials *credentials; /* to begin with */
    md_credentials_fn *refresh;
    void *refresh_context;

    const char *hub_endpoint; /* "https://huggingface.co" */
    const char *hub_token;
} md_storage_options;
