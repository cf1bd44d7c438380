enum {
    MOST_HEADERS = 64
};

/* Options that point into the rest of this, and into the object that they were made from. */
typedef struct storage_options {
    md_storage_options options;
    md_credentials credentials;
    const char *headers[MOST_HEADERS];
} storage_options;

/* A converter for "O&", from a CoreOptions. */
int to_storage_options(PyObject *object, void *result);
