/* What Hugging Face `datasets` says of a file's columns. Any thread may call. */
#ifndef MD_FORMAT_COLUMNAR_HUGGINGFACE_H
#define MD_FORMAT_COLUMNAR_HUGGINGFACE_H

#include "base/json.h"
#include "format/columnar/tree.h"

#define MD_HUGGINGFACE_METADATA "huggingface"

typedef struct md_features md_features;

/* Marks images, names classes and shapes arrays. The fields then borrow from `features`, which is
 * to be released after a failure too. Metadata that makes no sense is ignored. */
md_status md_features_apply(md_cursor json, md_field *fields, size_t count, md_features **features,
                            md_error *error);
void md_features_release(md_features *features);

/* Sets a field's `shape`, in `arena`, and `dims`, if `owner` has a "shape" that makes sense. */
void md_shape_from_json(md_json owner, md_arena *arena, md_field *field);

#endif
