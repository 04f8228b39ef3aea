/* Plans, and running or submitting one. Each gives NotImplemented for unusual arguments. */
#include "binding.h"

#define PLAN "chipd.plan"

static int to_plan(PyObject *capsule, void *out) {
    return (*(struct plan **)out = PyCapsule_GetPointer(capsule, PLAN)) != NULL;
}

static void destroy_plan(PyObject *capsule) {
    struct plan *plan = PyCapsule_GetPointer(capsule, PLAN);
    Py_XDECREF(plan->keeps);
    PyMem_Free(plan);
}

FUNCTION(plan_create) {
    struct plan *plan = NULL;
    OWNED *capsule = capsule_create(sizeof *plan, PLAN, destroy_plan, &plan);
    if (!capsule)
        return NULL;
    chipd_run_config *config = &plan->config;
    chipd_launch *launch = &config->launch;
    if (!PyArg_ParseTuple(
            given, "O&O!O!y#y#I(KKK)(KKK)(KKK)IIIKi", to_callable, &plan->callable, &PyTuple_Type,
            &plan->names, &PyDict_Type, &plan->indices, &plan->directions, &plan->count,
            &plan->dtypes, &plan->count, &launch->rank, &launch->grid[0], &launch->grid[1],
            &launch->grid[2], &launch->block[0], &launch->block[1], &launch->block[2],
            &launch->offset[0], &launch->offset[1], &launch->offset[2], &launch->block_dim,
            &config->profile, &config->queues, &config->timeout_ms, &config->priority))
        return NULL;
    config->size = sizeof *config;
    plan->keeps = Py_NewRef(given);
    for (Py_ssize_t i = 0; i < plan->count; i++)
        plan->outs += plan->directions[i] == CHIPD_OUT;
    return Py_NewRef(capsule);
}

static PyObject *not_read(enum reading reading) {
    return reading == READ_UNUSUAL ? Py_NewRef(Py_NotImplemented) : NULL;
}

static void echo(const chipd_run_report *report, void *unused) {
    (void)unused;
    if (!report->printed_size)
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *result =
        PyObject_CallFunction(hooks.echo, "y#", report->printed, (Py_ssize_t)report->printed_size);
    if (!result)
        PyErr_WriteUnraisable(hooks.echo);
    Py_XDECREF(result);
    PyGILState_Release(state);
}

static PyObject *run(struct connection *connection, const struct plan *plan, PyObject *positional,
                     PyObject *named) {
    CLEANUP(binding_destroy) struct binding *binding = NULL;
    enum reading reading = binding_create(plan, positional, named, true, &binding);
    if (reading != READ_DONE)
        return not_read(reading);
    chipd_run_config config = plan->config;
    config.on_report = echo;
    chipd_status status = CHIPD_OK;
    bool has_run = WITHOUT_GIL(
        connection, status = chipd_run(connection->worker, plan->callable, binding->args, &config));
    announce_writes(binding->on_writes, status);
    return has_run ? Py_NewRef(binding->outputs) : NULL;
}

/* The base of chipd.Function, so that a usual call runs no Python. */
struct caller {
    PyObject head;
    PyObject *keeps; /* the tuple that the rest is borrowed from */
    struct connection *connection;
    const struct plan *plan;
};

static int caller_init(struct caller *caller, PyObject *given, PyObject *named) {
    if (caller->keeps || named) {
        PyErr_SetString(PyExc_TypeError, "it takes a connection and a plan, once");
        return -1;
    }
    if (!PyArg_ParseTuple(given, "O&O&", to_connection, &caller->connection, to_plan,
                          &caller->plan))
        return -1;
    caller->keeps = Py_NewRef(given);
    return 0;
}

static void caller_destroy(struct caller *caller) {
    OWNED *type = (PyObject *)Py_TYPE(&caller->head);
    Py_XDECREF(caller->keeps);
    ((freefunc)PyType_GetSlot((PyTypeObject *)type, Py_tp_free))(caller);
}

static PyObject *caller_call(struct caller *caller, PyObject *positional, PyObject *given_named) {
    if (!caller->keeps)
        return refuse(CHIPD_ERR_ARGUMENT, "a Function comes from a worker's kernel or register");
    OWNED *named = given_named ? Py_NewRef(given_named) : PyDict_New();
    IN_USE *connection = named ? connection_enter(caller->connection) : NULL;
    PyObject *outputs = connection ? run(connection, caller->plan, positional, named) : NULL;
    if (outputs != Py_NotImplemented)
        return outputs;
    Py_DECREF(outputs);
    OWNED *call = PyObject_CallMethod(&caller->head, "_prepare", "((OO))", positional, named);
    PyObject *prepared[2];
    return call && PyArg_ParseTuple(call, "O!O!", &PyTuple_Type, &prepared[0], &PyDict_Type,
                                    &prepared[1])
               ? run(connection, caller->plan, prepared[0], prepared[1])
               : NULL;
}

PyObject *caller_type_create(void) {
    static PyType_Slot slots[] = {
        {Py_tp_init, caller_init}, {Py_tp_dealloc, caller_destroy}, {Py_tp_call, caller_call}, {0}};
    static PyType_Spec spec = {"chipd._native.Caller", sizeof(struct caller), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return PyType_FromSpec(&spec);
}

static enum reading bind_each(struct job *job, const struct plan *plan, PyObject *calls) {
    enum reading reading = READ_DONE;
    for (size_t i = 0; i < job->count && reading == READ_DONE; i++) {
        PyObject *positional, *named;
        reading = PyArg_ParseTuple(PyTuple_GetItem(calls, (Py_ssize_t)i), "O!O!", &PyTuple_Type,
                                   &positional, &PyDict_Type, &named)
                      ? binding_create(plan, positional, named, true, &job->bindings[i])
                      : READ_FAILED;
    }
    return reading;
}

/* With a pair of positional and named arguments for each member, or one for a worker. */
FUNCTION(submit) {
    const struct plan *plan;
    PyObject *calls, *future;
    ENTER("O&O!O", to_plan, &plan, &PyTuple_Type, &calls, &future);
    size_t count = connection->group ? (size_t)PyList_Size(connection->members) : 1;
    struct job *job = job_create(connection, future, count);
    enum reading reading = job ? bind_each(job, plan, calls) : READ_FAILED;
    if (reading != READ_DONE) {
        job_discard(job);
        return not_read(reading);
    }
    /* The job may be gone before this thread has the GIL again. */
    chipd_args *lists[CHIPD_MAX_MEMBERS];
    PyObject *on_writes[CHIPD_MAX_MEMBERS];
    lists[0] = NULL;
    for (size_t i = 0; i < count; i++) {
        lists[i] = job->bindings[i]->args;
        job->bindings[i]->args = NULL;
        on_writes[i] = Py_XNewRef(job->bindings[i]->on_writes);
    }
    chipd_run_config config = plan->config;
    config.user_data = job;
    bool is_started = JOB_START(
        job, connection->group
                 ? chipd_group_submit(connection->group, plan->callable,
                                      (const chipd_args *const *)lists, &config, &job->of_group)
                 : chipd_submit(connection->worker, plan->callable, lists[0], &config, &job->own));
    for (size_t i = 0; i < count; i++) {
        args_release(&lists[i]);
        /* The write may come at any time from now on, so it is announced again at the job's end. */
        if (is_started)
            announce_writes(on_writes[i], CHIPD_OK);
        Py_XDECREF(on_writes[i]);
    }
    return is_started ? Py_NewRef(Py_None) : NULL;
}

/* Raises what is wrong with each argument by itself. */
FUNCTION(check_arguments) {
    const struct plan *plan;
    PyObject *positional, *named;
    if (!PyArg_ParseTuple(given, "O&O!O!", to_plan, &plan, &PyTuple_Type, &positional, &PyDict_Type,
                          &named))
        return NULL;
    CLEANUP(binding_destroy) struct binding *binding = NULL;
    enum reading reading = binding_create(plan, positional, named, true, &binding);
    return reading == READ_DONE ? Py_NewRef(Py_None) : not_read(reading);
}

/* None if the signature leaves it open. */
FUNCTION(shape_of) {
    const struct plan *plan;
    PyObject *named;
    const char *name;
    ENTER("O&O!s", to_plan, &plan, &PyDict_Type, &named, &name);
    OWNED *positional = PyTuple_New(0);
    const chipd_signature *signature = NULL;
    CLEANUP(binding_destroy) struct binding *binding = NULL;
    if (!positional || binding_create(plan, positional, named, false, &binding) == READ_FAILED ||
        !WITHOUT_GIL(connection, chipd_register(connection->worker, plan->callable, &signature)))
        return NULL;
    uint32_t rank;
    int64_t shape[CHIPD_MAX_RANK];
    chipd_status status = chipd_signature_shape(signature, binding->args, name, &rank, shape);
    if (status == CHIPD_ERR_NOT_FOUND)
        Py_RETURN_NONE;
    return succeeds(status) ? numbers_to_tuple(shape, rank) : NULL;
}

/* Says whether the parameter of a name takes a tensor of a type without a cast. */
FUNCTION(parameter_takes) {
    const struct plan *plan;
    const char *name;
    chipd_dtype dtype;
    const chipd_record *record;
    ENTER("O&siO&", to_plan, &plan, &name, &dtype, to_record_or_null, &record);
    const chipd_signature *signature = NULL;
    const chipd_parameter *parameter = NULL;
    if (!WITHOUT_GIL(connection, chipd_register(connection->worker, plan->callable, &signature)) ||
        !succeeds(chipd_signature_find(signature, name, &parameter)))
        return NULL;
    return PyBool_FromLong(chipd_parameter_takes(parameter, dtype, record));
}

PyMethodDef run_methods[] = {METHOD(plan_create), METHOD(submit),          METHOD(check_arguments),
                             METHOD(shape_of),    METHOD(parameter_takes), {NULL}};
