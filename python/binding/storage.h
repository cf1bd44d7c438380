enum {
    MOST_OPTIONS = 128
};

/* Options that point into the rest of this, and into the object that they were made from. */
typedef struct storage_options {
    md_storage_options options;
    md_option pairs[MOST_OPTIONS + 1];
} storage_options;

/* A converter for "O&", from what _core.pyi calls a Storage. */
int to_storage_options(PyObject *object, void *result);
