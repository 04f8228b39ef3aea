/* The module, its errors, and what all its files use. */
#include "binding.h"

struct hooks hooks;

static PyObject *error_with(chipd_status status, PyObject *message, int32_t member) {
    return PyObject_CallFunction(hooks.make_error, "sNi", chipd_status_name(status), message,
                                 (int)member);
}

static PyObject *raise_error(PyObject *error) {
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *error_of(chipd_status status, int32_t member) {
    const char *message = chipd_error();
    return error_with(status, PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace"),
                      member);
}

bool succeeds(chipd_status status) {
    if (status)
        raise_error(error_of(status, -1));
    return !status;
}

PyObject *refuse(chipd_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *message = PyUnicode_FromFormatV(format, values);
    va_end(values);
    return raise_error(error_with(status, message, -1));
}

void list_add(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item)))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

PyObject *numbers_to_tuple(const int64_t *numbers, size_t count) {
    OWNED *list = PyList_New(0);
    for (size_t i = 0; i < count && list; i++)
        list_add(&list, PyLong_FromLongLong(numbers[i]));
    return list ? PyList_AsTuple(list) : NULL;
}

bool numbers_from_tuple(PyObject *tuple, int64_t numbers[CHIPD_MAX_RANK], uint32_t *count) {
    Py_ssize_t size = PyTuple_Size(tuple);
    if (size > CHIPD_MAX_RANK)
        refuse(CHIPD_ERR_LIMIT, "rank %zd is over the limit of %d", size, CHIPD_MAX_RANK);
    for (Py_ssize_t i = 0; i < size && !PyErr_Occurred(); i++)
        numbers[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    *count = (uint32_t)size;
    return !PyErr_Occurred();
}

PyObject *capsule_create(size_t size, const char *name, PyCapsule_Destructor destroy, void *out) {
    void *memory = PyMem_Calloc(1, size);
    PyObject *capsule = memory ? PyCapsule_New(memory, name, destroy) : PyErr_NoMemory();
    if (capsule)
        memcpy(out, &memory, sizeof memory);
    else
        PyMem_Free(memory);
    return capsule;
}

FUNCTION(setup) {
    struct hooks own;
    if (!PyArg_ParseTuple(given, "OOO!O!O!O!", &own.make_error, &own.echo, &PyType_Type,
                          &own.tensor_type, &PyType_Type, &own.argument_type, &PyType_Type,
                          &own.numpy_array_type, &PyType_Type, &own.numpy_scalar_type))
        return NULL;
    Py_INCREF(given);
    hooks = own;
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyMethodDef methods[] = {METHOD(setup), {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "chipd._native", NULL, -1, methods};
    PyMethodDef *parts[] = {callable_methods, connection_methods, dlpack_methods,
                            job_methods,      memory_methods,     number_methods,
                            run_methods,      type_methods,       worker_methods};
    OWNED *module = PyModule_Create(&definition);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!module || PyModule_AddFunctions(module, parts[i]))
            return NULL;
    OWNED *caller = caller_type_create();
    if (!caller || PyModule_AddObjectRef(module, "Caller", caller) ||
        PyModule_AddIntConstant(module, "MAX_RANK", CHIPD_MAX_RANK))
        return NULL;
    return PyModule_AddStringConstant(module, "VERSION", CHIPD_VERSION) ? NULL : Py_NewRef(module);
}
