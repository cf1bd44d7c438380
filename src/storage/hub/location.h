/* The parts of hf://datasets/OWNER/NAME[@REVISION]/PATH. */
#ifndef MD_STORAGE_HUB_LOCATION_H
#define MD_STORAGE_HUB_LOCATION_H

#include "base/arena.h"

typedef struct md_hub_location {
    const char *repository, *revision, *path; /* as plain text, with no final slash */
} md_hub_location;

/* They lie in `texts`. */
md_status md_hub_locate(md_arena *texts, const char *url, md_hub_location *found, md_error *error);

#endif
