/* Sharing the certificate authorities among connections. libcurl would parse them for each, which
 * takes 20 ms or more. It has no option for this, so it is done through OpenSSL where that is its
 * TLS library. Any thread may call, between md_curl_enter and md_curl_leave. */
#ifndef MD_STORAGE_HTTP_TRUST_H
#define MD_STORAGE_HTTP_TRUST_H

#include <stdbool.h>
#include <stdint.h>

/* Whether some connection has loaded the authorities of the settings with that hash. */
bool md_trust_is_loaded(uint64_t settings);

/* After the options that name the authorities. A connection that `borrows` those which are loaded
 * must do so for all its life, or libcurl would not reuse it. Any other offers its own. */
void md_trust_set_options(void *easy, uint64_t settings, bool borrows);

#endif
