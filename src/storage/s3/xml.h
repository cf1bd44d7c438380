/* As much XML as S3's answers need: elements found by name, in place. */
#ifndef MD_STORAGE_S3_XML_H
#define MD_STORAGE_S3_XML_H

#include "base/cursor.h"
#include "base/text.h"

/* Finds the next whole element of that name, at any depth, and passes over it. */
bool md_xml_next(md_cursor *document, const char *name, md_cursor *contents);

/* The text of the first such element, with its entities replaced; "" if there is none. */
const char *md_xml_text(md_arena *texts, md_cursor document, const char *name);

#endif
