/* Element types and records. */
#include "client/python/native/record.h"

#include "client/python/native/error.h"
#include "client/python/native/objects.h"

#define RECORD "chipd.record"

int to_record_or_null(PyObject *capsule, void *out) {
    const chipd_record **record = out;
    if (capsule == Py_None) {
        *record = NULL;
        return true;
    }
    *record = PyCapsule_GetPointer(capsule, RECORD);
    return *record != NULL;
}

static void record_destroy(PyObject *capsule) {
    chipd_record_destroy(PyCapsule_GetPointer(capsule, RECORD));
}

/* record_wrap() returns a capsule that owns the record. On failure it destroys the record. */
static PyObject *record_wrap(chipd_record *record) {
    PyObject *capsule = PyCapsule_New(record, RECORD, record_destroy);
    if (!capsule)
        chipd_record_destroy(record);
    return capsule;
}

PyObject *record_text(const chipd_record *record) {
    if (!record)
        Py_RETURN_NONE;
    return PyUnicode_FromString(chipd_record_inspect(record)->text);
}

FUNCTION(plain_types, "/", "Returns the code, name and size of each type that is no record.") {
    (void)given;
    PyObject *list = PyList_New(0);
    for (chipd_dtype dtype = CHIPD_BOOL; dtype < CHIPD_RECORD && list; dtype++)
        list_add(&list, Py_BuildValue("isn", dtype, chipd_dtype_name(dtype),
                                      (Py_ssize_t)chipd_dtype_size(dtype)));
    return list;
}

FUNCTION(record_parse, "text, /", "Returns the record that a text in braces describes.") {
    const char *text;
    chipd_record *record;
    if (!PyArg_ParseTuple(given, "s", &text) || !error_check(chipd_record_parse(text, &record)))
        return NULL;
    return record_wrap(record);
}

/* read_field() fills a field, which then borrows from the tuple and from `shape`. */
static bool read_field(PyObject *tuple, chipd_field *field, int64_t shape[CHIPD_MAX_RANK]) {
    PyObject *sizes;
    if (!PyArg_ParseTuple(tuple, "sKiO&IO!", &field->name, &field->offset, &field->dtype,
                          to_record_or_null, &field->record, &field->flags, &PyTuple_Type, &sizes))
        return false;
    field->shape = shape;
    return tuple_to_axes(sizes, shape, &field->rank);
}

FUNCTION(record_create, "fields, size, /", "Returns a record of `size` bytes with these fields.") {
    PyObject *tuples;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(given, "O!n", &PyTuple_Type, &tuples, &bytes))
        return NULL;
    size_t count = (size_t)PyTuple_Size(tuples);
    FREED chipd_field *fields = PyMem_Calloc(count, sizeof *fields);
    FREED int64_t *shapes = PyMem_Calloc(count, CHIPD_MAX_RANK * sizeof *shapes);
    if (!fields || !shapes)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++)
        if (!read_field(PyTuple_GetItem(tuples, (Py_ssize_t)i), &fields[i],
                        &shapes[i * CHIPD_MAX_RANK]))
            return NULL;
    chipd_record *record;
    if (!error_check(chipd_record_create(fields, count, (size_t)bytes, &record)))
        return NULL;
    return record_wrap(record);
}

static PyObject *describe_field(const chipd_field *field) {
    return Py_BuildValue("sKiNIIN", field->name, field->offset, field->dtype,
                         record_text(field->record), field->lanes, field->flags,
                         tuple_from_integers(field->shape, field->rank));
}

FUNCTION(record_inspect, "record, /", "Returns a record's text, its size and its fields.") {
    const chipd_record *record;
    if (!PyArg_ParseTuple(given, "O&", to_record_or_null, &record))
        return NULL;
    const chipd_record_info *info = chipd_record_inspect(record);
    PyObject *fields = PyList_New(0);
    for (size_t i = 0; i < info->field_count && fields; i++)
        list_add(&fields, describe_field(&info->fields[i]));
    return Py_BuildValue("sKN", info->text, info->bytes, fields);
}

PyMethodDef record_methods[] = {
    METHOD(plain_types),
    METHOD(record_parse),
    METHOD(record_create),
    METHOD(record_inspect),
    {NULL},
};
