#include "storage/secrets.h"

#include "storage/net/address.h"

#include <stdlib.h>
#include <string.h>

/* An address with no login, query, fragment or final slash. */
static const char *bare(md_texts *texts, const char *address) {
    const char *host = md_address_host(address), *path = md_address_path(address);
    const char *end = path + strcspn(path, "?#");
    while (end > path && end[-1] == '/')
        end--;
    return md_text(texts, "%s://%.*s", md_address_is_secure(address) ? "https" : "http",
                   (int)(end - host), host);
}

md_status md_secrets_conceal(md_secrets *secrets, const char *given, const char **url,
                             md_error *error) {
    *url = given;
    if (!md_address_is_web(given))
        return MD_OK;
    md_texts *texts = &secrets->texts;
    const char *shown = bare(texts, given), *path = md_address_path(given);
    int64_t known = md_names_find(&secrets->shown, shown, strlen(shown));
    bool is_repeat = known >= 0 && strcmp(secrets->given.items[known], given) == 0;
    if (known >= 0 && !is_repeat) /* as with download?id=1 and download?id=2 */
        shown = md_text(texts, "%s#%zu", shown, secrets->given.count + 1);
    size_t path_size = strcspn(path, "?#");
    *url = path_size > 0 && path[path_size - 1] == '/' ? md_text(texts, "%s/", shown) : shown;
    const char *kept = md_text(texts, "%s", given);
    MD_TRY(md_texts_status(texts, error));
    if (is_repeat)
        return MD_OK;
    MD_TRY(md_vector_push(&secrets->given, kept, error));
    return md_names_add(&secrets->shown, shown, strlen(shown), NULL, error);
}

const char *md_secrets_reveal(const md_secrets *secrets, md_texts *texts, const char *url,
                              const char **login) {
    const char *path = md_address_path(url), *rest = path + strlen(path);
    int64_t known;
    while ((known = md_names_find(&secrets->shown, url, (size_t)(rest - url))) < 0 && rest > path) {
        const char *slash = memrchr(path, '/', (size_t)(rest - path));
        rest = slash ? slash : path;
    }
    const char *given =
        known >= 0 ? secrets->given.items[known] : md_text(texts, "%.*s", (int)(path - url), url);
    if (login) {
        const char *host = md_address_host(given), *user = given + strcspn(given, "/") + 2;
        const char *coded = host > user ? md_text(texts, "%.*s", (int)(host - user - 1), user) : "";
        *login = md_text_unescape(texts, coded, false);
    }
    const char *base = bare(texts, given), *base_path = md_address_path(base);
    const char *query = given + strcspn(given, "?#");
    query = md_text(texts, "%.*s", (int)strcspn(query, "#"), query);
    return md_text(texts, "%.*s%s%s%s", (int)(base_path - base), base,
                   md_text_escape(texts, base_path, MD_ADDRESS_CHARACTERS),
                   md_text_escape(texts, rest, "/"),
                   md_text_escape(texts, query, MD_ADDRESS_CHARACTERS));
}

void md_secrets_free(md_secrets *secrets) {
    md_names_free(&secrets->shown);
    free(secrets->given.items);
    md_texts_free(&secrets->texts);
}
