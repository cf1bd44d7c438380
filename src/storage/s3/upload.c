/* Writing to S3. Small files and the parts of large ones wait in one queue, and go out many at a
 * time. */
#include "base/byte_writer.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "storage/http/remote.h"
#include "storage/marked.h"
#include "storage/s3/service.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    QUEUE_BYTES = 96 << 20,
    QUEUE_PIECES = 512,
    UPLOAD_THREADS = 32,
    /* S3 takes 10,000 parts of 5 MB to 5 GB. Some stores want them equal, so they grow late. */
    PART_BYTES = 8 << 20,
    EQUAL_PARTS = 5000,
    PARTS_PER_DOUBLING = 600,
    MOST_PARTS = 10000,
};

typedef struct part_tag {
    char text[128];
} part_tag;

typedef struct upload_piece upload_piece;

typedef struct upload_queue {
    md_uploads base;
    MD_VECTOR(upload_piece) pieces;
    size_t bytes;
} upload_queue;

typedef struct s3_sink {
    md_sink base;
    upload_queue *queue;
    md_bytes head;      /* the first part, which is sent last since it may be amended */
    md_bytes tail;      /* the one that is being filled, after that */
    const char *upload; /* "uploadId=...", from the second part until it is complete */
    MD_VECTOR(part_tag) tags;
    md_arena texts;
} s3_sink;

struct upload_piece {
    const char *url;
    md_bytes body;
    s3_sink *sink; /* NULL for a whole file */
    size_t part;   /* from 0 */
};

static md_status send_piece(void *context, size_t index, md_error *error) {
    const upload_queue *queue = context;
    const upload_piece *piece = &queue->pieces.items[index];
    MD_SCOPED_CALL call = {queue->base.backend, piece->url, "PUT", .body = piece->body.items,
                           .body_size = piece->body.count};
    if (piece->sink)
        call.query =
            md_text(&call.texts, "partNumber=%zu&%s", piece->part + 1, piece->sink->upload);
    md_status status = md_call_send(&call, error);
    if (piece->sink)
        snprintf(piece->sink->tags.items[piece->part].text, sizeof(part_tag), "%s",
                 md_reply_header(&call.reply, "ETag"));
    return status;
}

/* Those of one sink, or all for NULL. */
static void drop_pieces(upload_queue *queue, const s3_sink *sink) {
    size_t kept = 0;
    for (size_t i = 0; i < queue->pieces.count; i++) {
        upload_piece piece = queue->pieces.items[i];
        if (sink && piece.sink != sink) {
            queue->pieces.items[kept++] = piece;
        } else {
            queue->bytes -= piece.body.count;
            free(piece.body.items);
        }
    }
    queue->pieces.count = kept;
}

static md_status flush(md_uploads *uploads, md_error *error) {
    upload_queue *queue = (upload_queue *)uploads;
    MD_TRY(uploads->announce(uploads->context, error));
    MD_TRY(md_parallel_run(send_piece, queue, queue->pieces.count, UPLOAD_THREADS, NULL, error));
    drop_pieces(queue, NULL);
    return MD_OK;
}

static void clear(md_uploads *uploads) {
    upload_queue *queue = (upload_queue *)uploads;
    drop_pieces(queue, NULL);
    free(queue->pieces.items);
}

/* Takes `body` over. Room is made beforehand, so the last piece waits for a flush. */
static md_status enqueue(s3_sink *sink, md_bytes *body, size_t part, md_error *error) {
    upload_queue *queue = sink->queue;
    if (queue->bytes >= QUEUE_BYTES || queue->pieces.count >= QUEUE_PIECES)
        MD_TRY(flush(&queue->base, error));
    upload_piece piece = {sink->base.url, *body, sink->upload ? sink : NULL, part};
    MD_TRY(md_vector_push(&queue->pieces, piece, error));
    queue->bytes += body->count;
    *body = (md_bytes){0};
    return MD_OK;
}

static const char *upload_query(md_arena *texts, md_cursor xml) {
    const char *number = md_xml_text(texts, xml, "UploadId");
    return number[0] ? md_text(texts, "uploadId=%s", md_text_escape(texts, number, "")) : NULL;
}

static md_status begin_upload(s3_sink *sink, md_error *error) {
    MD_TRY(sink->queue->base.announce(sink->queue->base.context, error));
    MD_TRY(md_vector_push(&sink->tags, (part_tag){0}, error));
    MD_SCOPED_CALL call = {sink->queue->base.backend, sink->base.url, "POST", .query = "uploads="};
    MD_TRY(md_call_send(&call, error));
    const char *upload = upload_query(&sink->texts, md_s3_answer(&call));
    MD_TRY(md_texts_status(&sink->texts, error));
    if (!(sink->upload = upload))
        return md_fail(error, MD_ERROR_STORAGE,
                       "%s: the server began no upload; check the endpoint", sink->base.url);
    return MD_OK;
}

static md_status end_part(s3_sink *sink, md_error *error) {
    if (!sink->upload)
        MD_TRY(begin_upload(sink, error));
    if (sink->tags.count == MOST_PARTS)
        return md_fail_system(error, EFBIG, "%s: cannot write", sink->base.url);
    MD_TRY(md_vector_push(&sink->tags, (part_tag){0}, error));
    return enqueue(sink, &sink->tail, sink->tags.count - 1, error);
}

static size_t part_size(size_t part) {
    return (size_t)PART_BYTES << (part < EQUAL_PARTS
                                      ? 0
                                      : 1 + (part - EQUAL_PARTS) / PARTS_PER_DOUBLING);
}

static md_status s3_write(md_sink *base, const void *data, size_t size, md_error *error) {
    s3_sink *sink = (s3_sink *)base;
    for (md_cursor left = md_cursor_over(data, size); left.left > 0;) {
        md_bytes *part = sink->head.count < PART_BYTES ? &sink->head : &sink->tail;
        size_t room = part_size(sink->tags.count) - part->count, count = MD_MIN(room, left.left);
        if (part == &sink->tail)
            MD_TRY(md_vector_reserve(part, room, error));
        MD_TRY(md_bytes_append(part, md_cursor_take(&left, count), count, error));
        if (part == &sink->tail && count == room)
            MD_TRY(end_part(sink, error));
    }
    return MD_OK;
}

static md_status s3_amend(md_sink *base, size_t offset, const void *data, size_t size,
                          md_error *error) {
    (void)error;
    memcpy(((s3_sink *)base)->head.items + offset, data, size);
    return MD_OK;
}

/* S3 answers 200 before it knows the outcome, which is in the body. */
static md_status complete_upload(const s3_sink *sink, md_error *error) {
    MD_SCOPED md_byte_writer xml = {0};
    md_put_printf(&xml, "<CompleteMultipartUpload>");
    for (size_t i = 0; i < sink->tags.count; i++)
        md_put_printf(&xml, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>", i + 1,
                      sink->tags.items[i].text);
    md_put_printf(&xml, "</CompleteMultipartUpload>");
    MD_TRY(md_byte_writer_status(&xml, error));
    MD_SCOPED_CALL call = {
        sink->queue->base.backend, sink->base.url,          "POST",
        .query = sink->upload,     .body = xml.bytes.items, .body_size = xml.bytes.count};
    for (;;) {
        md_status status = md_call_send(&call, error);
        if (status == MD_ERROR_STORAGE && error->system_code == ENOENT && call.failures > 0) {
            /* An earlier attempt may have worked, though its answer was lost. */
            md_entry entry;
            md_error ignored;
            if (md_remote_stat(call.backend, call.url, &entry, &ignored) == MD_OK &&
                entry.size == sink->base.size)
                return MD_OK;
        }
        MD_TRY(status);
        md_cursor answer = md_s3_answer(&call), result;
        if (md_xml_next(&answer, "CompleteMultipartUploadResult", &result))
            return MD_OK;
        md_error_set(
            error, MD_ERROR_STORAGE, "%s: the server could not join its parts (%s)", call.url,
            md_text_quote(&call.texts, md_xml_text(&call.texts, md_s3_answer(&call), "Code")));
        MD_TRY(md_call_back_off(&call, error));
    }
}

static md_status s3_finish(md_sink *base, md_error *error) {
    s3_sink *sink = (s3_sink *)base;
    if (sink->tail.count)
        MD_TRY(end_part(sink, error));
    MD_TRY(enqueue(sink, &sink->head, 0, error));
    if (!sink->upload)
        return MD_OK;
    MD_TRY(flush(&sink->queue->base, error));
    MD_TRY(complete_upload(sink, error));
    sink->upload = NULL;
    return MD_OK;
}

static void abort_upload(md_backend *backend, const char *url, const char *upload) {
    MD_SCOPED_CALL call = {backend, url, "DELETE", upload, .attempts = MD_CLEARING_ATTEMPTS};
    md_error ignored;
    if (upload && upload[0]) /* without it, this would delete the file */
        md_call_send(&call, &ignored);
}

static void abort_uploads(md_backend *backend, const char *url) {
    MD_SCOPED_CALL call = {backend, url, .attempts = MD_CLEARING_ATTEMPTS};
    md_arena *texts = &call.texts;
    call.query = md_text(texts, "prefix=%s&uploads=", md_text_escape(texts, md_s3_key(url), ""));
    md_error ignored;
    if (md_call_send(&call, &ignored) != MD_OK)
        return;
    for (md_cursor all = md_s3_answer(&call), one; md_xml_next(&all, "Upload", &one);) {
        if (strcmp(md_xml_text(texts, one, "Key"), md_s3_key(url)) == 0)
            abort_upload(backend, url, upload_query(texts, one));
    }
}

static void s3_close(md_sink *base) {
    s3_sink *sink = (s3_sink *)base;
    if (sink->upload) {
        drop_pieces(sink->queue, sink);
        abort_upload(sink->queue->base.backend, base->url, sink->upload);
    }
    free(sink->head.items);
    free(sink->tail.items);
    free(sink->tags.items);
    md_arena_free(&sink->texts);
    free(sink);
}

static md_status s3_open(md_uploads *uploads, const char *url, md_sink **result, md_error *error) {
    static const md_sink_backend backend = {s3_write, s3_amend, s3_finish, s3_close};
    s3_sink *sink = malloc(sizeof *sink);
    if (!sink)
        return md_fail_memory(error);
    *sink = (s3_sink){.base = {.backend = &backend, .url = url}, .queue = (upload_queue *)uploads};
    *result = &sink->base;
    return MD_OK;
}

static md_status get(md_backend *backend, const char *url, int attempts, md_arena *texts,
                     const char **text, md_error *error) {
    MD_SCOPED_CALL call = {.backend = backend, .url = url, .attempts = attempts};
    MD_TRY(md_call_send(&call, error));
    *text = md_text(texts, "%s", md_reply_text(&call.reply));
    return md_texts_status(texts, error);
}

static md_status put(md_backend *backend, const char *url, const md_bytes *contents, bool is_new,
                     md_error *error) {
    MD_SCOPED_CALL call = {backend,
                           url,
                           "PUT",
                           .header = is_new ? "If-None-Match: *" : NULL,
                           .body = contents->items,
                           .body_size = contents->count};
    md_status status = md_call_send(&call, error);
    bool is_unknown =
        call.reply.status == 501 ||
        strcmp(md_xml_text(&call.texts, md_s3_answer(&call), "Code"), "NotImplemented") == 0;
    /* Some stores have no conditional writes. */
    return status == MD_ERROR_STORAGE && is_new && is_unknown
               ? put(backend, url, contents, false, error)
               : status;
}

static md_status remove_key(md_backend *backend, const char *url, int attempts, md_error *error) {
    MD_SCOPED_CALL call = {backend, url, "DELETE", .attempts = attempts};
    return md_call_send(&call, error);
}

const md_uploader md_s3_uploader = {
    .size = sizeof(upload_queue),
    .get = get,
    .put = put,
    .remove = remove_key,
    .abort = abort_uploads,
    .open = s3_open,
    .flush = flush,
    .clear = clear,
};
