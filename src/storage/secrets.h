/* A web address may hold a password or a signature. Those are set aside when a table is opened, so
 * that no name, message, index or state above the storage can ever contain one. */
#ifndef MD_STORAGE_SECRETS_H
#define MD_STORAGE_SECRETS_H

#include "base/names.h"
#include "storage/net/text.h"

/* A zeroed one is empty. Any number of threads may reveal while none conceals. */
typedef struct md_secrets {
    md_names shown;                /* with no final slash */
    MD_VECTOR(const char *) given; /* for each of those */
    md_texts texts;
} md_secrets;

/* As md_storage_conceal. */
md_status md_secrets_conceal(md_secrets *secrets, const char *given, const char **url,
                             md_error *error);

/* The address to send for a web url that was concealed, or for a name below one, which is taken as
 * plain text and gets the same query. Sets `login`, unless that is NULL, to "user:password" or "".
 */
const char *md_secrets_reveal(const md_secrets *secrets, md_texts *texts, const char *url,
                              const char **login);

void md_secrets_free(md_secrets *secrets);

#endif
