/* Plain web servers: http:// and https://.
 *
 * An address may hold a password or a signature. Those are set aside when a table is opened, so
 * that no name, message, index or state above the storage can ever contain one. */
#include "base/names.h"
#include "base/random.h"
#include "storage/http/address.h"
#include "storage/http/remote.h"

#include <stdlib.h>
#include <string.h>

typedef struct web_backend {
    md_backend base;
    md_names shown;                /* concealed urls, with no final slash */
    MD_VECTOR(const char *) given; /* for each of those */
} web_backend;

static void web_destroy(md_backend *backend) {
    md_names_free(&((web_backend *)backend)->shown);
    free(((web_backend *)backend)->given.items);
}

/* An address with no login, query, fragment or final slash. */
static const char *bare(md_arena *texts, const char *address) {
    const char *host = md_address_host(address), *path = md_address_path(address);
    const char *end = path + strcspn(path, "?#");
    while (end > path && end[-1] == '/')
        end--;
    return md_text(texts, "%s://%.*s", md_address_is_secure(address) ? "https" : "http",
                   (int)(end - host), host);
}

static md_status web_conceal(md_backend *backend, const char **url, md_error *error) {
    web_backend *web = (web_backend *)backend;
    const char *given = *url;
    if (!md_address_is_web(given))
        return MD_OK;
    md_arena *texts = &backend->texts;
    const char *shown = bare(texts, given), *path = md_address_path(given);
    int64_t known = md_names_find(&web->shown, shown, strlen(shown));
    bool is_repeat = known >= 0 && strcmp(web->given.items[known], given) == 0;
    if (known >= 0 && !is_repeat) /* as with download?id=1 and download?id=2 */
        shown = md_text(texts, "%s#%zu", shown, web->given.count + 1);
    size_t path_size = strcspn(path, "?#");
    *url = path_size > 0 && path[path_size - 1] == '/' ? md_text(texts, "%s/", shown) : shown;
    const char *kept = md_text(texts, "%s", given);
    MD_TRY(md_texts_status(texts, error));
    if (is_repeat)
        return MD_OK;
    MD_TRY(md_vector_push(&web->given, kept, error));
    return md_names_add(&web->shown, shown, strlen(shown), NULL, error);
}

/* The address to send for a url that was concealed, or for a name below one, which is taken as
 * plain text and gets the same query. Sets `login` to "user:password" or "". */
static const char *reveal(const web_backend *web, md_arena *texts, const char *url,
                          const char **login) {
    const char *path = md_address_path(url), *rest = path + strlen(path);
    int64_t known;
    while ((known = md_names_find(&web->shown, url, (size_t)(rest - url))) < 0 && rest > path) {
        const char *slash = memrchr(path, '/', (size_t)(rest - path));
        rest = slash ? slash : path;
    }
    const char *given =
        known >= 0 ? web->given.items[known] : md_text(texts, "%.*s", (int)(path - url), url);
    const char *host = md_address_host(given), *user = given + strcspn(given, "/") + 2;
    const char *coded = host > user ? md_text(texts, "%.*s", (int)(host - user - 1), user) : "";
    *login = md_text_unescape(texts, coded, false);
    const char *base = bare(texts, given), *base_path = md_address_path(base);
    const char *query = given + strcspn(given, "?#");
    query = md_text(texts, "%.*s", (int)strcspn(query, "#"), query);
    return md_text(texts, "%.*s%s%s%s", (int)(base_path - base), base,
                   md_text_escape(texts, base_path, MD_ADDRESS_CHARACTERS),
                   md_text_escape(texts, rest, "/"),
                   md_text_escape(texts, query, MD_ADDRESS_CHARACTERS));
}

static uint64_t web_identify(md_backend *backend, const char *url) {
    MD_SCOPED_ARENA texts = {0};
    const char *login;
    uint64_t hash = md_address_hash(reveal((web_backend *)backend, &texts, url, &login));
    return texts.ran_short ? md_key_hash(hash, url, strlen(url)) : hash;
}

static md_status web_prepare(md_call *call, md_error *error) {
    md_arena *texts = &call->texts;
    const char *login;
    call->own_address = reveal((web_backend *)call->backend, texts, call->url, &login);
    if (login[0]) {
        login = strchr(login, ':') ? login : md_text(texts, "%s:", login);
        md_header_add(
            texts, &call->origin_headers,
            md_text(texts, "Authorization: Basic %s", md_text_base64(texts, login, strlen(login))));
    }
    return md_texts_status(texts, error);
}

static md_status web_diagnose(md_call *call, md_retry_action *action, md_error *error) {
    (void)action, (void)error;
    if (call->reply.status == 401 || call->reply.status == 403)
        call->advice = strchr(call->own_address, '?')
                           ? "if the address is signed, it may have expired"
                           : "if the server needs a login, give \"headers\" in storage_options";
    return MD_OK;
}

static md_status web_stat(md_backend *backend, const char *url, md_entry *entry, md_error *error) {
    const char *path = md_address_path(url);
    if (path[0] && path[strlen(path) - 1] != '/')
        return md_remote_stat_file(backend, url, entry, error);
    *entry = (md_entry){.kind = MD_ENTRY_FOLDER};
    return MD_OK;
}

static md_status web_list(md_backend *backend, const char *url, const char *start,
                          md_entry_fn *visit, void *context, md_error *error) {
    (void)backend, (void)start, (void)visit, (void)context;
    md_error_set(error, MD_ERROR_STORAGE,
                 "%s: no packed dataset is there, and a web server's folder cannot be listed; name "
                 "the files with a list, or with a range such as \"train-{0000..0127}.tar\"",
                 url);
    error->system_code = ENOENT;
    return MD_ERROR_STORAGE;
}

const md_backend_kind md_web_backend = {
    .schemes = {"http://", "https://"},
    .size = sizeof(web_backend),
    .service = &(const md_service){.prepare = web_prepare, .diagnose = web_diagnose},
    .destroy = web_destroy,
    .conceal = web_conceal,
    .identify = web_identify,
    .stat = web_stat,
    .list = web_list,
    MD_REMOTE_FILE_FUNCTIONS,
};
