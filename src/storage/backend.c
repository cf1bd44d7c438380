#include "storage/backend.h"

#include "base/json.h"
#include "base/thread.h"

#include <math.h>
#include <string.h>

md_status md_entry_check(md_entry *known, const md_entry *now, const char *path, md_error *error) {
    md_lock(known);
    bool is_same = now->contents == known->contents &&
                   (now->version == known->version || now->attributes != known->attributes);
    /* Another thread may have looked later, and got here first. */
    if (is_same && now->modified >= known->modified)
        *known = *now;
    md_unlock(known);
    return is_same ? MD_OK : md_fail_changed(path, error);
}

md_status md_backend_open(md_backend *backend, md_storage *storage, const char *url,
                          md_object **object, md_error *error) {
    md_object *opened = calloc(1, backend->kind->object_size);
    if (!opened)
        return md_fail_memory(error);
    *opened = (md_object){storage, backend, .url = strdup(url)};
    md_status status = opened->url ? backend->kind->open(opened, error) : md_fail_memory(error);
    if (status == MD_OK)
        *object = opened;
    else
        md_object_close(opened);
    return status;
}

void md_object_close(md_object *object) {
    if (!object)
        return;
    object->backend->kind->close(object);
    free(object->url);
    free(object);
}

md_traffic *md_storage_traffic(void) {
    static _Thread_local md_traffic traffic;
    return &traffic;
}

const char *md_option_text(const md_option *pairs, const char *key, const char *otherwise,
                           md_arena *texts) {
    for (; pairs && pairs->key; pairs++) {
        if (pairs->value && strcmp(pairs->key, key) == 0) {
            const char *copy = md_arena_text(texts, pairs->value, strlen(pairs->value));
            return copy ? copy : otherwise;
        }
    }
    return otherwise;
}

double md_option_number(const md_option *pairs, const char *key, md_arena *texts) {
    const char *text = md_option_text(pairs, key, "0", texts);
    md_json value;
    double number;
    return md_json_parse(text, strlen(text), &value) && md_json_real(value, &number) ? number : NAN;
}
