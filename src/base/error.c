#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(md_error *error, const char *detail) {
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, ": %.*s",
             (int)(sizeof error->message - 3), detail);
}

void md_error_set(md_error *error, md_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    error->system_code = 0;
}

void md_error_set_system(md_error *error, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    char text[128];
    append(error, strerror_r(code, text, sizeof text));
    error->status = code == ENOMEM ? MD_ERROR_MEMORY : MD_ERROR_STORAGE;
    error->system_code = code;
}

void md_error_append(md_error *error, const char *format, ...) {
    size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
}

void md_error_locate(md_error *error, const char *format, ...) {
    char cause[sizeof error->message];
    memcpy(cause, error->message, strlen(error->message) + 1);
    va_list arguments;
    va_start(arguments, format);
    /* A long location must leave room for the cause. */
    vsnprintf(error->message, sizeof error->message / 2, format, arguments);
    va_end(arguments);
    append(error, cause);
}
