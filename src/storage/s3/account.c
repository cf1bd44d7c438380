#include "storage/s3/account.h"

#include "base/stop.h"
#include "base/thread.h"
#include "storage/http/remote.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    EARLY_SECONDS = 300
};
#define EARLY_RENEWAL_INTERVAL (10 * MD_SECOND)
#define RENEWAL_POLL (5 * MD_MILLISECOND)

typedef struct md_s3_moved_bucket {
    const char *name, *region;
    const struct md_s3_moved_bucket *earlier;
} moved_bucket;

static bool is_region(const char *name) {
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return size > 0 && !name[size];
}

static void wipe(md_arena *texts) {
    for (size_t i = 0; i < texts->buffers.count; i++)
        explicit_bzero(texts->buffers.items[i]->data, texts->buffers.items[i]->size);
    md_arena_free(texts);
}

static bool are_same(const md_s3_keys *one, const md_s3_keys *other) {
    return strcmp(one->key, other->key) == 0 && strcmp(one->secret, other->secret) == 0 &&
           strcmp(one->token, other->token) == 0;
}

static md_status take_keys(void *taker, const md_option *pairs, md_error *error) {
    md_s3_account *account = taker;
    MD_SCOPED_BY(wipe) md_arena texts = {0};
    md_s3_keys keys = {.key = md_option_text(pairs, "s3.key", "", &texts),
                       .secret = md_option_text(pairs, "s3.secret", "", &texts),
                       .token = md_option_text(pairs, "s3.token", "", &texts)};
    double expires = md_option_number(pairs, "s3.expires", &texts);
    MD_TRY(md_texts_status(&texts, error));
    MD_TRY(md_check_header_text(keys.key, "the access key", error));
    MD_TRY(md_check_header_text(keys.token, "the session token", error));
    if (isnan(expires))
        return md_fail(error, MD_ERROR_ARGUMENT, "s3.expires must be a number");
    md_lock(account);
    keys.generation = account->keys.generation + !are_same(&account->keys, &keys);
    account->keys = keys;
    account->expires = expires;
    md_arena old = account->key_texts;
    account->key_texts = texts;
    texts = old;
    md_unlock(account);
    return MD_OK;
}

md_status md_s3_configure(md_backend *backend, const md_storage_options *options, md_error *error) {
    md_s3_account *account = (md_s3_account *)backend;
    const md_option *pairs = options->pairs;
    MD_TRY(md_configure_endpoint(backend, pairs, "s3.endpoint", error));
    account->region = md_option_text(pairs, "s3.region", "us-east-1", &backend->texts);
    if (!is_region(account->region))
        return md_fail(error, MD_ERROR_ARGUMENT, "\"%s\" is no region's name, such as eu-west-1",
                       account->region);
    account->addressing = md_option_text(pairs, "s3.addressing", "", &backend->texts);
    account->renew = options->renew;
    account->renew_context = options->renew_context;
    account->keys = (md_s3_keys){"", "", "", 0};
    return take_keys(account, pairs, error);
}

void md_s3_destroy(md_backend *backend) {
    wipe(&((md_s3_account *)backend)->key_texts);
}

/* For the thread that has made itself the renewer. */
static md_status run_renewal(md_s3_account *account, md_error *error) {
    md_status status = account->renew(account->renew_context, take_keys, account, error);
    md_lock(account);
    account->next_renewal = md_clock_now() + EARLY_RENEWAL_INTERVAL;
    account->renewer = 0;
    md_unlock(account);
    return status;
}

/* Under the lock. A renewer in another process is one that a fork left behind. */
static bool become_renewer(md_s3_account *account) {
    bool is_free = account->renewer != getpid();
    account->renewer = getpid();
    return is_free;
}

md_status md_s3_keys_get(md_s3_account *account, md_arena *texts, md_s3_keys *keys,
                         md_error *error) {
    const md_s3_keys *held = &account->keys;
    md_lock(account);
    bool is_due = account->renew && account->expires &&
                  account->expires - EARLY_SECONDS < (double)time(NULL) &&
                  md_clock_now() >= account->next_renewal && become_renewer(account);
    md_unlock(account);
    /* The old ones may still work; if not, the refusal leads to another try, and its error. */
    if (is_due && run_renewal(account, error) == MD_ERROR_CANCELLED)
        return MD_ERROR_CANCELLED;
    md_lock(account);
    *keys = (md_s3_keys){md_text(texts, "%s", held->key), md_text(texts, "%s", held->secret),
                         md_text(texts, "%s", held->token), held->generation};
    md_unlock(account);
    return md_texts_status(texts, error);
}

md_status md_s3_keys_replace(md_s3_account *account, uint64_t generation, bool *are_new,
                             md_error *error) {
    for (bool has_asked = !account->renew;;) {
        md_lock(account);
        *are_new = account->keys.generation != generation;
        bool is_mine = !*are_new && !has_asked && become_renewer(account);
        md_unlock(account);
        if (*are_new || has_asked)
            return MD_OK;
        MD_TRY(is_mine ? run_renewal(account, error)
                       : md_stop_sleep_until(md_clock_now() + RENEWAL_POLL, error));
        has_asked = is_mine;
    }
}

const char *md_s3_region_of(md_s3_account *account, const char *bucket) {
    md_lock(account);
    const moved_bucket *moved = account->moved;
    md_unlock(account);
    while (moved && strcmp(moved->name, bucket) != 0)
        moved = moved->earlier;
    return moved ? moved->region : account->region;
}

bool md_s3_region_learn(md_s3_account *account, const char *bucket, const char *region) {
    if (!is_region(region))
        return false;
    md_arena *texts = &account->base.texts;
    md_lock(account);
    moved_bucket found = {md_text(texts, "%s", bucket), md_text(texts, "%s", region),
                          account->moved};
    moved_bucket *kept =
        found.name[0] && found.region[0] ? md_arena_alloc(texts, sizeof *kept) : NULL;
    if (kept)
        account->moved = memcpy(kept, &found, sizeof found);
    md_unlock(account);
    return kept;
}
