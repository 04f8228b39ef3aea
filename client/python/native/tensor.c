/* Reading a Python object as a chipd_tensor. */
#include "client/python/native/tensor.h"

#include "client/python/native/error.h"
#include "client/python/native/hooks.h"
#include "client/python/native/objects.h"
#include "client/python/native/record.h"

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's axes are used as they are");

static chipd_dtype complex_type_of_size(Py_ssize_t size) {
    if (size == 8)
        return CHIPD_C64;
    return size == 16 ? CHIPD_C128 : CHIPD_NO_DTYPE;
}

/* dtype_of_format() returns the type for a format of the module `struct`, without its prefix. A
 * letter's size depends on that prefix, so the letter gives only the kind of number. */
static chipd_dtype dtype_of_format(const char *format, Py_ssize_t size) {
    static const struct {
        const char *letters;
        chipd_dtype by_size[4]; /* 1, 2, 4 and 8 bytes */
    } kinds[] = {
        {"efd", {CHIPD_NO_DTYPE, CHIPD_F16, CHIPD_F32, CHIPD_F64}},
        {"bhilqn", {CHIPD_I8, CHIPD_I16, CHIPD_I32, CHIPD_I64}},
        {"BHILQNPc", {CHIPD_U8, CHIPD_U16, CHIPD_U32, CHIPD_U64}},
        {"?", {CHIPD_BOOL}},
    };
    if (strcmp(format, "Zf") == 0 || strcmp(format, "Zd") == 0)
        return complex_type_of_size(size);
    bool is_one_letter = format[0] && !format[1];
    bool has_plain_size = size == 1 || size == 2 || size == 4 || size == 8;
    if (!is_one_letter || !has_plain_size)
        return CHIPD_NO_DTYPE;
    /* ctypes calls a packed struct or a union a byte, whatever its size. */
    if (format[0] == 'B' && size > 1)
        return CHIPD_NO_DTYPE;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strchr(kinds[i].letters, format[0]))
            return kinds[i].by_size[__builtin_ctz((unsigned)size)];
    return CHIPD_NO_DTYPE;
}

/* is_misleading() says whether an object may mean more than its buffer shows. A subclass of NumPy's
 * array may, as a masked array does. A NumPy scalar that is not a number, such as a date, offers
 * its bytes as an array. */
static bool is_misleading(PyObject *object, const Py_buffer *buffer) {
    if (Py_IS_TYPE(object, hooks.numpy_array_type))
        return false;
    if (PyObject_TypeCheck(object, hooks.numpy_array_type))
        return true;
    return buffer->ndim > 0 && PyObject_TypeCheck(object, hooks.numpy_scalar_type);
}

static enum reading read_buffer(PyObject *object, struct tensor *out) {
    Py_buffer *buffer = &out->buffer;
    if (PyObject_GetBuffer(object, buffer, PyBUF_RECORDS_RO)) {
        PyErr_Clear();
        buffer->obj = NULL;
        return READ_UNUSUAL;
    }
    const char *format = buffer->format ? buffer->format : "B";
    uint32_t flags = buffer->readonly ? CHIPD_READ_ONLY : 0;
    if (*format == '>' || *format == '!') {
        flags |= CHIPD_BIG_ENDIAN;
        format++;
    } else if (*format == '<' || *format == '=' || *format == '@') {
        format++;
    }
    out->view = (chipd_tensor){
        .size = sizeof out->view,
        .data = buffer->buf,
        .dtype = dtype_of_format(format, buffer->itemsize),
        .rank = (uint32_t)buffer->ndim,
        .shape = (const int64_t *)buffer->shape,
        .strides = (const int64_t *)buffer->strides,
        .flags = flags,
    };
    if (out->view.dtype == CHIPD_NO_DTYPE || is_misleading(object, buffer))
        return READ_UNUSUAL;
    return READ_DONE;
}

/* read_spec() reads a chipd.Tensor through the tuple that is its `_spec`. */
static bool read_spec(PyObject *object, struct tensor *out) {
    OWNED *spec = PyObject_GetAttrString(object, "_spec");
    if (!spec)
        return false;
    chipd_tensor *view = &out->view;
    *view = (chipd_tensor){.size = sizeof *view, .shape = out->shape, .strides = out->strides};
    PyObject *resident, *shape, *strides, *on_write, *check_memory;
    uint64_t place;
    if (!PyArg_ParseTuple(spec, "OKO!O!IiO&iO&OO", &resident, &place, &PyTuple_Type, &shape,
                          &PyTuple_Type, &strides, &view->flags, &view->dtype, to_record_or_null,
                          &view->record, &view->cast_to, to_record_or_null, &view->cast_to_record,
                          &on_write, &check_memory))
        return false;
    if (!tuple_to_axes(strides, out->strides, &view->rank) ||
        !tuple_to_axes(shape, out->shape, &view->rank))
        return false;
    if (check_memory != Py_None) {
        OWNED *checked = PyObject_CallNoArgs(check_memory);
        if (!checked)
            return false;
    }
    out->on_write = on_write == Py_None ? NULL : on_write;
    if (resident == Py_None) {
        view->data = (void *)(uintptr_t)place; // NOLINT(performance-no-int-to-ptr)
        return true;
    }
    out->resident = resident_ref(resident);
    if (!out->resident)
        return false;
    view->resident = out->resident->handle;
    view->offset = place;
    return true;
}

enum reading tensor_read(PyObject *object, struct tensor *out) {
    assert(!out->buffer.obj && !out->resident);
    if (PyObject_CheckBuffer(object))
        return read_buffer(object, out);
    if (!PyObject_TypeCheck(object, hooks.tensor_type))
        return READ_UNUSUAL;
    return read_spec(object, out) ? READ_DONE : READ_FAILED;
}

bool tensor_require(PyObject *object, struct tensor *out) {
    enum reading reading = tensor_read(object, out);
    if (reading == READ_UNUSUAL)
        PyErr_SetString(PyExc_TypeError, "a chipd.Tensor is needed");
    return reading == READ_DONE;
}

void tensor_release(struct tensor *tensor) {
    PyBuffer_Release(&tensor->buffer);
    resident_unref(tensor->resident);
}

void tensor_announce_writes(PyObject *on_writes, chipd_status status) {
    /* These are the statuses of chipd.UsageError. */
    bool was_refused = status >= CHIPD_ERR_ARGUMENT && status <= CHIPD_ERR_BUILD;
    if (!on_writes || was_refused)
        return;
    struct saved_exception saved;
    PyErr_Fetch(&saved.type, &saved.value, &saved.traceback);
    for (Py_ssize_t i = 0; i < PyList_Size(on_writes); i++) {
        PyObject *on_write = PyList_GetItem(on_writes, i);
        OWNED *result = PyObject_CallNoArgs(on_write);
        if (!result)
            PyErr_WriteUnraisable(on_write);
    }
    PyErr_Restore(saved.type, saved.value, saved.traceback);
}
