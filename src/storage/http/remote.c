#include "storage/http/remote.h"

#include "base/random.h"
#include "base/stop.h"
#include "base/thread.h"
#include "storage/http/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A transfer that got this far before it broke does not count towards giving up. */
    REAL_PROGRESS_BYTES = 64 << 10,
    SHORTEST_CONTENT_TAG = 32, /* an MD5 sum; nginx and Apache make shorter ones from the time */
};

md_status md_configure_endpoint(md_backend *backend, const md_option *pairs, const char *key,
                                md_error *error) {
    const char *given = md_option_text(pairs, key, NULL, &backend->texts);
    if (!given)
        return MD_OK;
    const char *host = md_address_host(given);
    if (!md_address_is_web(given) || host == md_address_path(given) || strpbrk(given, "@?# \r\n"))
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "an endpoint must look like \"https://host\" or \"http://host:9000\"");
    size_t size = strlen(given);
    while (given[size - 1] == '/')
        size--;
    backend->endpoint = md_text(&backend->texts, "%.*s", (int)size, given);
    return MD_OK;
}

uint64_t md_remote_identify(md_backend *backend, const char *url) {
    return md_key_hash(backend->endpoint ? md_address_hash(backend->endpoint) : 0, url,
                       strlen(url));
}

static const char *entity_tag(const md_reply *reply) {
    const char *tag = md_reply_header(reply, "ETag");
    return md_text_starts(tag, "W/") ? tag + 2 : tag;
}

static uint64_t tag_of(const md_reply *reply) {
    const char *text = entity_tag(reply);
    text = text[0] ? text : md_reply_header(reply, "Last-Modified");
    return text[0] ? md_key_hash(0, text, strlen(text)) | 1 : 0;
}

/* Whether it could change again within the same second, and keep its validator. */
static bool is_unsettled(const md_reply *reply) {
    int64_t modified = md_reply_date(reply, "Last-Modified");
    return strlen(entity_tag(reply)) < SHORTEST_CONTENT_TAG && modified >= 0 &&
           modified == md_reply_date(reply, "Date");
}

static bool was_sent_to_folder(const md_call *call) {
    if (!call->address || call->address == call->own_address)
        return false;
    const char *asked = md_address_path(call->own_address),
               *reached = md_address_path(call->address);
    size_t size = strcspn(asked, "?");
    return strcspn(reached, "?") == size + 1 && strncmp(asked, reached, size) == 0 &&
           reached[size] == '/';
}

/* Leaves the answer in the call. */
static md_status probe(md_call *call, md_entry *entry, md_error *error) {
    static _Thread_local uint8_t first_byte;
    call->range = (md_reply_range){.size = 1, .destination = &first_byte};
    md_status status = md_call_send(call, error);
    if ((status == MD_OK || status == MD_ERROR_STORAGE) && was_sent_to_folder(call)) {
        *entry = (md_entry){.kind = MD_ENTRY_FOLDER};
        return MD_OK;
    }
    MD_TRY(status);
    *entry = (md_entry){.size = call->reply.status == 416 ? 0 : call->reply.total};
    if (entry->size == MD_SIZE_UNKNOWN)
        return md_fail(error, MD_ERROR_STORAGE,
                       "%s: the server does not say how large it is; use one that does, such as "
                       "nginx, or download the files",
                       call->url);
    uint64_t identity = call->backend->kind->identify(call->backend, call->url);
    uint64_t facts[] = {tag_of(&call->reply), entry->size};
    entry->version = facts[0] ? md_key_hash(identity, facts, sizeof facts) | 1 : 0;
    return MD_OK;
}

md_status md_remote_stat_file(md_backend *backend, const char *url, md_entry *entry,
                              md_error *error) {
    MD_SCOPED_CALL call = {.backend = backend, .url = url};
    return probe(&call, entry, error);
}

static md_status note_any_name(void *found, const char *name, const md_entry *entry,
                               md_error *error) {
    (void)name, (void)entry;
    *(bool *)found = true;
    return md_fail(error, MD_ERROR_CANCELLED, "enough");
}

md_status md_remote_stat(md_backend *backend, const char *url, md_entry *entry, md_error *error) {
    bool may_be_file = backend->kind->service->has_path(url) && url[strlen(url) - 1] != '/';
    bool has_names = false;
    md_status as_file = MD_ERROR_STORAGE;
    if (may_be_file) {
        as_file = md_remote_stat_file(backend, url, entry, error);
        /* Some tools mark a folder with an empty file; S3 may hide a missing key behind a 403. */
        if (as_file == MD_OK ? entry->size > 0
                             : error->system_code != ENOENT && error->system_code != EACCES)
            return as_file;
    }
    md_error listing;
    md_status status = backend->kind->list(backend, url, "", note_any_name, &has_names, &listing);
    if (has_names) {
        *entry = (md_entry){.kind = MD_ENTRY_FOLDER};
        return MD_OK;
    }
    if (status == MD_OK && !may_be_file)
        return md_fail_system(error, ENOENT, "%s: nothing is below it", url);
    bool is_ruled_out =
        status == MD_OK || listing.system_code == ENOENT || listing.system_code == EACCES;
    if (may_be_file && is_ruled_out)
        return as_file;
    *error = listing;
    return status;
}

static void make_validator(const md_reply *reply, md_validator *validator) {
    const char *tag = md_reply_header(reply, "ETag"),
               *date = md_reply_header(reply, "Last-Modified");
    int size = snprintf(validator->text, sizeof validator->text, "%s: %s",
                        tag[0] ? "If-None-Match" : "If-Modified-Since", tag[0] ? tag : date);
    if (!tag_of(reply) || is_unsettled(reply) || (size_t)size >= sizeof validator->text)
        *validator = (md_validator){0};
}

md_status md_remote_read_whole(md_backend *backend, const char *url, md_validator *validator,
                               md_buffer **contents, md_error *error) {
    MD_SCOPED_CALL call = {.backend = backend,
                           .url = url,
                           .header = validator && validator->text[0] ? validator->text : NULL,
                           .body_limit = md_limit_get(MD_LIMIT_VALUE_BYTES)};
    md_status status = md_call_send(&call, error);
    if (status == MD_ERROR_STORAGE && error->system_code == EFBIG)
        return md_fail(error, MD_ERROR_SAMPLE, "%s: it is over the value_bytes limit", url);
    MD_TRY(status);
    *contents = NULL;
    if (call.reply.status == 304)
        return MD_OK;
    if (!(*contents = md_buffer_new(call.reply.body.bytes.count)))
        return md_fail_memory(error);
    memcpy((*contents)->data, md_reply_text(&call.reply), call.reply.body.bytes.count);
    if (validator)
        make_validator(&call.reply, validator);
    return MD_OK;
}

/* Later reads go straight to where this call was sent. */
static void remember_redirect(md_remote_file *file, const md_call *call) {
    if (call->address == call->redirect_url)
        return;
    char *address = call->address == call->own_address ? NULL : strdup(call->address);
    md_lock(file);
    char *old = file->redirect_url;
    file->redirect_url = address;
    md_unlock(file);
    free(old);
}

md_status md_remote_open(md_object *object, md_error *error) {
    MD_SCOPED_CALL call = {.backend = object->backend, .url = object->url};
    md_entry entry;
    MD_TRY(probe(&call, &entry, error));
    if (entry.kind == MD_ENTRY_FILE && is_unsettled(&call.reply)) {
        MD_TRY(md_stop_sleep_until(md_clock_now() + MD_SECOND, error));
        MD_TRY(probe(&call, &entry, error));
        if (is_unsettled(&call.reply))
            entry.version = 0; /* the server gives the present as every file's date */
    }
    if (entry.kind != MD_ENTRY_FILE)
        return md_fail(error, MD_ERROR_STORAGE, "%s: a folder, where a file should be", call.url);
    md_remote_file *file = (md_remote_file *)object;
    object->size = entry.size;
    object->version = entry.version;
    file->tag = entry.version ? tag_of(&call.reply) : 0;
    file->is_direct = call.is_direct;
    remember_redirect(file, &call);
    return MD_OK;
}

static const char *current_redirect(const md_remote_file *file, md_arena *texts) {
    md_lock(file);
    const char *address = file->redirect_url ? md_text(texts, "%s", file->redirect_url) : NULL;
    md_unlock(file);
    return address;
}

static md_status send_redirected(md_remote_file *file, md_call *call, md_error *error) {
    const char *used = call->redirect_url = current_redirect(file, &call->texts);
    md_status status = md_call_send(call, error);
    if (status == MD_ERROR_STORAGE && used && call->reply.status / 100 == 4 &&
        call->reply.status != 429) {
        /* Its signature has expired. Another thread may have got a new one already. */
        const char *now = current_redirect(file, &call->texts);
        if (now && strcmp(now, used) != 0 && call->repeats++ == 0)
            return send_redirected(file, call, error);
        call->redirect_url = NULL;
        md_storage_traffic()->retries++;
        status = md_call_send(call, error);
    }
    if (status == MD_OK)
        remember_redirect(file, call);
    return status;
}

md_status md_remote_read(md_object *object, uint64_t offset, size_t size, void *destination,
                         md_error *error) {
    MD_SCOPED_CALL call = {
        .backend = object->backend, .url = object->url, .range = {offset, size, destination}};
    md_remote_file *file = (md_remote_file *)object;
    call.is_direct = file->is_direct;
    const md_reply *reply = &call.reply;
    for (md_reply_range *left = &call.range;;) {
        MD_TRY(send_redirected(file, &call, error));
        if (reply->status == 416 || (file->tag && tag_of(reply) != file->tag) ||
            (reply->total != object->size && reply->total != MD_SIZE_UNKNOWN))
            return md_fail_changed(object->url, error);
        if (reply->filled == left->size)
            return MD_OK;
        *left = (md_reply_range){left->offset + reply->filled, left->size - reply->filled,
                                 left->destination + reply->filled};
        if (reply->filled >= REAL_PROGRESS_BYTES)
            call.failures = 0;
        if (reply->transport_error)
            md_call_explain(&call, error);
        else if (reply->filled == 0)
            md_error_set(error, MD_ERROR_STORAGE, "%s: the server's answer is empty", object->url);
        else
            continue;
        MD_TRY(md_call_back_off(&call, error));
    }
}

void md_remote_close(md_object *object) {
    free(((md_remote_file *)object)->redirect_url);
}
