/* The kinds of storage that there are. */
#include "base/numbers.h"
#include "storage/storage.h"

extern const md_backend_kind md_file_backend, md_web_backend, md_s3_backend, md_hub_backend,
    md_driver_backend;

md_status md_storage_new(const md_open_options *options, md_storage **storage, md_error *error) {
    static const md_backend_kind *const kinds[] = {
        &md_file_backend, &md_web_backend, &md_s3_backend, &md_hub_backend, &md_driver_backend};
    static const md_open_options defaults;
    return md_storage_assemble(kinds, MD_COUNT_OF(kinds), options ? options : &defaults, storage,
                               error);
}
