/* The library's version and its process-wide limits. Any thread may call. */
#ifndef MD_BASE_SETTINGS_H
#define MD_BASE_SETTINGS_H

#include "minimal_dataset.h"

/* Whether getting `plain` bytes from `stored` ones is over MD_LIMIT_EXPANSION. */
bool md_expands_too_far(uint64_t stored, uint64_t plain);

/* A hash of the limits that can change what a scan finds; 0 while they are the defaults. */
uint64_t md_container_limits_key(void);

#endif
