/* Callables and their signatures. */
#include "client/python/native/callable.h"

#include "client/python/native/objects.h"
#include "client/python/native/record.h"
#include "client/python/native/wait.h"

#define CALLABLE "chipd.callable"

int to_callable(PyObject *capsule, void *out) {
    const chipd_callable **callable = out;
    *callable = PyCapsule_GetPointer(capsule, CALLABLE);
    return *callable != NULL;
}

static void callable_destroy(PyObject *capsule) {
    chipd_callable_destroy(PyCapsule_GetPointer(capsule, CALLABLE));
}

PyObject *callable_wrap(chipd_callable *callable, bool is_made) {
    PyObject *capsule = is_made ? PyCapsule_New(callable, CALLABLE, callable_destroy) : NULL;
    if (!capsule)
        chipd_callable_destroy(callable);
    return capsule;
}

/* describe_shape() returns a list of the parameter's axes, or None if its shape is not checked. */
static PyObject *describe_shape(const chipd_parameter *parameter) {
    if (parameter->rank < 0)
        Py_RETURN_NONE;
    PyObject *list = PyList_New(0);
    for (int32_t i = 0; i < parameter->rank && list; i++) {
        const chipd_dimension *axis = &parameter->shape[i];
        list_add(&list, Py_BuildValue("zLi", axis->name, axis->size, axis->variadic));
    }
    return list;
}

static PyObject *describe_parameter(const chipd_parameter *parameter) {
    return Py_BuildValue("siiNzINiK", parameter->name, parameter->direction, parameter->dtype,
                         record_text(parameter->record), parameter->type_name, parameter->lanes,
                         describe_shape(parameter), parameter->kind, parameter->element_bytes);
}

PyObject *signature_describe(const chipd_signature *signature) {
    if (!signature)
        Py_RETURN_NONE;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; i < chipd_signature_count(signature) && list; i++)
        list_add(&list, describe_parameter(chipd_signature_parameter(signature, i)));
    return Py_BuildValue("sN", chipd_signature_text(signature), list);
}

FUNCTION(kernel_create, "binary, path, format, name, entry, options, signature, headers, /",
         "Returns a kernel made of the bytes `binary`, or of the file at `path`.") {
    chipd_kernel_spec spec = *CHIPD_KERNEL_SPEC();
    PyObject *pairs;
    Py_ssize_t path_size;
    if (!PyArg_ParseTuple(given, "z#z#izzzzO!", &spec.binary, &spec.binary_size, &spec.path,
                          &path_size, &spec.format, &spec.name, &spec.entry, &spec.options,
                          &spec.signature, &PyTuple_Type, &pairs))
        return NULL;
    spec.header_count = (size_t)PyTuple_Size(pairs);
    FREED chipd_header *headers = PyMem_Calloc(spec.header_count, sizeof *headers);
    if (!headers)
        return PyErr_NoMemory();
    for (size_t i = 0; i < spec.header_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, (Py_ssize_t)i), "ss", &headers[i].name,
                              &headers[i].text))
            return NULL;
    spec.headers = headers;
    chipd_callable *made = NULL;
    bool is_made = WITHOUT_GIL(NULL, chipd_kernel_create(&spec, &made));
    return callable_wrap(made, is_made);
}

FUNCTION(kernel_combine, "first, second, /",
         "Returns one kernel for both backends, made of a kernel for each.") {
    const chipd_callable *first, *second;
    if (!PyArg_ParseTuple(given, "O&O&", to_callable, &first, to_callable, &second))
        return NULL;
    chipd_callable *made = NULL;
    bool is_made = WITHOUT_GIL(NULL, chipd_kernel_combine(first, second, &made));
    return callable_wrap(made, is_made);
}

FUNCTION(composite_create, "binary, name, entry, signature, children, /",
         "Returns a composite made of a shared object and its children.") {
    chipd_composite_spec spec = *CHIPD_COMPOSITE_SPEC();
    PyObject *tuples;
    if (!PyArg_ParseTuple(given, "y#zzzO!", &spec.binary, &spec.binary_size, &spec.name,
                          &spec.entry, &spec.signature, &PyTuple_Type, &tuples))
        return NULL;
    spec.child_count = (size_t)PyTuple_Size(tuples);
    FREED chipd_child *children = PyMem_Calloc(spec.child_count, sizeof *children);
    if (!children)
        return PyErr_NoMemory();
    for (size_t i = 0; i < spec.child_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuples, (Py_ssize_t)i), "izO&", &children[i].id,
                              &children[i].name, to_callable, &children[i].kernel))
            return NULL;
    spec.children = children;
    chipd_callable *made = NULL;
    bool is_made = WITHOUT_GIL(NULL, chipd_composite_create(&spec, &made));
    return callable_wrap(made, is_made);
}

FUNCTION(callable_parse, "data, /", "Returns the callable that these bytes hold.") {
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(given, "y#", &bytes, &size))
        return NULL;
    chipd_callable *made = NULL;
    bool is_made = WITHOUT_GIL(NULL, chipd_callable_parse(bytes, (size_t)size, &made));
    return callable_wrap(made, is_made);
}

FUNCTION(callable_load, "path, /", "Returns the callable that a file holds.") {
    const char *path;
    if (!PyArg_ParseTuple(given, "y", &path))
        return NULL;
    chipd_callable *made = NULL;
    bool is_made = WITHOUT_GIL(NULL, chipd_callable_load(path, &made));
    return callable_wrap(made, is_made);
}

FUNCTION(callable_save, "callable, path, /", "Writes a callable to a file.") {
    const chipd_callable *callable;
    const char *path;
    if (!PyArg_ParseTuple(given, "O&y", to_callable, &callable, &path) ||
        !WITHOUT_GIL(NULL, chipd_callable_save(callable, path)))
        return NULL;
    Py_RETURN_NONE;
}

/* serialize() returns the callable's bytes, or None for NULL. */
static PyObject *serialize(const chipd_callable *callable) {
    if (!callable)
        Py_RETURN_NONE;
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    return PyBytes_FromStringAndSize(info->bytes, (Py_ssize_t)info->size);
}

FUNCTION(callable_bytes, "callable, /", "Returns the bytes that the callable's file would hold.") {
    const chipd_callable *callable;
    if (!PyArg_ParseTuple(given, "O&", to_callable, &callable))
        return NULL;
    return serialize(callable);
}

FUNCTION(callable_identity, "callable, /", "Returns a callable's hash and its format's code.") {
    const chipd_callable *callable;
    if (!PyArg_ParseTuple(given, "O&", to_callable, &callable))
        return NULL;
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    return Py_BuildValue("y#i", info->hash, (Py_ssize_t)sizeof info->hash, info->format);
}

FUNCTION(callable_inspect, "callable, /",
         "Returns a callable's binary, name, entry, options, device, backend, signature,\n"
         "children, headers and alternative.") {
    const chipd_callable *callable;
    if (!PyArg_ParseTuple(given, "O&", to_callable, &callable))
        return NULL;
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    PyObject *children = PyList_New(0);
    for (size_t i = 0; i < info->child_count && children; i++) {
        const chipd_child *child = &info->children[i];
        list_add(&children, Py_BuildValue("isN", child->id, child->name, serialize(child->kernel)));
    }
    PyObject *headers = PyList_New(0);
    for (size_t i = 0; i < info->header_count && headers; i++)
        list_add(&headers, PyUnicode_DecodeFSDefault(info->headers[i]));
    const char *binary = info->binary ? info->binary : "";
    return Py_BuildValue("y#sssssNNNN", binary, (Py_ssize_t)info->binary_size, info->name,
                         info->entry, info->options, info->device, info->backend,
                         signature_describe(info->signature), children, headers,
                         serialize(info->alternative));
}

PyMethodDef callable_methods[] = {
    METHOD(kernel_create),    METHOD(kernel_combine),
    METHOD(composite_create), METHOD(callable_parse),
    METHOD(callable_load),    METHOD(callable_save),
    METHOD(callable_bytes),   METHOD(callable_identity),
    METHOD(callable_inspect), {NULL},
};
