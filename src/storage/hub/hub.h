/* The Hugging Face Hub: hf://datasets/OWNER/NAME[@REVISION]/PATH. */
#ifndef MD_STORAGE_HUB_HUB_H
#define MD_STORAGE_HUB_HUB_H

#include "base/byte_writer.h"
#include "base/names.h"
#include "storage/http/credentials.h"

typedef struct md_hub_folder {
    size_t subfolders; /* once it has been listed */
    size_t visits;     /* listings of those */
    pid_t walker;      /* the process in which a thread is listing all below it, or 0 */
    bool is_walked;    /* that has been tried */
    bool is_known;     /* `entries` has all that is in it */
    md_byte_writer entries;
} md_hub_folder;

typedef struct md_hub {
    md_backend base;
    md_credentials credentials;
    md_names urls; /* with no final slash; this and the next are under md_lock */
    MD_VECTOR(md_hub_folder) folders;
} md_hub;

/* For md_backend_kind. Its calls have a query. */
md_status md_hub_list(md_backend *backend, const char *url, const char *start, md_entry_fn *visit,
                      void *context, md_error *error);
void md_hub_forget(md_hub *hub);

#endif
