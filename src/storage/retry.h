/* Trying a request again. */
#ifndef MD_STORAGE_RETRY_H
#define MD_STORAGE_RETRY_H

#include "base/error.h"

/* `given` is the user's number, or 0. A server that has never answered is likelier a mistake. */
int md_attempts_allowed(int given, bool has_answered);

/* For a failure that is already in `error`: waits before another attempt, and at least until
 * `earliest`; or else adds to the message that there are none left, and fails. */
md_status md_back_off(int failures, int allowed, int64_t earliest, md_error *error);

#endif
