#include "storage/http/credentials.h"

#include "base/numbers.h"
#include "base/stop.h"
#include "base/thread.h"
#include "storage/http/client.h"

#include <math.h>
#include <unistd.h>

enum {
    EARLY_SECONDS = 300
};
#define EARLY_RENEWAL_INTERVAL (10 * MD_SECOND)
#define RENEWAL_POLL (5 * MD_MILLISECOND)

static void wipe(md_arena *texts) {
    for (size_t i = 0; i < texts->buffers.count; i++)
        explicit_bzero(texts->buffers.items[i]->data, texts->buffers.items[i]->size);
    md_arena_free(texts);
}

static bool are_same(const md_keys *one, const md_keys *other) {
    return strcmp(one->key, other->key) == 0 && strcmp(one->secret, other->secret) == 0 &&
           strcmp(one->token, other->token) == 0;
}

static md_status take_keys(void *taker, const md_option *pairs, md_error *error) {
    md_credentials *credentials = taker;
    MD_SCOPED_BY(wipe) md_arena texts = {0};
    md_keys keys = {
        .key = md_option_text(pairs, md_text(&texts, "%s.key", credentials->service), "", &texts),
        .secret =
            md_option_text(pairs, md_text(&texts, "%s.secret", credentials->service), "", &texts),
        .token =
            md_option_text(pairs, md_text(&texts, "%s.token", credentials->service), "", &texts)};
    double expires =
        md_option_number(pairs, md_text(&texts, "%s.expires", credentials->service), &texts);
    MD_TRY(md_texts_status(&texts, error));
    MD_TRY(md_check_header_text(keys.key, "the access key", error));
    MD_TRY(md_check_header_text(keys.token, "the token", error));
    if (isnan(expires))
        return md_fail(error, MD_ERROR_ARGUMENT, "%s.expires must be a number",
                       credentials->service);
    md_lock(credentials);
    keys.generation = credentials->keys.generation + !are_same(&credentials->keys, &keys);
    credentials->keys = keys;
    credentials->expires = expires;
    md_arena old = credentials->texts;
    credentials->texts = texts;
    texts = old;
    md_unlock(credentials);
    return MD_OK;
}

md_status md_credentials_init(md_credentials *credentials, const char *service,
                              const md_storage_options *options, md_error *error) {
    *credentials =
        (md_credentials){service, options->renew, options->renew_context, .keys = {"", "", "", 0}};
    return take_keys(credentials, options->pairs, error);
}

void md_credentials_free(md_credentials *credentials) {
    wipe(&credentials->texts);
}

/* For the thread that has made itself the renewer. */
static md_status run_renewal(md_credentials *credentials, md_error *error) {
    md_status status =
        credentials->renew(credentials->renew_context, take_keys, credentials, error);
    md_lock(credentials);
    credentials->next_renewal = md_clock_now() + EARLY_RENEWAL_INTERVAL;
    credentials->renewer = 0;
    md_unlock(credentials);
    return status;
}

/* Under the lock. A renewer in another process is one that a fork left behind. */
static bool become_renewer(md_credentials *credentials) {
    bool is_free = credentials->renewer != getpid();
    credentials->renewer = getpid();
    return is_free;
}

md_status md_keys_get(md_credentials *credentials, md_arena *texts, md_keys *keys,
                      md_error *error) {
    const md_keys *held = &credentials->keys;
    md_lock(credentials);
    bool is_due = credentials->renew && credentials->expires &&
                  credentials->expires - EARLY_SECONDS < (double)time(NULL) &&
                  md_clock_now() >= credentials->next_renewal && become_renewer(credentials);
    md_unlock(credentials);
    /* The old ones may still work; if not, the refusal leads to another try, and its error. */
    if (is_due && run_renewal(credentials, error) == MD_ERROR_CANCELLED)
        return MD_ERROR_CANCELLED;
    md_lock(credentials);
    *keys = (md_keys){md_text(texts, "%s", held->key), md_text(texts, "%s", held->secret),
                      md_text(texts, "%s", held->token), held->generation};
    md_unlock(credentials);
    return md_texts_status(texts, error);
}

md_status md_keys_replace(md_credentials *credentials, uint64_t generation, bool *are_new,
                          md_error *error) {
    for (bool has_asked = !credentials->renew;;) {
        md_lock(credentials);
        *are_new = credentials->keys.generation != generation;
        bool is_mine = !*are_new && !has_asked && become_renewer(credentials);
        md_unlock(credentials);
        if (*are_new || has_asked)
            return MD_OK;
        MD_TRY(is_mine ? run_renewal(credentials, error)
                       : md_stop_sleep_until(md_clock_now() + RENEWAL_POLL, error));
        has_asked = is_mine;
    }
}

bool md_keys_appear_in(const md_keys *keys, const char *text) {
    const char *secrets[] = {keys->key, keys->secret, keys->token};
    for (size_t i = 0; i < MD_COUNT_OF(secrets); i++) {
        if (secrets[i][0] && strstr(text, secrets[i]))
            return true;
    }
    return false;
}
