#include "format/tar/gzip.h"

#include "base/byte_writer.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "format/index/cache.h"
#include "storage/descriptors.h"
#include "storage/readahead.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* zlib's way to ask for gzip framing */
    PIECE_BYTES = 128 << 10,
};

typedef struct unpacking {
    const md_open_context *context;
    md_readahead ahead;
    char *path; /* these two are the results */
    int *descriptor;
    int output;
    const char *output_path;
    z_stream stream;
    bool is_between_members;
    uint64_t written;
    uint8_t *piece;
} unpacking;

static md_status fail_writing(const unpacking *job, md_error *error) {
    return md_fail_system(error, errno,
                          "%s: cannot unpack it to %s; pass a cache_dir= that has room, or gunzip "
                          "it yourself",
                          job->ahead.object->url, job->output_path);
}

/* Uses up the input that the stream has. RFC 1952 lets members follow each other. */
static md_status inflate_input(unpacking *job, uint64_t input_end, md_error *error) {
    z_stream *stream = &job->stream;
    do {
        for (; job->is_between_members && stream->avail_in > 0 && *stream->next_in == 0;
             stream->avail_in--)
            stream->next_in++;
        if (job->is_between_members && stream->avail_in == 0)
            break;
        stream->next_out = job->piece;
        stream->avail_out = PIECE_BYTES;
        int result = inflate(stream, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR)
            return md_fail_memory(error);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            return md_fail(error, MD_ERROR_FORMAT,
                           "%s: damaged: bad gzip data before byte %" PRIu64
                           "; copy or download it again",
                           job->ahead.object->url, input_end - stream->avail_in);
        size_t size = PIECE_BYTES - stream->avail_out;
        job->written += size;
        if (md_expands_too_far(input_end - stream->avail_in, job->written))
            return md_fail(error, MD_ERROR_FORMAT,
                           "%s: unpacking it is over the expansion limit; gunzip it yourself if "
                           "it is real",
                           job->ahead.object->url);
        if (!md_write_all(job->output, job->piece, size))
            return fail_writing(job, error);
        job->is_between_members = result == Z_STREAM_END;
        if (job->is_between_members)
            inflateReset(stream);
        MD_TRY(md_watch_advance(job->context->watch, 0, error));
    } while (stream->avail_in > 0 || stream->avail_out == 0);
    return MD_OK;
}

static md_status inflate_file(unpacking *job, md_error *error) {
    job->piece = malloc(PIECE_BYTES);
    if (!job->piece || inflateInit2(&job->stream, GZIP_WINDOW_BITS) != Z_OK)
        return md_fail_memory(error);
    const md_object *object = job->ahead.object;
    md_watch_expect(job->context->watch, "unpacking gzip files", object->size);
    for (uint64_t at = 0; at < object->size;) {
        uint64_t size = MD_MIN(object->size - at, PIECE_BYTES);
        const uint8_t *input;
        MD_TRY(md_readahead_read(&job->ahead, at, size, &input, error));
        job->stream.next_in = (uint8_t *)input;
        job->stream.avail_in = (uInt)size;
        at += size;
        MD_TRY(inflate_input(job, at, error));
        MD_TRY(md_watch_advance(job->context->watch, size, error));
    }
    if (job->is_between_members)
        return MD_OK;
    return md_fail(error, MD_ERROR_FORMAT,
                   "%s: truncated: its gzip data breaks off at byte %" PRIu64
                   "; copy or download it again",
                   object->url, object->size);
}

static md_status unpack_to_temporary_file(unpacking *job, md_error *error) {
    const char *folder = getenv("TMPDIR");
    job->output_path = folder && folder[0] ? folder : "/tmp";
    snprintf(job->path, MD_MAX_PATH, "%s/minimal-dataset-XXXXXX", job->output_path);
    job->output = *job->descriptor = mkostemp(job->path, O_CLOEXEC);
    if (job->output < 0)
        return fail_writing(job, error);
    unlink(job->path);
    snprintf(job->path, MD_MAX_PATH, "/proc/self/fd/%d", job->output);
    md_watch_notice(job->context->watch,
                    "%s: gzip has no random access and there is no writable cache, so it is "
                    "unpacked into %s on every open; pass cache_dir=",
                    job->ahead.object->url, job->output_path);
    return inflate_file(job, error);
}

/* The blob is the unpacked file's version and path, or empty for a temporary file. */
static md_status build(void *context, md_index_output *output, md_error *error) {
    unpacking *job = context;
    job->output_path = output->scratch_path;
    job->output = output->scratch_path
                      ? open(output->scratch_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
                      : -1;
    output->is_volatile = job->output < 0;
    if (job->output < 0)
        return unpack_to_temporary_file(job, error);
    md_watch_notice(job->context->watch,
                    "%s: gzip has no random access, so it is unpacked once into the cache, as %s",
                    job->ahead.object->url, output->file_path);
    md_status status = inflate_file(job, error);
    /* Nothing checks these bytes again, so they must be on the disk before they have their name. */
    if (status == MD_OK &&
        (fsync(job->output) != 0 || rename(output->scratch_path, output->file_path) != 0))
        status = fail_writing(job, error);
    close(job->output);
    unlink(output->scratch_path);
    md_entry entry;
    MD_TRY(status);
    MD_TRY(md_storage_stat(job->context->storage, output->file_path, &entry, error));
    md_put_varint(&output->blob, entry.version);
    md_put_text(&output->blob, output->file_path);
    return md_byte_writer_status(&output->blob, error);
}

static md_status load(void *context, md_buffer *blob, md_error *error) {
    const unpacking *job = context;
    if (*job->descriptor >= 0)
        return MD_OK;
    md_cursor cursor = md_cursor_over(blob->data, blob->size);
    uint64_t version = md_cursor_varint(&cursor);
    const char *path = md_cursor_text(&cursor);
    md_entry entry;
    if (strstr(path, "://") || strlen(path) >= MD_MAX_PATH ||
        md_storage_stat(job->context->storage, path, &entry, error) != MD_OK ||
        entry.version != version)
        return md_fail(error, MD_ERROR_FORMAT, "%s: its unpacked copy has gone from the cache",
                       job->ahead.object->url);
    memcpy(job->path, path, strlen(path) + 1);
    return MD_OK;
}

static void end_unpacking(unpacking *job) {
    inflateEnd(&job->stream);
    md_readahead_free(&job->ahead);
    md_object_close(job->ahead.object);
    free(job->piece);
}

md_status md_gzip_unpack(const md_open_context *context, const char *url, char path[MD_MAX_PATH],
                         int *descriptor, uint64_t *version, md_error *error) {
    MD_SCOPED_BY(end_unpacking) unpacking job = {.context = context};
    job.path = path;
    job.descriptor = descriptor;
    MD_TRY(md_object_open(context->storage, url, &job.ahead.object, error));
    job.ahead.limit = job.ahead.object->size;
    job.ahead.object->is_scanning = true;
    *version = job.ahead.object->version;
    md_index_job index = {.kind = "gunzip1",
                          .url = url,
                          .version = job.ahead.object->version,
                          .context = &job,
                          .build = build,
                          .load = load};
    return md_index_open(context, &index, error);
}
