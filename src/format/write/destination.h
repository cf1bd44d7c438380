/* Deciding whether a dataset may be written to a folder, and what it would replace there. */
#ifndef MD_FORMAT_WRITE_DESTINATION_H
#define MD_FORMAT_WRITE_DESTINATION_H

#include "storage/publish.h"

/* Begins a publication at `dest`. `replaced` starts empty, and must outlive it. A folder that is
 * in use is an MD_ERROR_STORAGE with EEXIST. */
md_status md_destination_claim(md_storage *storage, const char *dest, bool overwrite,
                               md_names *replaced, md_publication **publication, md_error *error);

#endif
