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
