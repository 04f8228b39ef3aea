/* Turning the library's statuses into the package's exceptions. */
#include "client/python/native/error.h"

#include "client/python/native/hooks.h"

/* create_with_message() takes over the message, which may be NULL after a failure. */
static PyObject *create_with_message(chipd_status status, PyObject *message, int32_t member) {
    return PyObject_CallFunction(hooks.make_error, "sNi", chipd_status_name(status), message,
                                 (int)member);
}

/* raise_object() takes over the exception. If that is NULL, another is set already. */
static void raise_object(PyObject *error) {
    if (!error)
        return;
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_DECREF(error);
}

PyObject *error_create(chipd_status status, int32_t member) {
    assert(status != CHIPD_OK);
    const char *text = chipd_error();
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    return create_with_message(status, message, member);
}

void error_raise(chipd_status status, int32_t member) {
    raise_object(error_create(status, member));
}

bool error_check(chipd_status status) {
    if (status)
        error_raise(status, NO_MEMBER);
    return status == CHIPD_OK;
}

PyObject *error_format(chipd_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *message = PyUnicode_FromFormatV(format, values);
    va_end(values);
    raise_object(create_with_message(status, message, NO_MEMBER));
    return NULL;
}
