#include "storage/http/address.h"

#include "base/random.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

bool md_address_is_secure(const char *address) {
    return strncasecmp(address, "https://", strlen("https://")) == 0;
}

bool md_address_is_web(const char *text) {
    return md_address_is_secure(text) || strncasecmp(text, "http://", strlen("http://")) == 0;
}

static const char *after_scheme(const char *address) {
    const char *mark = strstr(address, "://");
    return mark ? mark + strlen("://") : address;
}

const char *md_address_path(const char *address) {
    const char *start = after_scheme(address);
    return start + strcspn(start, "/?#");
}

const char *md_address_host(const char *address) {
    const char *start = after_scheme(address);
    const char *at = memrchr(start, '@', (size_t)(md_address_path(address) - start));
    return at ? at + 1 : start;
}

const char *md_address_authority(md_arena *texts, const char *address) {
    const char *host = md_address_host(address);
    const char *usual = md_address_is_secure(address) ? ":443" : ":80";
    size_t size = (size_t)(md_address_path(address) - host), port_size = strlen(usual);
    if (size > port_size && memcmp(host + size - port_size, usual, port_size) == 0)
        size -= port_size;
    return md_text(texts, "%.*s", (int)size, host);
}

bool md_address_same_origin(md_arena *texts, const char *one, const char *other) {
    return md_address_is_secure(one) == md_address_is_secure(other) &&
           strcasecmp(md_address_authority(texts, one), md_address_authority(texts, other)) == 0;
}

const char *md_address_resolve(md_arena *texts, const char *base, const char *reference) {
    reference = md_text(texts, "%.*s", (int)strcspn(reference, "#"), reference);
    reference = md_text_escape(texts, reference, MD_ADDRESS_CHARACTERS);
    if (reference[strcspn(reference, ":/?")] == ':')
        return reference;
    const char *path = md_address_path(base), *end = path + strcspn(path, "?"), *joint = "";
    if (reference[0] == '/') {
        end = reference[1] == '/' ? base + strcspn(base, "/") : path;
    } else if (reference[0] && reference[0] != '?') {
        const char *slash = memrchr(path, '/', (size_t)(end - path));
        end = slash ? slash : path;
        joint = "/";
    }
    return md_text(texts, "%.*s%s%s", (int)(end - base), base, joint, reference);
}

/* Those of S3, Google Cloud Storage, CloudFront and Azure. */
static bool is_for_signing(const char *parameter) {
    static const char names[] = "AWSAccessKeyId= GoogleAccessId= Signature= Expires= Policy= "
                                "Key-Pair-Id= sig= se= st= skt= ske=";
    char name[sizeof names];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(parameter, "=") + 1, parameter);
    return md_text_starts(name, "X-Amz-") || md_text_starts(name, "X-Goog-") ||
           md_text_is_one_of(name, names);
}

uint64_t md_address_hash(const char *address) {
    const char *part = md_address_host(address);
    size_t size = strcspn(part, "?");
    uint64_t hash = md_key_hash(0, part, size);
    while (part[size]) {
        part += size + 1;
        size = strcspn(part, "&");
        if (!is_for_signing(part))
            hash = md_key_hash(hash, part, size);
    }
    return hash;
}
