/* Binding the arguments of a Python call to a callable's parameters, as a chipd_args. */
#include "client/python/native/binding.h"

#include "client/python/native/error.h"
#include "client/python/native/hooks.h"
#include "client/python/native/number.h"

/* The fields of a chipd.Argument, which is a tuple. */
enum {
    FIELD_KIND,
    FIELD_VALUE,
    FIELD_FLAGS,
    FIELD_RESULT
};
/* The kind of an argument is a chipd_direction, or one of these. */
enum {
    KIND_UNKNOWN = 0, /* neither the caller nor a signature says */
    KIND_WORD = 100,
    KIND_SAME
};

#define NO_PARAMETER (-1)

/* A tensor that the run writes. */
struct output {
    size_t place;     /* its parameter's index; SIZE_MAX if it has none, so that it comes last */
    PyObject *result; /* what the call returns for it; borrowed */
};

/* What is needed only while a binding is being filled. */
struct builder {
    struct binding *binding;
    const struct plan *plan;
    const char *untagged_name; /* of the first tensor without a tag whose parameter takes any tag */
    Py_ssize_t out_count;      /* of the arguments whose parameters are declared `out` */
    size_t output_count;
    struct output outputs[CHIPD_MAX_TENSORS]; /* by rising place */
};

/* One argument on its way into the binding. */
struct argument {
    const char *name; /* NULL if it goes by its position */
    Py_ssize_t index; /* of its parameter, or NO_PARAMETER */
    long kind;
    PyObject *value;
    PyObject *tagged; /* the chipd.Argument that holds the value, or NULL */
};

/* The list of the last call is kept here, so that a call allocates none. */
static chipd_args *spare_args;

static enum reading reading_of(chipd_status status) {
    return error_check(status) ? READ_DONE : READ_FAILED;
}

/* scalar_type_of() returns the type of a scalar's parameter, or else CHIPD_NO_DTYPE. */
static chipd_dtype scalar_type_of(const struct plan *plan, const struct argument *argument) {
    if (argument->kind != CHIPD_SCALAR || argument->index == NO_PARAMETER)
        return CHIPD_NO_DTYPE;
    return (chipd_dtype)plan->dtypes[argument->index];
}

/* add_unsigned() adds a raw word, or a size of local memory. */
static enum reading add_unsigned(chipd_args *args, const struct argument *argument) {
    uint64_t number = PyLong_AsUnsignedLongLong(argument->value);
    if (PyErr_Occurred())
        return READ_FAILED;
    if (argument->kind == KIND_WORD)
        return reading_of(chipd_args_word(args, argument->name, number));
    return reading_of(chipd_args_local(args, argument->name, number));
}

static enum reading add_same(chipd_args *args, const struct argument *argument) {
    const char *other = PyUnicode_AsUTF8AndSize(argument->value, NULL);
    if (!other)
        return READ_FAILED;
    return reading_of(chipd_args_same(args, argument->name, other));
}

static enum reading add_number(const struct builder *builder, const struct argument *argument) {
    struct number number;
    if (!number_read(argument->value, &number))
        return READ_UNUSUAL;
    /* The package words the refusal of an integer that a float parameter would change. */
    chipd_dtype wanted = scalar_type_of(builder->plan, argument);
    if (number.is_integer && is_floating(wanted) && !number_fits(&number, wanted))
        return READ_UNUSUAL;
    return reading_of(
        chipd_args_scalar(builder->binding->args, argument->name, number.dtype, number.parts));
}

/* is_unusual_value() says whether the package must look at a tensor that goes by value. A record
 * may stand for a vector, and integers must not be rounded. */
static bool is_unusual_value(const chipd_tensor *tensor, chipd_dtype wanted) {
    if (tensor->resident || tensor->cast_to || wanted == CHIPD_NO_DTYPE || wanted == CHIPD_RECORD)
        return false;
    bool has_integers = tensor->dtype >= CHIPD_I8 && tensor->dtype <= CHIPD_U64;
    return tensor->record || (has_integers && is_floating(wanted));
}

/* add_by_value() adds a tensor as a scalar, a vector or a struct. */
static enum reading add_by_value(const struct builder *builder, const struct argument *argument,
                                 const chipd_tensor *tensor) {
    if (is_unusual_value(tensor, scalar_type_of(builder->plan, argument)))
        return READ_UNUSUAL;
    chipd_args *args = builder->binding->args;
    bool is_plain_number = !tensor->rank && !tensor->record && !tensor->resident &&
                           !tensor->cast_to && !(tensor->flags & CHIPD_BIG_ENDIAN);
    if (is_plain_number)
        return reading_of(chipd_args_scalar(args, argument->name, tensor->dtype, tensor->data));
    return reading_of(chipd_args_value(args, argument->name, tensor));
}

/* note_output() remembers what the call returns for a written tensor, and whom to tell of it. */
static bool note_output(struct builder *builder, const struct argument *argument,
                        PyObject *on_write) {
    struct output output = {.place = (size_t)argument->index, .result = argument->value};
    if (argument->tagged)
        output.result = PyTuple_GetItem(argument->tagged, FIELD_RESULT);
    if (builder->output_count == COUNT_OF(builder->outputs)) {
        error_format(CHIPD_ERR_LIMIT, "a run takes at most %d tensors", CHIPD_MAX_TENSORS);
        return false;
    }
    size_t at = builder->output_count++;
    for (; at > 0 && builder->outputs[at - 1].place > output.place; at--)
        builder->outputs[at] = builder->outputs[at - 1];
    builder->outputs[at] = output;

    if (!on_write)
        return true;
    struct binding *binding = builder->binding;
    if (!binding->on_writes)
        binding->on_writes = PyList_New(0);
    return binding->on_writes && PyList_Append(binding->on_writes, on_write) == 0;
}

/* add_by_pointer() adds a tensor whose memory the run uses. The binding takes over its buffer. */
static enum reading add_by_pointer(struct builder *builder, const struct argument *argument,
                                   struct tensor *tensor) {
    /* The caller has not called it an input, so a kernel's write to it must not be dropped. */
    if (argument->kind == CHIPD_ANY_TAG || argument->kind == KIND_UNKNOWN)
        tensor->view.flags |= CHIPD_REFUSE_WRITES;
    if (argument->kind == CHIPD_ANY_TAG && !builder->untagged_name)
        builder->untagged_name = argument->name;
    if (argument->tagged)
        tensor->view.flags |=
            (uint32_t)PyLong_AsLong(PyTuple_GetItem(argument->tagged, FIELD_FLAGS));

    struct binding *binding = builder->binding;
    bool is_written = argument->kind == CHIPD_OUT || argument->kind == CHIPD_INOUT;
    chipd_direction tag = is_written ? (chipd_direction)argument->kind : CHIPD_IN;
    if (!error_check(chipd_args_tensor(binding->args, argument->name, tag, &tensor->view)))
        return READ_FAILED;
    if (is_written && !note_output(builder, argument, tensor->on_write))
        return READ_FAILED;
    if (tensor->buffer.obj) {
        binding->buffers[binding->buffer_count++] = tensor->buffer;
        tensor->buffer.obj = NULL;
    }
    return READ_DONE;
}

static enum reading add_tensor(struct builder *builder, const struct argument *argument) {
    CLEANUP(tensor_release) struct tensor tensor;
    tensor_init(&tensor);
    enum reading reading = tensor_read(argument->value, &tensor);
    if (reading != READ_DONE)
        return reading;
    /* NumPy's scalars are read-only buffers of rank 0. */
    bool is_number = tensor.view.rank == 0 && (tensor.view.flags & CHIPD_READ_ONLY);
    if (argument->kind == CHIPD_SCALAR || (argument->kind == KIND_UNKNOWN && is_number))
        return add_by_value(builder, argument, &tensor.view);
    return add_by_pointer(builder, argument, &tensor);
}

/* add_tagged() adds what a chipd.Argument holds. Its kind replaces the parameter's direction. */
static enum reading add_tagged(struct builder *builder, struct argument *argument) {
    argument->tagged = argument->value;
    argument->kind = PyLong_AsLong(PyTuple_GetItem(argument->tagged, FIELD_KIND));
    argument->value = PyTuple_GetItem(argument->tagged, FIELD_VALUE);
    switch (argument->kind) {
    case KIND_WORD:
    case CHIPD_LOCAL:
        return add_unsigned(builder->binding->args, argument);
    case KIND_SAME:
        return add_same(builder->binding->args, argument);
    default:
        return add_tensor(builder, argument);
    }
}

/* add_argument() adds any one argument. `name` is NULL for one that goes by its position. */
static enum reading add_argument(struct builder *builder, Py_ssize_t index, PyObject *name,
                                 PyObject *value) {
    struct argument argument = {.index = index, .kind = KIND_UNKNOWN, .value = value};
    if (name) {
        argument.name = PyUnicode_AsUTF8AndSize(name, NULL);
        if (!argument.name)
            return READ_FAILED;
    }
    if (index != NO_PARAMETER)
        argument.kind = builder->plan->directions[index];
    if (argument.kind == CHIPD_OUT)
        builder->out_count++;

    if (Py_IS_TYPE(value, hooks.argument_type))
        return add_tagged(builder, &argument);
    if (value == Py_None)
        return reading_of(chipd_args_null(builder->binding->args, argument.name));
    if (argument.kind == CHIPD_LOCAL)
        return READ_UNUSUAL;
    /* Some of NumPy's scalars are both buffers and Python's numbers. Either way does for them. */
    if (!PyObject_CheckBuffer(value)) {
        enum reading reading = add_number(builder, &argument);
        if (reading != READ_UNUSUAL)
            return reading;
    }
    return add_tensor(builder, &argument);
}

static enum reading add_positional(struct builder *builder, Py_ssize_t count) {
    const struct plan *plan = builder->plan;
    enum reading reading = READ_DONE;
    for (Py_ssize_t i = 0; i < count && reading == READ_DONE; i++) {
        PyObject *value = PyTuple_GetItem(builder->binding->positional, i);
        if (i < plan->parameter_count)
            reading = add_argument(builder, i, PyTuple_GetItem(plan->names, i), value);
        else
            reading = add_argument(builder, NO_PARAMETER, NULL, value);
    }
    return reading;
}

static enum reading add_named(struct builder *builder, Py_ssize_t positional_count) {
    const struct plan *plan = builder->plan;
    enum reading reading = READ_DONE;
    Py_ssize_t cursor = 0;
    PyObject *name, *value;
    while (reading == READ_DONE && PyDict_Next(builder->binding->named, &cursor, &name, &value)) {
        PyObject *found = PyDict_GetItem(plan->indices, name);
        if (!found && plan->parameter_count)
            return READ_UNUSUAL; /* The package suggests the name that was meant. */
        Py_ssize_t index = found ? PyLong_AsSsize_t(found) : NO_PARAMETER;
        if (found && index < positional_count) {
            error_format(CHIPD_ERR_ARGUMENT, "argument %R is given by position and by name", name);
            return READ_FAILED;
        }
        reading = add_argument(builder, index, name, value);
    }
    return reading;
}

/* gather_outputs() returns what the call is to return. */
static PyObject *gather_outputs(const struct builder *builder) {
    if (builder->output_count == 0)
        Py_RETURN_NONE;
    if (builder->output_count == 1)
        return Py_NewRef(builder->outputs[0].result);
    PyObject *tuple = PyTuple_New((Py_ssize_t)builder->output_count);
    for (size_t i = 0; i < builder->output_count && tuple; i++)
        PyTuple_SetItem(tuple, (Py_ssize_t)i, Py_NewRef(builder->outputs[i].result));
    return tuple;
}

/* finish_whole() checks that a run has its outputs, and sets those of the binding. */
static enum reading finish_whole(const struct builder *builder) {
    if (builder->out_count < builder->plan->out_count)
        return READ_UNUSUAL; /* The package makes the outputs that are left out. */
    if (builder->untagged_name && builder->output_count == 0) {
        error_format(
            CHIPD_ERR_ARGUMENT,
            "argument '%s' may be written, and nothing would come back; say which it is with "
            "chipd.out, chipd.inout or chipd.in_",
            builder->untagged_name);
        return READ_FAILED;
    }
    builder->binding->outputs = gather_outputs(builder);
    return builder->binding->outputs ? READ_DONE : READ_FAILED;
}

enum reading binding_create(const struct plan *plan, PyObject *positional, PyObject *named,
                            enum binding_extent extent, struct binding **out) {
    Py_ssize_t positional_count = PyTuple_Size(positional);
    size_t most_buffers = (size_t)(positional_count + PyDict_Size(named));
    struct binding *binding = PyMem_Malloc(sizeof *binding + most_buffers * sizeof(Py_buffer));
    *out = binding;
    if (!binding) {
        PyErr_NoMemory();
        return READ_FAILED;
    }
    *binding = (struct binding){
        .args = spare_args, .positional = Py_NewRef(positional), .named = Py_NewRef(named)};
    spare_args = NULL;
    if (!binding->args && !error_check(chipd_args_create(&binding->args)))
        return READ_FAILED;

    /* The array of outputs has 4 KiB, so it is not zeroed. */
    struct builder builder;
    memset(&builder, 0, offsetof(struct builder, outputs));
    builder.binding = binding;
    builder.plan = plan;
    enum reading reading = add_positional(&builder, positional_count);
    if (reading == READ_DONE)
        reading = add_named(&builder, positional_count);
    if (reading == READ_DONE && extent == BINDING_WHOLE)
        reading = finish_whole(&builder);
    return reading;
}

void binding_recycle_args(chipd_args *args) {
    if (!args)
        return;
    chipd_args_clear(args);
    chipd_args_destroy(spare_args);
    spare_args = args;
}

void binding_destroy(struct binding **pointer) {
    struct binding *binding = *pointer;
    if (!binding)
        return;
    *pointer = NULL;
    binding_recycle_args(binding->args);
    for (size_t i = 0; i < binding->buffer_count; i++)
        PyBuffer_Release(&binding->buffers[i]);
    Py_XDECREF(binding->outputs);
    Py_XDECREF(binding->on_writes);
    Py_DECREF(binding->positional);
    Py_DECREF(binding->named);
    PyMem_Free(binding);
}
