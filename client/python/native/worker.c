/* Asking a worker about itself, operating it, and registering callables. */
#include "binding.h"

#include <fcntl.h>

static PyObject *describe_device(const chipd_device_info *device) {
    return Py_BuildValue("sssssKKI", device->selector, device->name, device->platform,
                         device->driver, device->uuid, device->memory_bytes,
                         device->max_buffer_bytes, device->compute_units);
}

FUNCTION(worker_inspect) {
    ENTER("");
    const chipd_worker_info *info = chipd_worker_inspect(connection->worker);
    PyObject *devices = PyList_New(0);
    for (size_t i = 0; i < info->device_count && devices; i++)
        list_add(&devices, describe_device(info->devices[i]));
    return Py_BuildValue("NsiNNsssKK(NNNN)", PyUnicode_DecodeFSDefault(info->url), info->version,
                         info->transport, describe_device(info->device), devices, info->user,
                         info->account, info->tenant, info->device_quota, info->timeout_ms,
                         PyBool_FromLong(info->is_private), PyBool_FromLong(info->is_remote),
                         PyBool_FromLong(info->is_operator), PyBool_FromLong(info->is_confined));
}

static PyObject *describe_stats(const chipd_worker_stats *stats) {
    int64_t counters[sizeof *stats / sizeof(int64_t)];
    memcpy(counters, stats, sizeof counters);
    return Py_BuildValue("Ns", numbers_to_tuple(counters, COUNT_OF(counters)),
                         chipd_state_name((chipd_state)stats->state));
}

FUNCTION(worker_status) {
    ENTER("");
    chipd_worker_stats stats;
    return WITHOUT_GIL(connection, chipd_worker_status(connection->worker, &stats, sizeof stats))
               ? describe_stats(&stats)
               : NULL;
}

static void add_tenant(const chipd_tenant_info *tenant, void *list) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *runs = PyErr_Occurred() ? NULL : PyList_New(0);
    for (size_t i = 0; i < tenant->run_count && runs; i++) {
        const chipd_run_info *run = tenant->runs[i];
        list_add(&runs, Py_BuildValue("ssKK", run->callable, run->stage, run->age_ms, run->tasks));
    }
    list_add(list, Py_BuildValue("sssNN", tenant->user, tenant->account, tenant->label,
                                 describe_stats(tenant->stats), runs));
    PyGILState_Release(state);
}

FUNCTION(worker_tenants) {
    ENTER("");
    OWNED *list = PyList_New(0);
    return list && WITHOUT_GIL(connection,
                               chipd_worker_tenants(connection->worker, add_tenant, &list))
               ? Py_XNewRef(list)
               : NULL;
}

FUNCTION(worker_cancel) {
    int all;
    ENTER("p", &all);
    return NONE_AFTER(connection,
                      (all ? chipd_worker_cancel_all : chipd_worker_cancel)(connection->worker));
}

FUNCTION(worker_reset) {
    ENTER("");
    return NONE_AFTER(connection, chipd_worker_reset(connection->worker));
}

FUNCTION(worker_release) {
    uint64_t drain_ms;
    ENTER("K", &drain_ms);
    return NONE_AFTER(connection, chipd_worker_release(connection->worker, drain_ms));
}

FUNCTION(worker_bind) {
    const char *device;
    ENTER("z", &device);
    if (connection->users > 1)
        return refuse(CHIPD_ERR_BUSY, "binding takes a connection that no other thread, future or "
                                      "group is using");
    connection->is_binding = true;
    PyObject *result = NONE_AFTER(connection, chipd_worker_bind(connection->worker, device));
    connection->is_binding = false;
    return result;
}

FUNCTION(register_callable) {
    const chipd_callable *callable;
    uint64_t timeout_ms;
    ENTER("O&K", to_callable, &callable, &timeout_ms);
    return NONE_AFTER(connection,
                      connection->group
                          ? chipd_group_register(connection->group, callable, timeout_ms)
                          : chipd_register_within(connection->worker, callable, timeout_ms, NULL));
}

FUNCTION(signature_of) {
    const chipd_callable *callable;
    const chipd_signature *signature = NULL;
    ENTER("O&", to_callable, &callable);
    return WITHOUT_GIL(connection, chipd_register(connection->worker, callable, &signature))
               ? signature_describe(signature)
               : NULL;
}

FUNCTION(unregister_callable) {
    const chipd_callable *callable;
    ENTER("O&", to_callable, &callable);
    return NONE_AFTER(connection, chipd_unregister(connection->worker, callable));
}

FUNCTION(compile_for_device) {
    const chipd_callable *callable;
    chipd_callable *made = NULL;
    ENTER("O&", to_callable, &callable);
    bool is_made =
        WITHOUT_GIL(connection, chipd_compile_for_device(connection->worker, callable, &made));
    return callable_wrap(made, is_made);
}

/* Of a group that has no job in flight: raises its first failure. */
FUNCTION(group_drain) {
    ENTER("");
    chipd_status status = CHIPD_OK;
    return NONE_AFTER(connection,
                      (status = chipd_group_drain(connection->group, 0)) == CHIPD_PENDING ? CHIPD_OK
                                                                                          : status);
}

/* A descriptor of the caller's own. */
FUNCTION(event_fd) {
    int fd = -1;
    ENTER("");
    if (!WITHOUT_GIL(connection, connection->group ? chipd_group_event_fd(connection->group, &fd)
                                                   : chipd_event_fd(connection->worker, &fd)))
        return NULL;
    fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(fd);
}

PyMethodDef worker_methods[] = {METHOD(worker_inspect),     METHOD(worker_status),
                                METHOD(worker_tenants),     METHOD(worker_cancel),
                                METHOD(worker_reset),       METHOD(worker_release),
                                METHOD(worker_bind),        METHOD(register_callable),
                                METHOD(signature_of),       METHOD(unregister_callable),
                                METHOD(compile_for_device), METHOD(group_drain),
                                METHOD(event_fd),           {NULL}};
