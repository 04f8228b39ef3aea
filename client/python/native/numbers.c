/* Python's numbers, converted by value as the library converts a scalar argument. */
#include "binding.h"

static bool read_integer(PyObject *object, struct number *out) {
    int overflow;
    *out = (struct number){CHIPD_I64, .is_integer = true};
    out->as_signed = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow)
        return true;
    out->dtype = CHIPD_U64;
    out->as_unsigned = PyLong_AsUnsignedLongLong(object);
    if (!PyErr_Occurred())
        return true;
    /* It has more than 64 bits, so only a float can hold it. */
    PyErr_Clear();
    out->dtype = CHIPD_F64;
    out->parts[0] = PyLong_AsDouble(object);
    OWNED *kept = PyErr_Occurred() ? NULL : PyLong_FromDouble(out->parts[0]);
    bool is_exact = kept && PyObject_RichCompareBool(kept, object, Py_EQ) == 1;
    PyErr_Clear();
    return is_exact;
}

bool number_read(PyObject *object, struct number *out) {
    if (PyFloat_Check(object))
        *out = (struct number){CHIPD_F64, .parts = {PyFloat_AsDouble(object)}};
    else if (PyBool_Check(object))
        *out = (struct number){CHIPD_BOOL, .as_bool = object == Py_True};
    else if (PyLong_Check(object))
        return read_integer(object, out);
    else if (PyComplex_Check(object))
        *out = (struct number){
            CHIPD_C128, .parts = {PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)}};
    else
        return false;
    return true;
}

/* Converts the number into `element`. Returns false if it does not fit, or if it is an integer
 * that the conversion has rounded. */
static bool convert(const struct number *number, chipd_dtype dtype, void *element) {
    if (chipd_scalar_convert(dtype, element, number->dtype, number->parts))
        return false;
    if (!number->is_integer || !is_floating(dtype))
        return true;
    chipd_dtype real = dtype == CHIPD_C64 ? CHIPD_F32 : dtype == CHIPD_C128 ? CHIPD_F64 : dtype;
    uint64_t back;
    return !chipd_scalar_convert(number->dtype, &back, real, element) &&
           back == number->as_unsigned;
}

bool number_fits(const struct number *number, chipd_dtype dtype) {
    double element[2];
    return convert(number, dtype, element);
}

static PyObject *refuse_number(PyObject *object, chipd_dtype dtype) {
    const char *name = chipd_dtype_name(dtype);
    if (PyFloat_Check(object) || PyComplex_Check(object))
        return refuse(CHIPD_ERR_ARGUMENT, "%R does not fit in %s", object, name);
    if (!PyLong_Check(object))
        return refuse(CHIPD_ERR_ARGUMENT, "it is not made of %s: %.48R is not a number", name,
                      object);
    /* Python refuses to print an integer of thousands of digits. */
    if (PyLong_AsDouble(object) == -1 && PyErr_Occurred()) {
        PyErr_Clear();
        return refuse(CHIPD_ERR_ARGUMENT, "an integer of over 300 digits does not fit in %s", name);
    }
    return refuse(CHIPD_ERR_ARGUMENT, "%R does not fit in %s%s", object, name,
                  is_floating(dtype) ? " exactly; write it as a float to have it rounded" : "");
}

/* Gives the bytes of a list of numbers in a plain type, or raises for the first that does not fit.
 */
FUNCTION(pack_numbers) {
    PyObject *list;
    chipd_dtype dtype;
    if (!PyArg_ParseTuple(given, "O!i", &PyList_Type, &list, &dtype))
        return NULL;
    Py_ssize_t count = PyList_Size(list), size = (Py_ssize_t)chipd_dtype_size(dtype);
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
