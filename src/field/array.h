/* Lists of numbers as arrays. */
#ifndef MD_FIELD_ARRAY_H
#define MD_FIELD_ARRAY_H

#include "format/rows.h"

/* The type and shape of one that has no null. */
md_status md_list_form(const md_field *field, const md_value *value, md_array *form,
                       md_error *error);

#endif
