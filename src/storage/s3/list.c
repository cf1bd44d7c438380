/* ListObjectsV2. */
#include "base/random.h"
#include "storage/s3/service.h"

static md_status fail_listing(const md_call *call, md_error *error) {
    return md_fail(error, MD_ERROR_STORAGE, "%s: the answer is no S3 listing; check the endpoint",
                   call->url);
}

typedef struct listing {
    const char *folder; /* "", or a key with a final slash */
    bool is_deep;
    md_entry_fn *visit;
    void *context;
} listing;

static md_status visit_items(const listing *list, md_call *call, md_cursor page, md_entry_kind kind,
                             md_error *error) {
    md_arena *texts = &call->texts;
    bool is_file = kind == MD_ENTRY_FILE;
    bool is_encoded = strcmp(md_xml_text(texts, page, "EncodingType"), "url") == 0;
    for (md_cursor item; md_xml_next(&page, is_file ? "Contents" : "CommonPrefixes", &item);) {
        const char *key = md_xml_text(texts, item, is_file ? "Key" : "Prefix");
        key = is_encoded ? md_text_unescape(texts, key, true) : key;
        const char *size = md_xml_text(texts, item, "Size");
        const char *tag = md_xml_text(texts, item, "ETag");
        MD_TRY(md_texts_status(texts, error));
        md_entry entry = {kind, .version = tag[0] ? md_key_hash(0, tag, strlen(tag)) | 1 : 0};
        if (!md_text_starts(key, list->folder) || (is_file && !md_text_number(&size, &entry.size)))
            return fail_listing(call, error);
        const char *name = key + strlen(list->folder);
        if (!list->is_deep)
            name = md_text(texts, "%.*s", (int)strcspn(name, "/"), name);
        /* An empty name is the folder's own marker, or lies between two slashes. */
        if (name[0])
            MD_TRY(list->visit(list->context, name, &entry, error));
    }
    return md_texts_status(texts, error);
}

md_status md_s3_list(md_backend *backend, const char *url, const char *start, md_entry_fn *visit,
                     void *context, md_error *error) {
    MD_SCOPED_ARENA texts = {0};
    const char *key = md_s3_key(url), *token = "";
    const char *folder = key[0] && key[strlen(key) - 1] != '/' ? md_text(&texts, "%s/", key) : key;
    listing list = {folder, .is_deep = !start, visit, context};
    const char *query = md_text(
        &texts, "%sencoding-type=url&list-type=2&prefix=%s%s", list.is_deep ? "" : "delimiter=%2F&",
        md_text_escape(&texts, folder, ""), md_text_escape(&texts, md_text_or_empty(start), ""));
    MD_TRY(md_texts_status(&texts, error));
    for (;;) {
        MD_SCOPED_CALL call = {.backend = backend, .url = url, .query = query};
        if (token[0])
            call.query = md_text(&call.texts, "continuation-token=%s&%s",
                                 md_text_escape(&call.texts, token, ""), query);
        MD_TRY(md_call_send(&call, error));
        md_cursor answer = md_s3_answer(&call), page;
        if (!md_xml_next(&answer, "ListBucketResult", &page))
            return fail_listing(&call, error);
        MD_TRY(visit_items(&list, &call, page, MD_ENTRY_FOLDER, error));
        MD_TRY(visit_items(&list, &call, page, MD_ENTRY_FILE, error));
        if (strcmp(md_xml_text(&call.texts, page, "IsTruncated"), "true") != 0)
            return md_texts_status(&call.texts, error);
        const char *last = token;
        token = md_xml_text(&texts, page, "NextContinuationToken");
        if (!token[0] || strcmp(token, last) == 0)
            return fail_listing(&call, error);
    }
}
