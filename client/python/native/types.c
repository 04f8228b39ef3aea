/* Element types and records. */
#include "binding.h"

#define RECORD "chipd.record"

int to_record_or_null(PyObject *capsule, void *out) {
    const chipd_record **record = out;
    *record = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, RECORD);
    return *record || capsule == Py_None;
}

static void destroy_record(PyObject *capsule) {
    chipd_record_destroy(PyCapsule_GetPointer(capsule, RECORD));
}

static PyObject *wrap(chipd_record *record) {
    PyObject *capsule = PyCapsule_New(record, RECORD, destroy_record);
    if (!capsule)
        chipd_record_destroy(record);
    return capsule;
}

PyObject *record_text(const chipd_record *record) {
    return Py_BuildValue("z", record ? chipd_record_inspect(record)->text : NULL);
}

FUNCTION(plain_types) {
    (void)given;
    PyObject *list = PyList_New(0);
    for (chipd_dtype dtype = CHIPD_BOOL; dtype < CHIPD_RECORD && list; dtype++)
        list_add(&list, Py_BuildValue("isn", dtype, chipd_dtype_name(dtype),
                                      (Py_ssize_t)chipd_dtype_size(dtype)));
    return list;
}

FUNCTION(record_parse) {
    const char *text;
    chipd_record *record;
    return PyArg_ParseTuple(given, "s", &text) && succeeds(chipd_record_parse(text, &record))
               ? wrap(record)
               : NULL;
}

struct field {
    int64_t shape[CHIPD_MAX_RANK];
};

static bool read_field(PyObject *tuple, chipd_field *field, struct field *room) {
    PyObject *shape;
    field->shape = room->shape;
    return PyArg_ParseTuple(tuple, "sKiO&IO!", &field->name, &field->offset, &field->dtype,
                            to_record_or_null, &field->record, &field->flags, &PyTuple_Type,
                            &shape) &&
           numbers_from_tuple(shape, room->shape, &field->rank);
}

FUNCTION(record_create) {
    PyObject *tuples;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(given, "O!n", &PyTuple_Type, &tuples, &bytes))
        return NULL;
    size_t count = (size_t)PyTuple_Size(tuples), read = 0;
    chipd_field *fields = PyMem_Calloc(count, sizeof *fields + sizeof(struct field));
    if (!fields)
        return PyErr_NoMemory();
    struct field *room = (struct field *)(fields + count);
    while (read < count &&
           read_field(PyTuple_GetItem(tuples, (Py_ssize_t)read), &fields[read], &room[read]))
        read++;
    chipd_record *record = NULL;
    bool is_made =
        read == count && succeeds(chipd_record_create(fields, count, (size_t)bytes, &record));
    PyMem_Free(fields);
    return is_made ? wrap(record) : NULL;
}

FUNCTION(record_inspect) {
    const chipd_record *record;
    if (!PyArg_ParseTuple(given, "O&", to_record_or_null, &record))
        return NULL;
    const chipd_record_info *info = chipd_record_inspect(record);
    PyObject *fields = PyList_New(0);
    for (const chipd_field *at = info->fields; fields && at < info->fields + info->field_count;
         at++)
        list_add(&fields,
                 Py_BuildValue("sKiNIIN", at->name, at->offset, at->dtype, record_text(at->record),
                               at->lanes, at->flags, numbers_to_tuple(at->shape, at->rank)));
    return Py_BuildValue("sKN", info->text, info->bytes, fields);
}

PyMethodDef type_methods[] = {METHOD(plain_types),
                              METHOD(record_parse),
                              METHOD(record_create),
                              METHOD(record_inspect),
                              {NULL}};
