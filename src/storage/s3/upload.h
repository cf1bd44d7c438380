/* Writing to S3. Small files and the parts of large ones wait in one queue, and go out many at a
 * time. So a sink's failure may show in a later call, and at md_s3_queue_flush at the latest. One
 * thread at a time. */
#ifndef MD_STORAGE_S3_UPLOAD_H
#define MD_STORAGE_S3_UPLOAD_H

#include "base/vector.h"
#include "storage/sink.h"

typedef struct md_s3_piece md_s3_piece;

/* Set the first three, and zero the rest. */
typedef struct md_s3_queue {
    md_backend *backend;
    /* Called before anything of the files so far is sent. */
    md_status (*announce)(void *context, md_error *error);
    void *context;
    MD_VECTOR(md_s3_piece) pieces;
    size_t bytes;
} md_s3_queue;

/* The queue and `url` must outlive the sink. */
md_status md_s3_sink_open(md_s3_queue *queue, const char *url, md_sink **result, md_error *error);

md_status md_s3_queue_flush(md_s3_queue *queue, md_error *error);

/* Drops what was not sent. */
void md_s3_queue_free(md_s3_queue *queue);

/* Abandons any multipart uploads of one file that a killed process left, as far as it can. */
void md_s3_abort_uploads(md_backend *backend, const char *url);

enum {
    /* Clearing up after a failure should not keep the user from its message for long. */
    MD_S3_CLEARING_ATTEMPTS = 2
};

#endif
