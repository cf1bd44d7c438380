#include "base/byte_writer.h"

#include "base/numbers.h"

#include <stdarg.h>
#include <stdio.h>

void md_put_printf(md_byte_writer *out, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    md_put_bytes(out, text, MD_MIN((size_t)size, sizeof text - 1));
}

void md_put_json(md_byte_writer *out, const void *text, size_t size) {
    const uint8_t *bytes = text;
    md_put_bytes(out, "\"", 1);
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] < ' ' || bytes[i] == '"' || bytes[i] == '\\')
            md_put_printf(out, "\\u%04x", bytes[i]);
        else
            md_put_bytes(out, &bytes[i], 1);
    }
    md_put_bytes(out, "\"", 1);
}

const char *md_byte_writer_string(md_byte_writer *out) {
    md_put_bytes(out, "", 1);
    if (out->failed)
        return NULL;
    out->bytes.count--;
    return (const char *)out->bytes.items;
}
