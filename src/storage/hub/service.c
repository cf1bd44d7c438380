/* Addressing and authorising the Hub's calls. */
#include "storage/http/remote.h"
#include "storage/hub/hub.h"

#define PREFIX "hf://datasets/"

static md_status hub_configure(md_backend *backend, const md_storage_options *options,
                               md_error *error) {
    backend->endpoint = "https://huggingface.co";
    MD_TRY(md_configure_endpoint(backend, options->pairs, "hub.endpoint", error));
    return md_credentials_init(&((md_hub *)backend)->credentials, "hub", options, error);
}

static void hub_destroy(md_backend *backend) {
    md_credentials_free(&((md_hub *)backend)->credentials);
    md_hub_forget((md_hub *)backend);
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
        if (strcmp(found->revision, "~parquet") == 0)
            found->revision = "refs/convert/parquet";
    }
    end += strspn(end, "/");
    size_t size = strlen(end);
    found->path = md_text(texts, "%.*s", (int)(size - (size && end[size - 1] == '/')), end);
    return md_texts_status(texts, error);
}

md_status md_hub_path(md_arena *texts, const char *url, const char **path, md_error *error) {
    location at;
    MD_TRY(parse(texts, url, &at, error));
    *path = at.path;
    return MD_OK;
}

/* A call with a query is for a listing. */
static md_status hub_prepare(md_call *call, md_error *error) {
    md_arena *texts = &call->texts;
    md_hub *hub = (md_hub *)call->backend;
    location at;
    MD_TRY(parse(texts, call->url, &at, error));
    call->own_address = md_text(
        texts, "%s%s/datasets/%s/%s/%s%s%s%s", hub->base.endpoint, call->query ? "/api" : "",
        md_text_escape(texts, at.repository, "/"), call->query ? "tree" : "resolve",
        md_text_escape(texts, at.revision, ""), at.path[0] ? "/" : "",
        md_text_escape(texts, at.path, call->query ? "" : "/"), call->query ? call->query : "");
    md_keys keys;
    MD_TRY(md_keys_get(&hub->credentials, texts, &keys, error));
    call->credentials_used = keys.generation;
    if (keys.token[0])
        md_header_add(texts, &call->origin_headers,
                      md_text(texts, "Authorization: Bearer %s", keys.token));
    return MD_OK;
}

static md_status hub_diagnose(md_call *call, md_retry_action *action, md_error *error) {
    md_credentials *credentials = &((md_hub *)call->backend)->credentials;
    md_keys keys;
    MD_TRY(md_keys_get(credentials, &call->texts, &keys, error));
    const char *message = md_reply_header(&call->reply, "X-Error-Message");
    if (message[0] && keys.generation == call->credentials_used &&
        !md_keys_appear_in(&keys, message))
        call->cause = message;
    if (call->reply.status == 401 || call->reply.status == 403)
        call->advice = keys.token[0]
                           ? "check the dataset's name, that the token may read it, and that its "
                             "terms were accepted"
                           : "check the dataset's name; a private or gated one needs HF_TOKEN";
    bool are_new = false;
    if (call->reply.status == 401 &&
        md_keys_replace(credentials, call->credentials_used, &are_new, error) == MD_ERROR_CANCELLED)
        return MD_ERROR_CANCELLED;
    *action = are_new ? MD_RETRY_REPEAT : *action;
    return MD_OK;
}

static bool hub_has_path(const char *url) {
    MD_SCOPED_ARENA texts = {0};
    const char *path;
    return md_hub_path(&texts, url, &path, &(md_error){0}) == MD_OK && path[0];
}

const md_backend_kind md_hub_backend = {
    .schemes = {"hf://"},
    .keys = "hub.endpoint hub.token",
    .size = sizeof(md_hub),
    .service = &(const md_service){hub_prepare, hub_diagnose, hub_has_path, .binds_ranges = true},
    .configure = hub_configure,
    .destroy = hub_destroy,
    .identify = md_remote_identify,
    .stat = md_remote_stat,
    .list = md_hub_list,
    MD_REMOTE_FILE_FUNCTIONS,
};
