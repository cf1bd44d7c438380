/* What servers say: HTTP headers, redirects, S3's XML and the Hub's JSON. An input's first byte
 * chooses a service and a task, and the rest is the answers, with a form feed between them. The
 * linker sends every request here, so no socket is opened. */
#include "base/numbers.h"
#include "base/stop.h"
#include "storage/http/client.h"
#include "target.h"

#define ENDPOINT "http://127.0.0.1:9"

static md_cursor answers;

__typeof__(md_exchange) answer __asm__("__wrap_md_exchange");
__typeof__(md_stop_sleep_until) skip_sleep __asm__("__wrap_md_stop_sleep_until");

static md_cursor take_through(md_cursor *cursor, char last) {
    const uint8_t *end = cursor->left ? memchr(cursor->at, last, cursor->left) : NULL;
    return md_cursor_split(cursor, end ? (size_t)(end + 1 - cursor->at) : cursor->left);
}

md_status answer(md_client *client, const md_request *request, md_reply *reply, md_error *error) {
    (void)client;
    /* Nothing that a server says may break a later request into more lines. */
    CHECK(!strpbrk(request->address, "\r\n "));
    for (const md_curl_list *header = request->headers; header; header = header->next)
        CHECK(!strpbrk(header->data, "\r\n"));
    if (!answers.left)
        return md_fail(error, MD_ERROR_CANCELLED, "no more answers");
    md_cursor text = take_through(&answers, '\f');
    CHECK(text.at);
    text.left -= text.at[text.left - 1] == '\f';
    bool goes_on = true, is_body = false;
    while (goes_on && text.left) {
        md_cursor line = take_through(&text, '\n');
        CHECK(line.at);
        /* libcurl refuses a header that holds one. */
        if (!is_body && memchr(line.at, '\0', line.left))
            break;
        goes_on = is_body ? md_reply_take_body(reply, line.at, line.left)
                          : md_reply_take_line(reply, (const char *)line.at, line.left);
        is_body |= line.left == 1;
    }
    if (goes_on && !is_body) {
        reply->transport_error = MD_CURLE_OPERATION_TIMEDOUT;
        snprintf(reply->transport_text, sizeof reply->transport_text, "it broke off");
    }
    return MD_OK;
}

md_status skip_sleep(int64_t deadline, md_error *error) {
    (void)deadline, (void)error;
    return MD_OK;
}

static md_status visit(void *context, const char *name, const md_entry *entry, md_error *error) {
    (void)context, (void)error;
    hash_text(entry->size, name);
    return MD_OK;
}

static md_status list_folder(md_storage *storage, const char *url) {
    return md_storage_list(storage, url, visit, NULL, &check_error);
}

static md_status read_whole(md_storage *storage, const char *url) {
    md_buffer *contents;
    MD_TRY(md_storage_read_whole(storage, url, &contents, &check_error));
    md_key_hash(0, contents->data, contents->size);
    md_buffer_release(contents);
    return MD_OK;
}

static md_status read_ranges(md_storage *storage, const char *url) {
    md_object *object;
    MD_TRY(md_object_open(storage, url, &object, &check_error));
    uint8_t bytes[4];
    md_status status = md_object_read(object, 2, sizeof bytes, bytes, &check_error);
    if (status == MD_OK)
        status = md_object_read(object, 0, sizeof bytes, bytes, &check_error);
    md_object_close(object);
    return status;
}

static md_status write_dataset(const md_open_options *options) {
    md_writer *writer;
    MD_TRY(md_writer_open("s3://bucket/a",
                          &(md_writer_options){.overwrite = true, .storage = options}, &writer,
                          &check_error));
    md_field field = {.name = "label", .type = MD_TYPE_INT64};
    const md_array *value =
        &(md_array){MD_TYPE_INT64, .data = &(int64_t){1}, .size = sizeof(int64_t)};
    CHECK_OK(md_writer_declare(writer, &field, 1, &check_error));
    md_status status = md_writer_write(writer, NULL, 0, &value, &check_error);
    if (status == MD_OK)
        status = md_writer_finish(writer, &check_error);
    md_writer_free(writer);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const urls[] = {ENDPOINT "/a", "s3://bucket/a", "hf://datasets/o/n/a"};
    static md_status (*const tasks[])(md_storage *, const char *) = {list_folder, read_whole,
                                                                     read_ranges};
    static const md_option pairs[] = {{"s3.endpoint", ENDPOINT},
                                      {"s3.key", "key"},
                                      {"s3.secret", "secret"},
                                      {"hub.endpoint", ENDPOINT},
                                      {0}};
    static const md_open_options options = {.storage.pairs = pairs};
    target_begin();
    answers = md_cursor_over(data, size);
    size_t choice = md_cursor_byte(&answers), task = choice / MD_COUNT_OF(urls);
    md_storage *storage = NULL;
    CHECK_OK(md_storage_new(&options, &storage, &check_error));
    md_status status = task < MD_COUNT_OF(tasks)
                           ? tasks[task](storage, urls[choice % MD_COUNT_OF(urls)])
                           : write_dataset(&options);
    CHECK(status != MD_ERROR_MEMORY);
    md_storage_release(storage);
    return 0;
}
