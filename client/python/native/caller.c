/* The class Caller, whose call runs a plan and waits. */
#include "client/python/native/caller.h"

#include "client/python/native/binding.h"
#include "client/python/native/hooks.h"
#include "client/python/native/wait.h"

struct caller {
    PyObject head;
    PyObject *owner; /* the tuple that the pointers below are borrowed from; NULL before __init__ */
    struct connection *connection;
    const struct plan *plan;
};

/* echo() shows what a run has printed. The library calls it, without the GIL. */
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

/* run() returns the run's outputs. For unusual arguments, it returns NotImplemented instead. */
static PyObject *run(struct connection *connection, const struct plan *plan, PyObject *positional,
                     PyObject *named) {
    CLEANUP(binding_destroy) struct binding *binding = NULL;
    enum reading reading = binding_create(plan, positional, named, BINDING_WHOLE, &binding);
    if (reading == READ_FAILED)
        return NULL;
    if (reading == READ_UNUSUAL)
        Py_RETURN_NOTIMPLEMENTED;
    chipd_run_config config = plan->config;
    config.on_report = echo;
    struct wait wait;
    wait_begin(&wait, connection);
    chipd_status status = chipd_run(connection->worker, plan->callable, binding->args, &config);
    bool has_run = wait_end(&wait, status);
    tensor_announce_writes(binding->on_writes, status);
    return has_run ? Py_NewRef(binding->outputs) : NULL;
}

/* prepare_and_run() is the slow path. The subclass's _prepare() makes the arguments usual. */
static PyObject *prepare_and_run(struct caller *caller, PyObject *positional, PyObject *named) {
    OWNED *call = PyObject_CallMethod(&caller->head, "_prepare", "((OO))", positional, named);
    if (!call || !PyArg_ParseTuple(call, "O!O!", &PyTuple_Type, &positional, &PyDict_Type, &named))
        return NULL;
    return run(caller->connection, caller->plan, positional, named);
}

static PyObject *caller_call(struct caller *caller, PyObject *positional, PyObject *named_or_null) {
    if (!caller->owner)
        return error_format(CHIPD_ERR_ARGUMENT,
                            "a Function comes from a worker's kernel or register");
    OWNED *named = named_or_null ? Py_NewRef(named_or_null) : PyDict_New();
    if (!named)
        return NULL;
    IN_USE *connection = connection_ref_open(caller->connection);
    if (!connection)
        return NULL;
    PyObject *outputs = run(connection, caller->plan, positional, named);
    if (outputs != Py_NotImplemented)
        return outputs;
    Py_DECREF(outputs);
    return prepare_and_run(caller, positional, named);
}

static int caller_init(struct caller *caller, PyObject *given, PyObject *named) {
    if (caller->owner || named) {
        PyErr_SetString(PyExc_TypeError, "it takes a connection and a plan, once");
        return -1;
    }
    if (!PyArg_ParseTuple(given, "O&O&", to_connection, &caller->connection, to_plan,
                          &caller->plan))
        return -1;
    caller->owner = Py_NewRef(given);
    return 0;
}

static void caller_destroy(struct caller *caller) {
    /* An instance of a class that is made at run time holds a reference to that class. */
    OWNED *type = (PyObject *)Py_TYPE(&caller->head);
    Py_XDECREF(caller->owner);
    freefunc free_instance = (freefunc)PyType_GetSlot((PyTypeObject *)type, Py_tp_free);
    free_instance(caller);
}

PyObject *caller_type_create(void) {
    static char doc[] = "Caller(worker, plan, /)\n--\n\n"
                        "Runs a plan on a worker when it is called, and waits.\n\n"
                        "Unusual arguments go through the subclass's `_prepare` first.";
    static PyType_Slot slots[] = {
        {Py_tp_doc, doc},
        {Py_tp_init, caller_init},
        {Py_tp_dealloc, caller_destroy},
        {Py_tp_call, caller_call},
        {0},
    };
    static PyType_Spec spec = {
        .name = "chipd._native.Caller",
        .basicsize = sizeof(struct caller),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
        .slots = slots,
    };
    return PyType_FromSpec(&spec);
}
