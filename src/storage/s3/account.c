#include "storage/s3/account.h"

#include "base/thread.h"
#include "storage/http/remote.h"

#include <string.h>

typedef struct md_s3_moved_bucket {
    const char *name, *region;
    const struct md_s3_moved_bucket *earlier;
} moved_bucket;

static bool is_region(const char *name) {
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return size > 0 && !name[size];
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
    return md_credentials_init(&account->credentials, "s3", options, error);
}

void md_s3_destroy(md_backend *backend) {
    md_credentials_free(&((md_s3_account *)backend)->credentials);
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
