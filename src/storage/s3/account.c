#include "storage/s3/account.h"

#include "base/stop.h"
#include "base/thread.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EARLY_SECONDS = 300
};
#define EARLY_REFRESH_INTERVAL (10 * MD_SECOND)
#define REFRESH_POLL (5 * MD_MILLISECOND)

static bool is_region(const char *name) {
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return size > 0 && !name[size];
}

static md_status check_credentials(md_credentials *given, md_error *error) {
    given->key[sizeof given->key - 1] = '\0';
    given->secret[sizeof given->secret - 1] = '\0';
    given->token[sizeof given->token - 1] = '\0';
    MD_TRY(md_check_header_text(given->key, "the access key", error));
    return md_check_header_text(given->token, "the session token", error);
}

md_status md_s3_account_init(md_s3_account *account, md_client *client,
                             const md_storage_options *options, md_error *error) {
    if (options->s3_endpoint)
        MD_TRY(md_client_endpoint(client, options->s3_endpoint, &account->endpoint, error));
    account->region =
        md_text(&account->texts, "%s", options->s3_region ? options->s3_region : "us-east-1");
    MD_TRY(md_texts_status(&account->texts, error));
    if (!is_region(account->region))
        return md_fail(error, MD_ERROR_ARGUMENT, "\"%s\" is no region's name, such as eu-west-1",
                       account->region);
    account->addressing = options->s3_addressing;
    account->refresh = options->refresh;
    account->refresh_context = options->refresh_context;
    if (options->credentials)
        account->credentials = *options->credentials;
    return check_credentials(&account->credentials, error);
}

void md_s3_account_free(md_s3_account *account) {
    explicit_bzero(&account->credentials, sizeof account->credentials);
    md_names_free(&account->buckets);
    free(account->regions.items);
    md_texts_free(&account->texts);
}

static bool are_same(const md_credentials *one, const md_credentials *other) {
    return strcmp(one->key, other->key) == 0 && strcmp(one->secret, other->secret) == 0 &&
           strcmp(one->token, other->token) == 0;
}

/* For the thread that has made itself the refresher. */
static md_status run_refresh(md_s3_account *account, md_error *error) {
    md_credentials fresh = {0};
    md_status status = account->refresh(account->refresh_context, &fresh, error);
    if (status == MD_OK)
        status = check_credentials(&fresh, error);
    md_lock(account);
    if (status == MD_OK) {
        account->generation += !are_same(&account->credentials, &fresh);
        account->credentials = fresh;
    }
    account->next_refresh = md_clock_now() + EARLY_REFRESH_INTERVAL;
    account->refresher = 0;
    md_unlock(account);
    explicit_bzero(&fresh, sizeof fresh);
    return status;
}

/* Under the lock. A refresher in another process is one that a fork left behind. */
static bool become_refresher(md_s3_account *account) {
    bool is_free = account->refresher != getpid();
    account->refresher = getpid();
    return is_free;
}

md_status md_s3_keys_get(md_s3_account *account, md_texts *texts, md_s3_keys *keys,
                         md_error *error) {
    const md_credentials *held = &account->credentials;
    md_lock(account);
    bool is_due = account->refresh && held->expires && held->expires - EARLY_SECONDS < time(NULL) &&
                  md_clock_now() >= account->next_refresh && become_refresher(account);
    md_unlock(account);
    /* The old ones may still work; if not, the refusal leads to another try, and its error. */
    if (is_due && run_refresh(account, error) == MD_ERROR_CANCELLED)
        return MD_ERROR_CANCELLED;
    md_lock(account);
    *keys = (md_s3_keys){md_text(texts, "%s", held->key), md_text(texts, "%s", held->secret),
                         md_text(texts, "%s", held->token), account->generation};
    md_unlock(account);
    return md_texts_status(texts, error);
}

md_status md_s3_keys_replace(md_s3_account *account, uint64_t generation, bool *are_new,
                             md_error *error) {
    for (bool has_asked = !account->refresh;;) {
        md_lock(account);
        *are_new = account->generation != generation;
        bool is_mine = !*are_new && !has_asked && become_refresher(account);
        md_unlock(account);
        if (*are_new || has_asked)
            return MD_OK;
        MD_TRY(is_mine ? run_refresh(account, error)
                       : md_stop_sleep_until(md_clock_now() + REFRESH_POLL, error));
        has_asked = is_mine;
    }
}

const char *md_s3_region_of(md_s3_account *account, const char *bucket) {
    md_lock(account);
    int64_t number = md_names_find(&account->buckets, bucket, strlen(bucket));
    const char *region = number < 0 ? account->region : account->regions.items[number];
    md_unlock(account);
    return region;
}

bool md_s3_region_learn(md_s3_account *account, const char *bucket, const char *region) {
    if (!is_region(region))
        return false;
    md_error ignored;
    int64_t number;
    md_lock(account);
    const char *kept = md_text(&account->texts, "%s", region);
    bool is_noted =
        kept[0] && md_vector_reserve(&account->regions, 1, &ignored) == MD_OK &&
        md_names_add(&account->buckets, bucket, strlen(bucket), &number, &ignored) == MD_OK;
    if (is_noted) {
        account->regions.items[number] = kept;
        account->regions.count = account->buckets.texts.count;
    }
    md_unlock(account);
    return is_noted;
}
