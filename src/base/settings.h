/* The library's version and its process-wide limits. Any thread may call. */
#ifndef MD_BASE_SETTINGS_H
#define MD_BASE_SETTINGS_H

#include "minimal_dataset.h"

/* Whether getting `plain` bytes from `stored` ones is over MD_LIMIT_EXPANSION. */
bool md_expands_too_far(uint64_t stored, uint64_t plain);

#endif
