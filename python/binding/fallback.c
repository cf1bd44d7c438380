/* The fallback decoder, which calls Pillow from the library's threads. */
#include "binding.h"

#include <stdlib.h>
#include <string.h>

static PyObject *python_decoder; /* under the GIL */

static md_status take_failure(md_error *error) {
    return take_exception(error, MD_ERROR_SAMPLE, "Pillow could not decode it");
}

/* `result` is (height, width, pixels, orientation, is_deep). */
static md_status take_pixels(PyObject *result, md_rgb_image *image, md_error *error) {
    const char *pixels;
    Py_ssize_t size;
    int is_deep;
    if (!PyArg_Parse(result, "(iiy#ip)", &image->height, &image->width, &pixels, &size,
                     &image->orientation, &is_deep))
        return take_failure(error);
    image->is_deep = is_deep;
    if (image->height < 1 || size < 1 ||
        size != (image->mode ? 4 : 3) * (Py_ssize_t)image->height * image->width)
        return set_error(error, MD_ERROR_SAMPLE, "Pillow did not give an RGB image");
    image->pixels = malloc((size_t)size);
    if (!image->pixels)
        return set_error(error, MD_ERROR_MEMORY, "out of memory");
    memcpy(image->pixels, pixels, (size_t)size);
    return MD_OK;
}

static md_status decode(const char *kind, const void *data, size_t size, bool exif_rotate,
                        md_rgb_image *image, md_error *error) {
    (void)exif_rotate; /* it gives the orientation instead */
    PyGILState_STATE gil;
    if (!enter_python(&gil))
        return set_error(error, MD_ERROR_CANCELLED,
                         "Python is exiting, so Pillow cannot decode it");
    PyObject *result =
        PyObject_CallFunction(python_decoder, "sy#zK", kind, (const char *)data, (Py_ssize_t)size,
                              image->clips_16_bits ? "clipped" : image->mode,
                              (unsigned long long)md_limit_get(MD_LIMIT_PIXELS));
    md_status status = result ? take_pixels(result, image, error) : take_failure(error);
    Py_XDECREF(result);
    leave_python(gil);
    return status;
}

static PyObject *start_fallback_decoder(PyObject *Py_UNUSED(module), PyObject *decoder) {
    /* An earlier one is never released: a call may be using it. */
    python_decoder = Py_NewRef(decoder);
    md_fallback_decoder_set(decode);
    Py_RETURN_NONE;
}

PyMethodDef fallback_functions[] = {METHOD(start_fallback_decoder, METH_O), {0}};
