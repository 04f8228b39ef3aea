/* Connecting to a worker, asking it about itself, and operating it. */
#include "client/python/native/worker.h"

#include "client/python/native/objects.h"
#include "client/python/native/wait.h"

FUNCTION(connect_to, "url, device, transport, private, tenant, user, tls_dir, /",
         "Returns a connection to a worker. The arguments are those of chipd_connect_options.") {
    chipd_connect_options options = *CHIPD_CONNECT_OPTIONS();
    Py_ssize_t url_size, folder_size;
    if (!PyArg_ParseTuple(given, "z#ziizzz#", &options.url, &url_size, &options.device,
                          &options.transport, &options.start_private, &options.tenant,
                          &options.user, &options.tls_dir, &folder_size))
        return NULL;
    struct connection *connection = NULL;
    OWNED *capsule = connection_create(&connection);
    if (!capsule || !WITHOUT_GIL(NULL, chipd_connect(&options, &connection->worker)))
        return NULL;
    connection_set_state(connection, CONNECTION_OPEN);
    return Py_NewRef(capsule);
}

static PyObject *describe_device(const chipd_device_info *device) {
    return Py_BuildValue("sssssKKI", device->selector, device->name, device->platform,
                         device->driver, device->uuid, device->memory_bytes,
                         device->max_buffer_bytes, device->compute_units);
}

FUNCTION(worker_inspect, "worker, /", "Returns what a worker said of itself when it was reached.") {
    IN_USE *connection = NULL;
    if (!PyArg_ParseTuple(given, "O&", to_open_connection, &connection))
        return NULL;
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

/* describe_stats() returns all counters in the struct's order, and the name of the state. */
static PyObject *describe_stats(const chipd_worker_stats *stats) {
    int64_t counters[sizeof *stats / sizeof(int64_t)];
    memcpy(counters, stats, sizeof counters);
    return Py_BuildValue("Ns", tuple_from_integers(counters, COUNT_OF(counters)),
                         chipd_state_name((chipd_state)stats->state));
}

FUNCTION(worker_status, "worker, /", "Returns a worker's counters, and the name of its state.") {
    IN_USE *connection = NULL;
    chipd_worker_stats stats;
    if (!PyArg_ParseTuple(given, "O&", to_open_connection, &connection) ||
        !WITHOUT_GIL(connection, chipd_worker_status(connection->worker, &stats, sizeof stats)))
        return NULL;
    return describe_stats(&stats);
}

static PyObject *describe_tenant(const chipd_tenant_info *tenant) {
    PyObject *runs = PyList_New(0);
    for (size_t i = 0; i < tenant->run_count && runs; i++) {
        const chipd_run_info *run = tenant->runs[i];
        list_add(&runs, Py_BuildValue("ssKK", run->callable, run->stage, run->age_ms, run->tasks));
    }
    return Py_BuildValue("sssNN", tenant->user, tenant->account, tenant->label,
                         describe_stats(tenant->stats), runs);
}

/* add_tenant() appends a description to the list. The library calls it, without the GIL. */
static void add_tenant(const chipd_tenant_info *tenant, void *list) {
    PyGILState_STATE state = PyGILState_Ensure();
    list_add(list, PyErr_Occurred() ? NULL : describe_tenant(tenant));
    PyGILState_Release(state);
}

FUNCTION(worker_tenants, "worker, /", "Returns the tenants that the caller may see.") {
    IN_USE *connection = NULL;
    if (!PyArg_ParseTuple(given, "O&", to_open_connection, &connection))
        return NULL;
    OWNED *list = PyList_New(0);
    if (!list ||
        !WITHOUT_GIL(connection, chipd_worker_tenants(connection->worker, add_tenant, &list)))
        return NULL;
    return Py_XNewRef(list);
}

FUNCTION(worker_cancel, "worker, all_tenants, /",
         "Cancels the runs and copies of the caller's tenant, or of all tenants.") {
    IN_USE *connection = NULL;
    int all_tenants;
    if (!PyArg_ParseTuple(given, "O&p", to_open_connection, &connection, &all_tenants))
        return NULL;
    bool is_done = all_tenants
                       ? WITHOUT_GIL(connection, chipd_worker_cancel_all(connection->worker))
                       : WITHOUT_GIL(connection, chipd_worker_cancel(connection->worker));
    if (!is_done)
        return NULL;
    Py_RETURN_NONE;
}

FUNCTION(worker_reset, "worker, /",
         "Cancels the tenant's runs, replaces its executor and drops its resident tensors.") {
    IN_USE *connection = NULL;
    if (!PyArg_ParseTuple(given, "O&", to_open_connection, &connection) ||
        !WITHOUT_GIL(connection, chipd_worker_reset(connection->worker)))
        return NULL;
    Py_RETURN_NONE;
}

FUNCTION(worker_release, "worker, drain_ms, /", "Has a worker let go of its device.") {
    IN_USE *connection = NULL;
    uint64_t drain_ms;
    if (!PyArg_ParseTuple(given, "O&K", to_open_connection, &connection, &drain_ms) ||
        !WITHOUT_GIL(connection, chipd_worker_release(connection->worker, drain_ms)))
        return NULL;
    Py_RETURN_NONE;
}

FUNCTION(worker_bind, "worker, device, /",
         "Has a worker open a device. Nothing else may be using the connection.") {
    IN_USE *connection = NULL;
    const char *device;
    if (!PyArg_ParseTuple(given, "O&z", to_open_connection, &connection, &device))
        return NULL;
    if (connection->references > 1)
        return error_format(CHIPD_ERR_BUSY,
                            "binding takes a connection that no other thread, future or "
                            "group is using");
    connection_set_state(connection, CONNECTION_BINDING);
    bool is_bound = WITHOUT_GIL(connection, chipd_worker_bind(connection->worker, device));
    /* Another thread may have closed the connection meanwhile. */
    if (connection->state == CONNECTION_BINDING)
        connection_set_state(connection, CONNECTION_OPEN);
    if (!is_bound)
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef worker_methods[] = {
    METHOD(connect_to),     METHOD(worker_inspect), METHOD(worker_status),
    METHOD(worker_tenants), METHOD(worker_cancel),  METHOD(worker_reset),
    METHOD(worker_release), METHOD(worker_bind),    {NULL},
};
