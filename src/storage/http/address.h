/* Addresses: http:// and https:// URLs as they are sent, which may hold secrets (RFC 3986). */
#ifndef MD_STORAGE_HTTP_ADDRESS_H
#define MD_STORAGE_HTTP_ADDRESS_H

#include "base/text.h"

/* Beside unreserved ones, the characters that may stand in an address. */
#define MD_ADDRESS_CHARACTERS "/!$&'()*+,;=:@%?[]"

bool md_address_is_web(const char *text);
bool md_address_is_secure(const char *address);

/* Where the host begins and ends, with its port and without any user and password. */
const char *md_address_host(const char *address);
const char *md_address_path(const char *address);

/* Its host, with the port unless that is the usual one: the value of a Host header. */
const char *md_address_authority(md_arena *texts, const char *address);

bool md_address_same_origin(md_arena *texts, const char *one, const char *other);

/* The address that a Location or Link header means. It need not be a web address. */
const char *md_address_resolve(md_arena *texts, const char *base, const char *reference);

/* Tells one resource from another, whatever signature or expiry is in the query. */
uint64_t md_address_hash(const char *address);

#endif
