/* The backend for S3. */
#include "base/random.h"
#include "storage/http/address.h"
#include "storage/http/remote.h"
#include "storage/s3/account.h"
#include "storage/s3/service.h"

static uint64_t s3_identify(md_backend *backend, const char *url) {
    const char *endpoint = ((md_s3_account *)backend)->endpoint;
    return md_key_hash(endpoint ? md_address_hash(endpoint) : 0, url, strlen(url));
}

static md_status s3_list(md_backend *backend, const char *url, const char *start,
                         md_entry_fn *visit, void *context, md_error *error) {
    return md_s3_list(backend, url, start, false, visit, context, error);
}

extern const struct md_publisher md_s3_publisher;

const md_backend_kind md_s3_backend = {
    .schemes = {"s3://"},
    .keys = "s3.endpoint s3.region s3.addressing s3.key s3.secret s3.token s3.expires",
    .size = sizeof(md_s3_account),
    .service = &md_s3_service,
    .publisher = &md_s3_publisher,
    .configure = md_s3_configure,
    .destroy = md_s3_destroy,
    .identify = s3_identify,
    .stat = md_remote_stat,
    .list = s3_list,
    MD_REMOTE_FILE_FUNCTIONS,
};
