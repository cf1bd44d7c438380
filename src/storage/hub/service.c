/* Addressing and authorising the Hub's calls. */
#include "storage/http/remote.h"
#include "storage/hub/hub.h"
#include "storage/hub/location.h"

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

/* A call with a query is for a listing. */
static md_status hub_prepare(md_call *call, md_error *error) {
    md_arena *texts = &call->texts;
    md_hub *hub = (md_hub *)call->backend;
    md_hub_location at;
    MD_TRY(md_hub_locate(texts, call->url, &at, error));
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
    md_hub_location at;
    return md_hub_locate(&texts, url, &at, &(md_error){0}) == MD_OK && at.path[0];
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
