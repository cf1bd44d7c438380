/* ListObjectsV2. */
#include "storage/s3/service.h"

typedef struct listing {
    md_backend *backend;
    const char *url;
    const char *folder; /* "", or a key with a final slash */
    const char *query;  /* without the token */
    const char *token;  /* for the next page, or "" */
    bool is_deep;
    md_entry_fn *visit;
    void *context;
    md_arena *texts;
} listing;

static md_status fail_listing(const listing *list, md_error *error) {
    return md_fail(error, MD_ERROR_STORAGE, "%s: the answer is no S3 listing; check the endpoint",
                   list->url);
}

static md_status visit_items(const listing *list, md_arena *texts, md_cursor page,
                             md_entry_kind kind, md_error *error) {
    bool is_file = kind == MD_ENTRY_FILE;
    bool is_encoded = strcmp(md_xml_text(texts, page, "EncodingType"), "url") == 0;
    size_t skipped = strlen(list->folder);
    for (md_cursor item; md_xml_next(&page, is_file ? "Contents" : "CommonPrefixes", &item);) {
        const char *key = md_xml_text(texts, item, is_file ? "Key" : "Prefix");
        key = is_encoded ? md_text_unescape(texts, key, true) : key;
        const char *size = md_xml_text(texts, item, "Size");
        MD_TRY(md_texts_status(texts, error));
        md_entry entry = {.kind = kind};
        if (strncmp(key, list->folder, skipped) != 0 ||
            (is_file && !md_text_number(&size, &entry.size)))
            return fail_listing(list, error);
        const char *name = key + skipped;
        if (!list->is_deep)
            name = md_text(texts, "%.*s", (int)strcspn(name, "/"), name);
        /* An empty name is the folder's own marker, or lies between two slashes. */
        if (name[0])
            MD_TRY(list->visit(list->context, name, &entry, error));
    }
    return md_texts_status(texts, error);
}

static md_status visit_page(listing *list, md_error *error) {
    MD_SCOPED_CALL call = {.backend = list->backend, .url = list->url, .query = list->query};
    md_arena *texts = &call.texts;
    if (list->token[0])
        call.query = md_text(texts, "continuation-token=%s&%s",
                             md_text_escape(texts, list->token, ""), list->query);
    MD_TRY(md_call_send(&call, error));
    md_cursor answer = md_s3_answer(&call), page;
    if (!md_xml_next(&answer, "ListBucketResult", &page))
        return fail_listing(list, error);
    MD_TRY(visit_items(list, texts, page, MD_ENTRY_FOLDER, error));
    MD_TRY(visit_items(list, texts, page, MD_ENTRY_FILE, error));
    bool has_more = strcmp(md_xml_text(texts, page, "IsTruncated"), "true") == 0;
    const char *token = has_more ? md_xml_text(list->texts, page, "NextContinuationToken") : "";
    MD_TRY(md_texts_status(texts, error));
    if (has_more && (!token[0] || strcmp(token, list->token) == 0))
        return fail_listing(list, error);
    list->token = token;
    return MD_OK;
}

md_status md_s3_list(md_backend *backend, const char *url, const char *start, md_entry_fn *visit,
                     void *context, md_error *error) {
    MD_SCOPED_ARENA texts = {0};
    bool is_deep = !start;
    const char *key = md_s3_key(url);
    const char *folder = key[0] && key[strlen(key) - 1] != '/' ? md_text(&texts, "%s/", key) : key;
    const char *query = md_text(&texts, "%sencoding-type=url&list-type=2&prefix=%s%s",
                                is_deep ? "" : "delimiter=%2F&", md_text_escape(&texts, folder, ""),
                                md_text_escape(&texts, md_text_or_empty(start), ""));
    MD_TRY(md_texts_status(&texts, error));
    listing list = {backend, url, folder, query, "", is_deep, visit, context, &texts};
    do
        MD_TRY(visit_page(&list, error));
    while (list.token[0]);
    return MD_OK;
}
