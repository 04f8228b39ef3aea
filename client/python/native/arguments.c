/* From the arguments of a Python call to a chipd_args. This is the fast path: it takes numbers,
 * buffers of plain types and what the package has prepared, and calls all else unusual. */
#include "binding.h"

/* The fields of a chipd.Argument, and the kinds that it has beside chipd_direction's. */
enum {
    FIELD_KIND,
    FIELD_VALUE,
    FIELD_FLAGS,
    FIELD_RESULT
};
enum {
    KIND_WORD = 100,
    KIND_SAME
};

#define NO_PARAMETER (-1)

/* While it is being filled. */
struct draft {
    struct binding *binding;
    const struct plan *plan;
    const char *open_name; /* of a tensor without a tag, whose parameter takes any */
    Py_ssize_t outs;
    size_t written_count;
    struct written {
        size_t place;
        PyObject *result;
    } written[CHIPD_MAX_TENSORS + 1];
};

/* So that a call allocates no list. */
static chipd_args *spare_args;

static enum reading outcome(chipd_status status) {
    return succeeds(status) ? READ_DONE : READ_FAILED;
}

static enum reading add_size(chipd_args *args, const char *name, long kind, PyObject *value) {
    uint64_t number = PyLong_AsUnsignedLongLong(value);
    if (PyErr_Occurred())
        return READ_FAILED;
    return outcome((kind == KIND_WORD ? chipd_args_word : chipd_args_local)(args, name, number));
}

/* The package words the refusal of an integer that a float parameter would change. */
static enum reading add_number(chipd_args *args, const char *name, chipd_dtype wanted,
                               PyObject *value) {
    struct number number;
    if (!number_read(value, &number) ||
        (number.is_integer && is_floating(wanted) && !number_fits(&number, wanted)))
        return READ_UNUSUAL;
    return outcome(chipd_args_scalar(args, name, number.dtype, number.parts));
}

/* Whether the package must look at a tensor that goes by value: a record may stand for a vector,
 * and integers must not be rounded. */
static bool is_unusual_value(const chipd_tensor *tensor, chipd_dtype wanted) {
    if (tensor->resident || tensor->cast_to || !wanted || wanted == CHIPD_RECORD)
        return false;
    return tensor->record ||
           (is_floating(wanted) && tensor->dtype >= CHIPD_I8 && tensor->dtype <= CHIPD_U64);
}

static chipd_status add_by_value(chipd_args *args, const char *name, const chipd_tensor *tensor) {
    bool is_plain = !tensor->rank && !tensor->record && !tensor->resident && !tensor->cast_to &&
                    !(tensor->flags & CHIPD_BIG_ENDIAN);
    return is_plain ? chipd_args_scalar(args, name, tensor->dtype, tensor->data)
                    : chipd_args_value(args, name, tensor);
}

static void note_written(struct draft *draft, size_t place, PyObject *result) {
    size_t at = draft->written_count++;
    for (; at && draft->written[at - 1].place > place; at--)
        draft->written[at] = draft->written[at - 1];
    draft->written[at] = (struct written){place, result};
}

static bool keep_on_write(struct binding *binding, PyObject *on_write) {
    if (!binding->on_writes && !(binding->on_writes = PyList_New(0)))
        return false;
    return !PyList_Append(binding->on_writes, on_write);
}

/* `kind` is 0 if neither the caller nor a signature says. */
static enum reading add_tensor(struct draft *draft, const char *name, size_t place, long kind,
                               PyObject *value, PyObject *tagged) {
    struct binding *binding = draft->binding;
    CLEANUP(tensor_release) struct tensor tensor;
    tensor.buffer.obj = NULL;
    tensor.resident = NULL;
    tensor.on_write = NULL;
    enum reading reading = tensor_read(value, &tensor);
    if (reading != READ_DONE)
        return reading;
    /* NumPy's scalars are such buffers. */
    bool is_number = !tensor.own.rank && tensor.own.flags & CHIPD_READ_ONLY;
    if (kind == CHIPD_SCALAR && is_unusual_value(&tensor.own, draft->plan->dtypes[place]))
        return READ_UNUSUAL;
    if (kind == CHIPD_SCALAR || (!kind && is_number))
        return outcome(add_by_value(binding->args, name, &tensor.own));
    if (kind == CHIPD_ANY_TAG && !draft->open_name)
        draft->open_name = name;
    chipd_direction tag =
        kind == CHIPD_OUT || kind == CHIPD_INOUT ? (chipd_direction)kind : CHIPD_IN;
    /* The caller has not said that it is an input, so a kernel's write to it must not be dropped.
     */
    if (kind == CHIPD_ANY_TAG)
        tensor.own.flags |= CHIPD_REFUSE_WRITES;
    if (tagged)
        tensor.own.flags |= (uint32_t)PyLong_AsLong(PyTuple_GetItem(tagged, FIELD_FLAGS));
    if (!succeeds(chipd_args_tensor(binding->args, name, tag, &tensor.own)))
        return READ_FAILED;
    if (tag != CHIPD_IN)
        note_written(draft, place, tagged ? PyTuple_GetItem(tagged, FIELD_RESULT) : value);
    if (tag != CHIPD_IN && tensor.on_write && !keep_on_write(binding, tensor.on_write))
        return READ_FAILED;
    if (tensor.buffer.obj)
        binding->buffers[binding->buffer_count++] = tensor.buffer;
    tensor.buffer.obj = NULL;
    return READ_DONE;
}

static enum reading add_tagged(struct draft *draft, const char *name, size_t place,
                               PyObject *tagged) {
    chipd_args *args = draft->binding->args;
    long kind = PyLong_AsLong(PyTuple_GetItem(tagged, FIELD_KIND));
    PyObject *value = PyTuple_GetItem(tagged, FIELD_VALUE);
    if (kind == KIND_WORD || kind == CHIPD_LOCAL)
        return add_size(args, name, kind, value);
    if (kind != KIND_SAME)
        return add_tensor(draft, name, place, kind, value, tagged);
    const char *other = PyUnicode_AsUTF8AndSize(value, NULL);
    return other ? outcome(chipd_args_same(args, name, other)) : READ_FAILED;
}

static enum reading add(struct draft *draft, const struct plan *plan, Py_ssize_t index,
                        PyObject *key, PyObject *value) {
    chipd_args *args = draft->binding->args;
    const char *name = key ? PyUnicode_AsUTF8AndSize(key, NULL) : NULL;
    if (key && !name)
        return READ_FAILED;
    long direction = index == NO_PARAMETER ? 0 : plan->directions[index];
    size_t place = (size_t)index;
    draft->outs += direction == CHIPD_OUT;
    if ((PyObject *)Py_TYPE(value) == hooks.argument_type)
        return add_tagged(draft, name, place, value);
    if (value == Py_None)
        return outcome(chipd_args_null(args, name));
    if (direction == CHIPD_LOCAL)
        return READ_UNUSUAL;
    chipd_dtype wanted = direction == CHIPD_SCALAR ? (chipd_dtype)plan->dtypes[index] : 0;
    /* Some of NumPy's scalars are Python's numbers too, and either way does for them. */
    enum reading reading =
        PyObject_CheckBuffer(value) ? READ_UNUSUAL : add_number(args, name, wanted, value);
    return reading == READ_UNUSUAL ? add_tensor(draft, name, place, direction, value, NULL)
                                   : reading;
}

static enum reading add_all(struct draft *draft, const struct plan *plan) {
    PyObject *positional = draft->binding->positional, *key, *value;
    Py_ssize_t count = PyTuple_Size(positional);
    enum reading reading = READ_DONE;
    for (Py_ssize_t i = 0; i < count && reading == READ_DONE; i++)
        reading = add(draft, plan, i < plan->count ? i : NO_PARAMETER,
                      i < plan->count ? PyTuple_GetItem(plan->names, i) : NULL,
                      PyTuple_GetItem(positional, i));
    for (Py_ssize_t at = 0;
         reading == READ_DONE && PyDict_Next(draft->binding->named, &at, &key, &value);) {
        PyObject *found = PyDict_GetItem(plan->indices, key);
        Py_ssize_t index = found ? PyLong_AsSsize_t(found) : NO_PARAMETER;
        if (!found && plan->count)
            return READ_UNUSUAL; /* The package suggests the name that was meant. */
        if (found && index < count) {
            refuse(CHIPD_ERR_ARGUMENT, "argument %R is given by position and by name", key);
            return READ_FAILED;
        }
        reading = add(draft, plan, index, key, value);
    }
    return reading;
}

static PyObject *gather_outputs(const struct draft *draft) {
    if (draft->written_count < 2)
        return Py_NewRef(draft->written_count ? draft->written[0].result : Py_None);
    PyObject *tuple = PyTuple_New((Py_ssize_t)draft->written_count);
    for (size_t i = 0; tuple && i < draft->written_count; i++)
        PyTuple_SetItem(tuple, (Py_ssize_t)i, Py_NewRef(draft->written[i].result));
    return tuple;
}

static enum reading fill(struct binding *binding, const struct plan *plan, bool is_whole) {
    struct draft draft;
    memset(&draft, 0, offsetof(struct draft, written));
    draft.binding = binding;
    draft.plan = plan;
    enum reading reading = add_all(&draft, plan);
    if (reading != READ_DONE || !is_whole)
        return reading;
    if (draft.outs < plan->outs)
        return READ_UNUSUAL;
    if (draft.open_name && !draft.written_count) {
        refuse(CHIPD_ERR_ARGUMENT,
               "argument '%s' may be written, and nothing would come back; say which it is with "
               "chipd.out, chipd.inout or chipd.in_",
               draft.open_name);
        return READ_FAILED;
    }
    return (binding->outputs = gather_outputs(&draft)) ? READ_DONE : READ_FAILED;
}

enum reading binding_create(const struct plan *plan, PyObject *positional, PyObject *named,
                            bool is_whole, struct binding **out) {
    size_t most = (size_t)(PyTuple_Size(positional) + PyDict_Size(named));
    struct binding *binding = *out = PyMem_Malloc(sizeof *binding + most * sizeof(Py_buffer));
    if (!binding) {
        PyErr_NoMemory();
        return READ_FAILED;
    }
    *binding = (struct binding){spare_args, Py_NewRef(positional), Py_NewRef(named)};
    spare_args = NULL;
    if (!binding->args && !succeeds(chipd_args_create(&binding->args)))
        return READ_FAILED;
    return fill(binding, plan, is_whole);
}

void args_release(chipd_args **args) {
    if (!*args)
        return;
    chipd_args_destroy(spare_args);
    chipd_args_clear(spare_args = *args);
    *args = NULL;
}

void binding_destroy(struct binding **pointer) {
    struct binding *binding = *pointer;
    if (!binding)
        return;
    *pointer = NULL;
    args_release(&binding->args);
    for (size_t i = 0; i < binding->buffer_count; i++)
        PyBuffer_Release(&binding->buffers[i]);
    Py_XDECREF(binding->outputs);
    Py_XDECREF(binding->on_writes);
    Py_DECREF(binding->positional);
    Py_DECREF(binding->named);
    PyMem_Free(binding);
}
