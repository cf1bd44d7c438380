/* ListObjectsV2, and the backend that is built on it. */
#include "storage/remote.h"
#include "storage/s3/service.h"

typedef struct listing {
    md_storage *storage;
    const char *url;
    const char *folder; /* "", or a key with a final slash */
    const char *query;  /* without the token */
    const char *token;  /* for the next page, or "" */
    bool is_deep;
    md_entry_fn *visit;
    void *context;
    md_texts texts;
} listing;

static md_status fail_listing(const listing *list, md_error *error) {
    return md_fail(error, MD_ERROR_STORAGE, "%s: the answer is no S3 listing; check the endpoint",
                   list->url);
}

static md_status visit_items(const listing *list, md_texts *texts, md_cursor page,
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

static md_status visit_page(listing *list, md_call *call, md_error *error) {
    md_texts *texts = &call->texts;
    call->query = list->token[0] ? md_text(texts, "continuation-token=%s&%s",
                                           md_text_escape(texts, list->token, ""), list->query)
                                 : list->query;
    MD_TRY(md_call_send(call, error));
    md_cursor answer = md_s3_answer(call), page;
    if (!md_xml_next(&answer, "ListBucketResult", &page))
        return fail_listing(list, error);
    MD_TRY(visit_items(list, texts, page, MD_ENTRY_FOLDER, error));
    MD_TRY(visit_items(list, texts, page, MD_ENTRY_FILE, error));
    bool has_more = strcmp(md_xml_text(texts, page, "IsTruncated"), "true") == 0;
    const char *token = has_more ? md_xml_text(&list->texts, page, "NextContinuationToken") : "";
    MD_TRY(md_texts_status(texts, error));
    if (has_more && (!token[0] || strcmp(token, list->token) == 0))
        return fail_listing(list, error);
    list->token = token;
    return MD_OK;
}

md_status md_s3_list(md_storage *storage, const char *url, const char *start, bool is_deep,
                     md_entry_fn *visit, void *context, md_error *error) {
    listing list = {storage,           url, .token = "", .is_deep = is_deep, .visit = visit,
                    .context = context};
    md_texts *texts = &list.texts;
    const char *key = md_s3_key(url);
    list.folder = key[0] && key[strlen(key) - 1] != '/' ? md_text(texts, "%s/", key) : key;
    list.query = md_text(texts, "%sencoding-type=url&list-type=2&prefix=%s%s",
                         is_deep ? "" : "delimiter=%2F&", md_text_escape(texts, list.folder, ""),
                         md_text_escape(texts, start, ""));
    md_status status = md_texts_status(texts, error);
    for (bool has_more = true; status == MD_OK && has_more; has_more = list.token[0]) {
        md_call call = {.storage = storage, .service = &md_s3_bucket_service, .url = url};
        status = visit_page(&list, &call, error);
        md_call_free(&call);
    }
    md_texts_free(texts);
    return status;
}

static md_status s3_list(md_storage *storage, const char *url, const char *start,
                         md_entry_fn *visit, void *context, md_error *error) {
    return md_s3_list(storage, url, start, false, visit, context, error);
}

static bool s3_may_be_file(const char *url) {
    return md_s3_key(url)[0] && url[strlen(url) - 1] != '/';
}

const md_backend md_s3_backend = {
    .schemes = {"s3://"},
    .service = &md_s3_service,
    .may_be_file = s3_may_be_file,
    .stat = md_remote_stat,
    .list = s3_list,
    MD_REMOTE_FILE_FUNCTIONS,
};
