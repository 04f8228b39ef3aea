/* Submitting runs without waiting, and the questions that the package asks to prepare a run. */
#include "client/python/native/run.h"

#include "client/python/native/job.h"
#include "client/python/native/objects.h"
#include "client/python/native/record.h"
#include "client/python/native/wait.h"

/* result_of() returns None if arguments have been bound, and NotImplemented if they are unusual. */
static PyObject *result_of(enum reading reading) {
    if (reading == READ_FAILED)
        return NULL;
    return Py_NewRef(reading == READ_DONE ? Py_None : Py_NotImplemented);
}

/* bind_each() fills the job's bindings, each from a pair of positional and named arguments. */
static enum reading bind_each(struct job *job, const struct plan *plan, PyObject *calls) {
    enum reading reading = READ_DONE;
    for (size_t i = 0; i < job->binding_count && reading == READ_DONE; i++) {
        PyObject *positional, *named;
        if (!PyArg_ParseTuple(PyTuple_GetItem(calls, (Py_ssize_t)i), "O!O!", &PyTuple_Type,
                              &positional, &PyDict_Type, &named))
            return READ_FAILED;
        reading = binding_create(plan, positional, named, BINDING_WHOLE, &job->bindings[i]);
    }
    return reading;
}

struct run_request {
    const struct plan *plan;
    const chipd_args *const *lists; /* one for each run */
};

static chipd_status submit_runs(struct job *job, const void *data) {
    const struct run_request *request = data;
    const chipd_callable *callable = request->plan->callable;
    const struct connection *connection = job->connection;
    chipd_run_config config = request->plan->config;
    config.user_data = job;
    if (connection->group)
        return chipd_group_submit(connection->group, callable, request->lists, &config,
                                  &job->group_job);
    return chipd_submit(connection->worker, callable, request->lists[0], &config, &job->worker_job);
}

/* start_runs() starts a job whose bindings are filled. */
static bool start_runs(struct job *job, const struct plan *plan) {
    /* The job may be released before this thread has the GIL again, so what is needed until then is
     * taken out of it. */
    size_t count = job->binding_count;
    assert(count > 0 && count <= CHIPD_MAX_MEMBERS);
    chipd_args *lists[CHIPD_MAX_MEMBERS];
    PyObject *on_writes[CHIPD_MAX_MEMBERS];
    for (size_t i = 0; i < count; i++) {
        lists[i] = job->bindings[i]->args;
        job->bindings[i]->args = NULL;
        on_writes[i] = Py_XNewRef(job->bindings[i]->on_writes);
    }
    struct run_request request = {.plan = plan, .lists = (const chipd_args *const *)lists};
    bool is_started = job_start(job, submit_runs, &request);
    for (size_t i = 0; i < count; i++) {
        binding_recycle_args(lists[i]);
        /* The write may come at any time from now on, so it is announced again at the job's end. */
        if (is_started)
            tensor_announce_writes(on_writes[i], CHIPD_OK);
        Py_XDECREF(on_writes[i]);
    }
    return is_started;
}

FUNCTION(submit, "connection, plan, calls, future, /",
         "Starts a run on a worker, or on each member of a group. `calls` has a pair of\n"
         "positional and named arguments for each. Returns NotImplemented if any are unusual.") {
    IN_USE *connection = NULL;
    const struct plan *plan;
    PyObject *calls, *future;
    if (!PyArg_ParseTuple(given, "O&O&O!O", to_open_connection, &connection, to_plan, &plan,
                          &PyTuple_Type, &calls, &future))
        return NULL;
    size_t count = connection->group ? (size_t)PyList_Size(connection->members) : 1;
    struct job *job = job_create(connection, future, count);
    if (!job)
        return NULL;
    enum reading reading = bind_each(job, plan, calls);
    if (reading != READ_DONE) {
        job_release(job);
        return result_of(reading);
    }
    if (!start_runs(job, plan))
        return NULL;
    Py_RETURN_NONE;
}

FUNCTION(check_arguments, "plan, positional, named, /",
         "Raises what is wrong with any one argument. Returns NotImplemented if any is unusual.") {
    const struct plan *plan;
    PyObject *positional, *named;
    if (!PyArg_ParseTuple(given, "O&O!O!", to_plan, &plan, &PyTuple_Type, &positional, &PyDict_Type,
                          &named))
        return NULL;
    CLEANUP(binding_destroy) struct binding *binding = NULL;
    return result_of(binding_create(plan, positional, named, BINDING_WHOLE, &binding));
}

FUNCTION(shape_of, "worker, plan, named, name, /",
         "Returns the shape that the parameter `name` must have, given the arguments in `named`.\n"
         "Returns None if the signature leaves it open.") {
    IN_USE *connection = NULL;
    const struct plan *plan;
    PyObject *named;
    const char *name;
    if (!PyArg_ParseTuple(given, "O&O&O!s", to_open_connection, &connection, to_plan, &plan,
                          &PyDict_Type, &named, &name))
        return NULL;
    OWNED *positional = PyTuple_New(0);
    if (!positional)
        return NULL;
    CLEANUP(binding_destroy) struct binding *binding = NULL;
    if (binding_create(plan, positional, named, BINDING_PARTIAL, &binding) == READ_FAILED)
        return NULL;
    const chipd_signature *signature = NULL;
    if (!WITHOUT_GIL(connection, chipd_register(connection->worker, plan->callable, &signature)))
        return NULL;
    uint32_t rank;
    int64_t shape[CHIPD_MAX_RANK];
    chipd_status status = chipd_signature_shape(signature, binding->args, name, &rank, shape);
    if (status == CHIPD_ERR_NOT_FOUND)
        Py_RETURN_NONE;
    if (!error_check(status))
        return NULL;
    return tuple_from_integers(shape, rank);
}

FUNCTION(parameter_takes, "worker, plan, name, dtype, record, /",
         "Says whether the parameter `name` takes a tensor of this type without a cast.") {
    IN_USE *connection = NULL;
    const struct plan *plan;
    const char *name;
    chipd_dtype dtype;
    const chipd_record *record;
    if (!PyArg_ParseTuple(given, "O&O&siO&", to_open_connection, &connection, to_plan, &plan, &name,
                          &dtype, to_record_or_null, &record))
        return NULL;
    const chipd_signature *signature = NULL;
    const chipd_parameter *parameter = NULL;
    if (!WITHOUT_GIL(connection, chipd_register(connection->worker, plan->callable, &signature)) ||
        !error_check(chipd_signature_find(signature, name, &parameter)))
        return NULL;
    return PyBool_FromLong(chipd_parameter_takes(parameter, dtype, record));
}

/* take_first_failure() does not wait. It is called without the GIL. */
static chipd_status take_first_failure(chipd_group *group) {
    chipd_status status = chipd_group_drain(group, 0);
    return status == CHIPD_PENDING ? CHIPD_OK : status;
}

FUNCTION(group_drain, "group, /",
         "Raises the first failure since the last call, if the group has no job in flight.") {
    IN_USE *connection = NULL;
    if (!PyArg_ParseTuple(given, "O&", to_open_connection, &connection) ||
        !WITHOUT_GIL(connection, take_first_failure(connection->group)))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef run_methods[] = {
    METHOD(submit),          METHOD(check_arguments), METHOD(shape_of),
    METHOD(parameter_takes), METHOD(group_drain),     {NULL},
};
