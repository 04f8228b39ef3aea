/* Python's numbers, converted by value as the library converts a scalar argument. */
#include "client/python/native/number.h"

#include "client/python/native/error.h"

/* read_integer() gives an integer the first of i64, u64 and f64 that holds it exactly. */
static bool read_integer(PyObject *object, struct number *out) {
    int overflow;
    *out = (struct number){.dtype = CHIPD_I64, .is_integer = true};
    out->as_signed = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow)
        return true;

    out->dtype = CHIPD_U64;
    out->as_unsigned = PyLong_AsUnsignedLongLong(object);
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();

    out->dtype = CHIPD_F64;
    out->parts[0] = PyLong_AsDouble(object);
    OWNED *back = PyErr_Occurred() ? NULL : PyLong_FromDouble(out->parts[0]);
    bool is_exact = back && PyObject_RichCompareBool(back, object, Py_EQ) == 1;
    PyErr_Clear();
    return is_exact;
}

bool number_read(PyObject *object, struct number *out) {
    if (PyFloat_Check(object)) {
        *out = (struct number){.dtype = CHIPD_F64, .parts = {PyFloat_AsDouble(object)}};
        return true;
    }
    if (PyBool_Check(object)) {
        *out = (struct number){.dtype = CHIPD_BOOL, .as_bool = object == Py_True};
        return true;
    }
    if (PyLong_Check(object))
        return read_integer(object, out);
    if (PyComplex_Check(object)) {
        *out = (struct number){
            .dtype = CHIPD_C128,
            .parts = {PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)}};
        return true;
    }
    return false;
}

/* real_type_of() returns the type of a complex number's parts, or else the type itself. */
static chipd_dtype real_type_of(chipd_dtype dtype) {
    if (dtype == CHIPD_C64)
        return CHIPD_F32;
    return dtype == CHIPD_C128 ? CHIPD_F64 : dtype;
}

/* convert() writes the number into `element`. It returns false if the number does not fit, or if it
 * is an integer that the conversion has rounded. */
static bool convert(const struct number *number, chipd_dtype dtype, void *element) {
    if (chipd_scalar_convert(dtype, element, number->dtype, number->parts))
        return false;
    if (!number->is_integer || !is_floating(dtype))
        return true;
    uint64_t back;
    if (chipd_scalar_convert(number->dtype, &back, real_type_of(dtype), element))
        return false;
    return back == number->as_unsigned;
}

bool number_fits(const struct number *number, chipd_dtype dtype) {
    double element[2];
    return convert(number, dtype, element);
}

/* refuse_number() raises the reason why the type cannot hold the object, and returns NULL. */
static PyObject *refuse_number(PyObject *object, chipd_dtype dtype) {
    const char *name = chipd_dtype_name(dtype);
    if (PyFloat_Check(object) || PyComplex_Check(object))
        return error_format(CHIPD_ERR_ARGUMENT, "%R does not fit in %s", object, name);
    if (!PyLong_Check(object))
        return error_format(CHIPD_ERR_ARGUMENT, "it is not made of %s: %.48R is not a number", name,
                            object);
    /* Python refuses to print an integer of thousands of digits. */
    if (PyLong_AsDouble(object) == -1 && PyErr_Occurred()) {
        PyErr_Clear();
        return error_format(CHIPD_ERR_ARGUMENT, "an integer of over 300 digits does not fit in %s",
                            name);
    }
    return error_format(CHIPD_ERR_ARGUMENT, "%R does not fit in %s%s", object, name,
                        is_floating(dtype) ? " exactly; write it as a float to have it rounded"
                                           : "");
}

FUNCTION(pack_numbers, "numbers, dtype, /",
         "Returns the bytes of a list of numbers in a plain type. It raises for the first number\n"
         "that does not fit.") {
    PyObject *list;
    chipd_dtype dtype;
    if (!PyArg_ParseTuple(given, "O!i", &PyList_Type, &list, &dtype))
        return NULL;
    Py_ssize_t count = PyList_Size(list);
    Py_ssize_t size = (Py_ssize_t)chipd_dtype_size(dtype);
    OWNED *packed = PyBytes_FromStringAndSize(NULL, count * size);
    if (!packed)
        return NULL;
    char *elements = PyBytes_AsString(packed);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *object = PyList_GetItem(list, i);
        struct number number;
        if (!number_read(object, &number) || !convert(&number, dtype, elements + i * size))
            return refuse_number(object, dtype);
    }
    return Py_NewRef(packed);
}

PyMethodDef number_methods[] = {METHOD(pack_numbers), {NULL}};
