/* Reference-counted memory. */
#ifndef MD_BASE_BUFFER_H
#define MD_BASE_BUFFER_H

#include "base/refcount.h"
#include "minimal_dataset.h"

/* Under AddressSanitizer, each buffer and each piece of an arena is an allocation of its exact
 * size, so that an overrun is seen. */
#if defined(__SANITIZE_ADDRESS__)
#define MD_EXACT_ALLOCATIONS 1
#elif defined(__has_feature)
#define MD_EXACT_ALLOCATIONS __has_feature(address_sanitizer)
#else
#define MD_EXACT_ALLOCATIONS 0
#endif

/* From here on, malloc's per-thread heaps would keep much more than is in use. */
#define MD_OWN_MAPPING_BYTES (1 << 20)

struct md_buffer {
    uint8_t *data; /* aligned to 64 bytes */
    size_t size;
    md_refcount refcount;
    /* If set, the last release calls this instead of md_buffer_destroy. */
    void (*recycle)(md_buffer *buffer);
    void *context; /* for `recycle` */
    size_t mapped; /* the length of its own mapping, if it has one; that begins zeroed */
};

/* Uninitialised memory with one holder, or NULL. A large buffer goes back to the system when it is
 * freed, so that the process's size follows what is held. */
md_buffer *md_buffer_new(size_t size);

/* A buffer over memory that stays the caller's, or NULL. */
md_buffer *md_buffer_wrap(void *data, size_t size);

/* Frees it whoever holds it. */
void md_buffer_destroy(md_buffer *buffer);

/* Gives the system the free pages of malloc's per-thread heaps, each of which would otherwise stay
 * as large as it has ever been. */
void md_trim_heaps(void);

/* The type that a local points to, if it holds a buffer, or NULL, until its scope ends. */
#define MD_SCOPED_BUFFER __attribute__((cleanup(md_buffer_release_local))) md_buffer
void md_buffer_release_local(md_buffer **buffer);

#endif
