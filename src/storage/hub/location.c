#include "storage/hub/location.h"

#include "base/text.h"

#include <string.h>

#define PREFIX "hf://datasets/"

static const char *after_parts(const char *text, int parts) {
    for (text += strcspn(text, "/"); --parts > 0 && *text; text += strcspn(text, "/"))
        text++;
    return text;
}

md_status md_hub_locate(md_arena *texts, const char *url, md_hub_location *found, md_error *error) {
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
