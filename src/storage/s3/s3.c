/* The backend for S3. */
#include "storage/http/remote.h"
#include "storage/marked.h"
#include "storage/s3/account.h"
#include "storage/s3/service.h"

extern const md_uploader md_s3_uploader;

const md_backend_kind md_s3_backend = {
    .schemes = {"s3://"},
    .keys = "s3.endpoint s3.region s3.addressing s3.key s3.secret s3.token s3.expires",
    .size = sizeof(md_s3_account),
    .service = &md_s3_service,
    .publisher = &md_marked_publisher,
    .uploader = &md_s3_uploader,
    .configure = md_s3_configure,
    .destroy = md_s3_destroy,
    .identify = md_remote_identify,
    .stat = md_remote_stat,
    .list = md_s3_list,
    MD_REMOTE_FILE_FUNCTIONS,
};
