/* The Hugging Face Hub: hf://datasets/OWNER/NAME[@REVISION]/PATH. */
#include "base/json.h"
#include "storage/http/address.h"
#include "storage/http/remote.h"

#include <string.h>

#define PREFIX "hf://datasets/"

typedef struct hub_backend {
    md_backend base;
    const char *token; /* or "" */
} hub_backend;

static md_status hub_configure(md_backend *backend, const md_storage_options *options,
                               md_error *error) {
    hub_backend *hub = (hub_backend *)backend;
    backend->endpoint = "https://huggingface.co";
    MD_TRY(md_configure_endpoint(backend, options->pairs, "hub.endpoint", error));
    hub->token = md_option_text(options->pairs, "hub.token", "", &backend->texts);
    return md_check_header_text(hub->token, "the Hub's token", error);
}

typedef struct location {
    const char *repository, *revision, *path; /* as plain text */
} location;

static const char *after_parts(const char *text, int parts) {
    for (text += strcspn(text, "/"); --parts > 0 && *text; text += strcspn(text, "/"))
        text++;
    return text;
}

static md_status parse(md_arena *texts, const char *url, location *found, md_error *error) {
    const char *owner = md_text_starts(url, PREFIX) ? url + strlen(PREFIX) : "";
    const char *slash = after_parts(owner, 1);
    const char *end = *slash ? slash + 1 + strcspn(slash + 1, "/@") : slash;
    if (slash == owner || end - slash < 2)
        return md_fail(error, MD_ERROR_ARGUMENT, "%s: write it as " PREFIX "OWNER/NAME/PATH", url);
    found->repository = md_text(texts, "%.*s", (int)(end - owner), owner);
    found->revision = "main";
    if (*end == '@') {
        const char *start = end + 1;
        bool is_long = md_text_starts(start, "refs/convert/") || md_text_starts(start, "refs/pr/");
        end = after_parts(start, is_long ? 3 : 1);
        found->revision =
            md_text_unescape(texts, md_text(texts, "%.*s", (int)(end - start), start), false);
    }
    end += strspn(end, "/");
    size_t size = strlen(end);
    found->path = md_text(texts, "%.*s", (int)(size - (size && end[size - 1] == '/')), end);
    return md_texts_status(texts, error);
}

/* A call with a query is for a listing. */
static md_status hub_prepare(md_call *call, md_error *error) {
    md_arena *texts = &call->texts;
    const hub_backend *hub = (hub_backend *)call->backend;
    location at;
    MD_TRY(parse(texts, call->url, &at, error));
    call->own_address = md_text(
        texts, "%s%s/datasets/%s/%s/%s%s%s%s", hub->base.endpoint, call->query ? "/api" : "",
        md_text_escape(texts, at.repository, "/"), call->query ? "tree" : "resolve",
        md_text_escape(texts, at.revision, ""), at.path[0] ? "/" : "",
        md_text_escape(texts, at.path, call->query ? "" : "/"), call->query ? call->query : "");
    if (hub->token[0])
        md_header_add(texts, &call->origin_headers,
                      md_text(texts, "Authorization: Bearer %s", hub->token));
    return MD_OK;
}

static md_status hub_diagnose(md_call *call, md_retry_action *action, md_error *error) {
    (void)action, (void)error;
    const char *token = ((hub_backend *)call->backend)->token;
    const char *message = md_reply_header(&call->reply, "X-Error-Message");
    if (message[0] && !(token[0] && strstr(message, token)))
        call->cause = message;
    if (call->reply.status == 401 || call->reply.status == 403)
        call->advice = token[0]
                           ? "check the dataset's name, that the token may read it, and that its "
                             "terms were accepted"
                           : "check the dataset's name; a private or gated one needs HF_TOKEN";
    return MD_OK;
}

static bool hub_has_path(const char *url) {
    MD_SCOPED_ARENA texts = {0};
    md_error ignored;
    location at;
    return parse(&texts, url, &at, &ignored) == MD_OK && at.path[0];
}

static md_status fail_listing(const md_call *call, md_error *error) {
    return md_fail(error, MD_ERROR_STORAGE,
                   "%s: the answer is no listing of the Hub's; check HF_ENDPOINT", call->url);
}

static md_status visit_page(md_call *call, md_entry_fn *visit, void *context, md_error *error) {
    md_json page, item, type, path, size;
    if (!md_json_parse(md_reply_text(&call->reply), call->reply.body.bytes.count, &page) ||
        page.kind != MD_JSON_ARRAY)
        return fail_listing(call, error);
    for (md_json_walk walk = md_json_items(page); md_json_next(&walk, NULL, &item);) {
        if (!md_json_find(item, "type", &type) || !md_json_find(item, "path", &path) ||
            path.kind != MD_JSON_STRING)
            return fail_listing(call, error);
        const char *name = md_json_text(path, &call->texts, NULL);
        if (!name)
            return md_fail_memory(error);
        int64_t bytes = 0;
        md_entry entry = {0};
        if (md_json_equals(type, "directory", strlen("directory")))
            entry.kind = MD_ENTRY_FOLDER;
        else if (md_json_find(item, "size", &size) && md_json_integer(size, &bytes) && bytes > 0)
            entry.size = (uint64_t)bytes;
        const char *slash = strrchr(name, '/');
        MD_TRY(visit(context, slash ? slash + 1 : name, &entry, error));
    }
    return MD_OK;
}

/* From `Link: <ADDRESS>; rel="next"` (RFC 8288); or NULL. */
static const char *next_page(md_call *call) {
    md_arena *texts = &call->texts;
    for (const char *link = md_reply_header(&call->reply, "Link"); (link = strchr(link, '<'));) {
        size_t size = strcspn(++link, ">");
        const char *details = md_text(texts, "%.*s", (int)strcspn(link + size, "<"), link + size);
        if (strstr(details, "rel=\"next\"") || strstr(details, "rel=next"))
            return md_address_resolve(texts, call->address,
                                      md_text(texts, "%.*s", (int)size, link));
    }
    return NULL;
}

static md_status hub_list(md_backend *backend, const char *url, const char *start,
                          md_entry_fn *visit, void *context, md_error *error) {
    (void)start;
    MD_SCOPED_CALL call = {.backend = backend, .url = url, .query = "?recursive=false"};
    do {
        call.failures = 0;
        MD_TRY(md_call_send(&call, error));
        MD_TRY(visit_page(&call, visit, context, error));
        call.redirect_url = next_page(&call);
        if (call.redirect_url &&
            (!md_address_is_web(call.redirect_url) || strcmp(call.redirect_url, call.address) == 0))
            return fail_listing(&call, error);
    } while (call.redirect_url);
    return md_texts_status(&call.texts, error);
}

const md_backend_kind md_hub_backend = {
    .schemes = {"hf://"},
    .keys = "hub.endpoint hub.token",
    .size = sizeof(hub_backend),
    .service = &(const md_service){hub_prepare, hub_diagnose, .has_path = hub_has_path},
    .configure = hub_configure,
    .identify = md_remote_identify,
    .stat = md_remote_stat,
    .list = hub_list,
    MD_REMOTE_FILE_FUNCTIONS,
};
