/* NumPy's arrays and scalars inside records. */
#ifndef MD_FORMAT_RECORDS_NUMPY_H
#define MD_FORMAT_RECORDS_NUMPY_H

#include "format/records/node.h"

/* Makes `node` an MD_NODE_ARRAY, a plain number where `shape` is empty, or an MD_NODE_OTHER where
 * the three describe no array of numbers. `dtype` is text such as "<f4". */
md_status md_numpy_node(md_record *record, md_node dtype, md_node shape, md_node data,
                        md_node *node, md_error *error);

#endif
