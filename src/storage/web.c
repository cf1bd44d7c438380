/* Plain web servers: http:// and https://. */
#include "storage/context.h"
#include "storage/net/address.h"
#include "storage/remote.h"

#include <errno.h>
#include <string.h>

static md_status web_prepare(md_call *call, md_error *error) {
    md_texts *texts = &call->texts;
    const char *login;
    call->home = md_secrets_reveal(&call->storage->secrets, texts, call->url, &login);
    if (login[0]) {
        login = strchr(login, ':') ? login : md_text(texts, "%s:", login);
        md_call_add_header(call, &call->home_headers,
                           md_text(texts, "Authorization: Basic %s", md_text_base64(texts, login)));
    }
    return md_texts_status(texts, error);
}

static md_status web_diagnose(md_call *call, md_remedy *remedy, md_error *error) {
    (void)remedy, (void)error;
    if (call->reply.status == 401 || call->reply.status == 403)
        call->advice = strchr(call->home, '?')
                           ? "if the address is signed, it may have expired"
                           : "if the server needs a login, give \"headers\" in storage_options";
    return MD_OK;
}

static const md_service web_service = {.prepare = web_prepare, .diagnose = web_diagnose};

static md_status web_stat(md_storage *storage, const md_backend *backend, const char *url,
                          md_entry *entry, md_error *error) {
    const char *path = md_address_path(url);
    if (path[0] && path[strlen(path) - 1] != '/')
        return md_remote_stat_file(storage, backend->service, url, entry, error);
    *entry = (md_entry){.kind = MD_ENTRY_FOLDER};
    return MD_OK;
}

static md_status web_list(md_storage *storage, const char *url, const char *start,
                          md_entry_fn *visit, void *context, md_error *error) {
    (void)storage, (void)start, (void)visit, (void)context;
    md_error_set(error, MD_ERROR_STORAGE,
                 "%s: no packed dataset is there, and a web server's folder cannot be listed; name "
                 "the files with a list, or with a range such as \"train-{0000..0127}.tar\"",
                 url);
    error->system_code = ENOENT;
    return MD_ERROR_STORAGE;
}

const md_backend md_web_backend = {
    .schemes = {"http://", "https://"},
    .service = &web_service,
    .stat = web_stat,
    .list = web_list,
    MD_REMOTE_FILE_FUNCTIONS,
};
