/* Callables and their signatures. */
#include "binding.h"

#define CALLABLE "chipd.callable"

int to_callable(PyObject *capsule, void *out) {
    return (*(const chipd_callable **)out = PyCapsule_GetPointer(capsule, CALLABLE)) != NULL;
}

static void destroy_callable(PyObject *capsule) {
    chipd_callable_destroy(PyCapsule_GetPointer(capsule, CALLABLE));
}

PyObject *callable_wrap(chipd_callable *callable, bool is_made) {
    PyObject *capsule = is_made ? PyCapsule_New(callable, CALLABLE, destroy_callable) : NULL;
    if (!capsule)
        chipd_callable_destroy(callable);
    return capsule;
}

/* `call` makes `made`. */
#define MAKE(call)                              \
    __extension__({                             \
        chipd_callable *made = NULL;            \
        bool is_made = WITHOUT_GIL(NULL, call); \
        callable_wrap(made, is_made);           \
    })

static PyObject *describe_shape(const chipd_parameter *parameter) {
    if (parameter->rank < 0)
        Py_RETURN_NONE;
    PyObject *list = PyList_New(0);
    for (const chipd_dimension *at = parameter->shape;
         list && at < parameter->shape + parameter->rank; at++)
        list_add(&list, Py_BuildValue("zLi", at->name, at->size, at->variadic));
    return list;
}

PyObject *signature_describe(const chipd_signature *signature) {
    if (!signature)
        Py_RETURN_NONE;
    PyObject *list = PyList_New(0);
    const chipd_parameter *at;
    for (size_t i = 0; list && (at = chipd_signature_parameter(signature, i)); i++)
        list_add(&list, Py_BuildValue("siiNzINiK", at->name, at->direction, at->dtype,
                                      record_text(at->record), at->type_name, at->lanes,
                                      describe_shape(at), at->kind, at->element_bytes));
    return Py_BuildValue("sN", chipd_signature_text(signature), list);
}

static void free_memory(void *pointer) {
    PyMem_Free(*(void **)pointer);
}

FUNCTION(kernel_create) {
    chipd_kernel_spec spec = *CHIPD_KERNEL_SPEC();
    PyObject *listed;
    Py_ssize_t path_size;
    if (!PyArg_ParseTuple(given, "z#z#izzzzO!", &spec.binary, &spec.binary_size, &spec.path,
                          &path_size, &spec.format, &spec.name, &spec.entry, &spec.options,
                          &spec.signature, &PyTuple_Type, &listed))
        return NULL;
    spec.header_count = (size_t)PyTuple_Size(listed);
    CLEANUP(free_memory) chipd_header *headers = PyMem_Calloc(spec.header_count, sizeof *headers);
    if (!(spec.headers = headers))
        return PyErr_NoMemory();
    for (size_t i = 0; i < spec.header_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(listed, (Py_ssize_t)i), "ss", &headers[i].name,
                              &headers[i].text))
            return NULL;
    return MAKE(chipd_kernel_create(&spec, &made));
}

FUNCTION(kernel_combine) {
    const chipd_callable *first, *second;
    if (!PyArg_ParseTuple(given, "O&O&", to_callable, &first, to_callable, &second))
        return NULL;
    return MAKE(chipd_kernel_combine(first, second, &made));
}

FUNCTION(composite_create) {
    chipd_composite_spec spec = *CHIPD_COMPOSITE_SPEC();
    PyObject *listed;
    if (!PyArg_ParseTuple(given, "y#zzzO!", &spec.binary, &spec.binary_size, &spec.name,
                          &spec.entry, &spec.signature, &PyTuple_Type, &listed))
        return NULL;
    spec.child_count = (size_t)PyTuple_Size(listed);
    CLEANUP(free_memory) chipd_child *children = PyMem_Calloc(spec.child_count, sizeof *children);
    if (!(spec.children = children))
        return PyErr_NoMemory();
    for (size_t i = 0; i < spec.child_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(listed, (Py_ssize_t)i), "izO&", &children[i].id,
                              &children[i].name, to_callable, &children[i].kernel))
            return NULL;
    return MAKE(chipd_composite_create(&spec, &made));
}

FUNCTION(callable_parse) {
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(given, "y#", &bytes, &size))
        return NULL;
    return MAKE(chipd_callable_parse(bytes, (size_t)size, &made));
}

FUNCTION(callable_load) {
    const char *path;
    return PyArg_ParseTuple(given, "y", &path) ? MAKE(chipd_callable_load(path, &made)) : NULL;
}

FUNCTION(callable_save) {
    const chipd_callable *callable;
    const char *path;
    if (!PyArg_ParseTuple(given, "O&y", to_callable, &callable, &path) ||
        !WITHOUT_GIL(NULL, chipd_callable_save(callable, path)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *serialize(const chipd_callable *callable) {
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    return Py_BuildValue("y#", info ? info->bytes : NULL, info ? (Py_ssize_t)info->size : 0);
}

FUNCTION(callable_bytes) {
    const chipd_callable *callable;
    return PyArg_ParseTuple(given, "O&", to_callable, &callable) ? serialize(callable) : NULL;
}

FUNCTION(callable_identity) {
    const chipd_callable *callable;
    if (!PyArg_ParseTuple(given, "O&", to_callable, &callable))
        return NULL;
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    return Py_BuildValue("y#i", info->hash, (Py_ssize_t)sizeof info->hash, info->format);
}

FUNCTION(callable_inspect) {
    const chipd_callable *callable;
    if (!PyArg_ParseTuple(given, "O&", to_callable, &callable))
        return NULL;
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    PyObject *children = PyList_New(0), *headers = PyList_New(0);
    for (size_t i = 0; i < info->child_count && children; i++)
        list_add(&children, Py_BuildValue("isN", info->children[i].id, info->children[i].name,
                                          serialize(info->children[i].kernel)));
    for (size_t i = 0; i < info->header_count && headers; i++)
        list_add(&headers, PyUnicode_DecodeFSDefault(info->headers[i]));
    return Py_BuildValue("y#sssssNNNN", info->binary ? info->binary : "",
                         (Py_ssize_t)info->binary_size, info->name, info->entry, info->options,
                         info->device, info->backend, signature_describe(info->signature), children,
                         headers, serialize(info->alternative));
}

PyMethodDef callable_methods[] = {METHOD(kernel_create),    METHOD(kernel_combine),
                                  METHOD(composite_create), METHOD(callable_parse),
                                  METHOD(callable_load),    METHOD(callable_save),
                                  METHOD(callable_bytes),   METHOD(callable_identity),
                                  METHOD(callable_inspect), {NULL}};
