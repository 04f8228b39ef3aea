/* From a Python object to a chipd_tensor. */
#include "binding.h"

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's axes are used as they are");

/* The letters of the module `struct`. Their sizes depend on the prefix, so the buffer's counts. */
static chipd_dtype dtype_of_format(const char *format, Py_ssize_t size) {
    static const struct {
        const char *letters;
        chipd_dtype by_size[4]; /* 1, 2, 4 and 8 bytes */
    } kinds[] = {
        {"efd", {0, CHIPD_F16, CHIPD_F32, CHIPD_F64}},
        {"bhilqn", {CHIPD_I8, CHIPD_I16, CHIPD_I32, CHIPD_I64}},
        {"BHILQNPc", {CHIPD_U8, CHIPD_U16, CHIPD_U32, CHIPD_U64}},
        {"?", {CHIPD_BOOL}},
    };
    if (strcmp(format, "Zf") == 0 || strcmp(format, "Zd") == 0)
        return size == 8 ? CHIPD_C64 : size == 16 ? CHIPD_C128 : CHIPD_NO_DTYPE;
    if (!format[0] || format[1] || size < 1 || size > 8 || size & (size - 1))
        return CHIPD_NO_DTYPE;
    /* ctypes calls a packed struct or a union a byte, whatever its size. */
    if (format[0] == 'B' && size > 1)
        return CHIPD_NO_DTYPE;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strchr(kinds[i].letters, format[0]))
            return kinds[i].by_size[__builtin_ctz((unsigned)size)];
    return CHIPD_NO_DTYPE;
}

/* A subclass of NumPy's array may mean more than its bytes, as a masked array does. A NumPy scalar
 * that is not a number, such as a date, offers its bytes as an array. */
static bool is_misleading(PyObject *object, const Py_buffer *buffer) {
    return !Py_IS_TYPE(object, hooks.numpy_array_type) &&
           (PyObject_TypeCheck(object, hooks.numpy_array_type) ||
            (buffer->ndim && PyObject_TypeCheck(object, hooks.numpy_scalar_type)));
}

static enum reading read_buffer(PyObject *object, struct tensor *out) {
    Py_buffer *buffer = &out->buffer;
    if (PyObject_GetBuffer(object, buffer, PyBUF_RECORDS_RO)) {
        PyErr_Clear();
        buffer->obj = NULL;
        return READ_UNUSUAL;
    }
    const char *format = buffer->format ? buffer->format : "B";
    bool is_big_endian = *format == '>' || *format == '!';
    format += is_big_endian || *format == '<' || *format == '=' || *format == '@';
    out->own = (chipd_tensor){sizeof out->own,
                              buffer->buf,
                              dtype_of_format(format, buffer->itemsize),
                              (uint32_t)buffer->ndim,
                              (const int64_t *)buffer->shape,
                              (const int64_t *)buffer->strides,
                              (is_big_endian ? CHIPD_BIG_ENDIAN : 0) |
                                  (buffer->readonly ? CHIPD_READ_ONLY : 0)};
    return out->own.dtype && !is_misleading(object, buffer) ? READ_DONE : READ_UNUSUAL;
}

static bool read_described(PyObject *object, struct tensor *out) {
    chipd_tensor *own = &out->own;
    *own = (chipd_tensor){sizeof *own, .shape = out->shape, .strides = out->strides};
    PyObject *resident, *shape, *strides, *on_write, *check_memory;
    uint64_t place;
    OWNED *spec = PyObject_GetAttrString(object, "_spec");
    if (!spec ||
        !PyArg_ParseTuple(spec, "OKO!O!IiO&iO&OO", &resident, &place, &PyTuple_Type, &shape,
                          &PyTuple_Type, &strides, &own->flags, &own->dtype, to_record_or_null,
                          &own->record, &own->cast_to, to_record_or_null, &own->cast_to_record,
                          &on_write, &check_memory) ||
        !numbers_from_tuple(strides, out->strides, &own->rank) ||
        !numbers_from_tuple(shape, out->shape, &own->rank))
        return false;
    if (check_memory != Py_None) {
        OWNED *checked = PyObject_CallNoArgs(check_memory);
        if (!checked)
            return false;
    }
    out->on_write = on_write == Py_None ? NULL : on_write;
    if (resident == Py_None) {
        own->data = (void *)(uintptr_t)place; // NOLINT(performance-no-int-to-ptr)
        return true;
    }
    if (!(out->resident = resident_enter(resident)))
        return false;
    own->resident = out->resident->own;
    own->offset = place;
    return true;
}

enum reading tensor_read(PyObject *object, struct tensor *out) {
    if (PyObject_CheckBuffer(object))
        return read_buffer(object, out);
    if (!PyObject_TypeCheck(object, (PyTypeObject *)hooks.tensor_type))
        return READ_UNUSUAL;
    return read_described(object, out) ? READ_DONE : READ_FAILED;
}

bool tensor_require(PyObject *object, struct tensor *out) {
    enum reading reading = tensor_read(object, out);
    if (reading == READ_UNUSUAL)
        PyErr_SetString(PyExc_TypeError, "a chipd.Tensor is needed");
    return reading == READ_DONE;
}

void tensor_release(struct tensor *tensor) {
    PyBuffer_Release(&tensor->buffer);
    resident_leave(&tensor->resident);
}

void announce_writes(PyObject *on_writes, chipd_status status) {
    if (!on_writes || (status >= CHIPD_ERR_ARGUMENT && status <= CHIPD_ERR_BUILD))
        return;
    PyObject *raised[3];
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    for (Py_ssize_t i = 0; i < PyList_Size(on_writes); i++) {
        OWNED *result = PyObject_CallNoArgs(PyList_GetItem(on_writes, i));
        if (!result)
            PyErr_WriteUnraisable(PyList_GetItem(on_writes, i));
    }
    PyErr_Restore(raised[0], raised[1], raised[2]);
}
