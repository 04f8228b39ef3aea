/* Registering callables with a worker, which compiles them. */
#include "client/python/native/registration.h"

#include "client/python/native/callable.h"
#include "client/python/native/wait.h"

/* register_on() is called without the GIL. */
static chipd_status register_on(const struct connection *connection, const chipd_callable *callable,
                                uint64_t timeout_ms) {
    if (connection->group)
        return chipd_group_register(connection->group, callable, timeout_ms);
    return chipd_register_within(connection->worker, callable, timeout_ms, NULL);
}

FUNCTION(register_callable, "connection, callable, timeout_ms, /",
         "Has a worker, or each member of a group, compile a callable unless it has it.") {
    IN_USE *connection = NULL;
    const chipd_callable *callable;
    uint64_t timeout_ms;
    if (!PyArg_ParseTuple(given, "O&O&K", to_open_connection, &connection, to_callable, &callable,
                          &timeout_ms) ||
        !WITHOUT_GIL(connection, register_on(connection, callable, timeout_ms)))
        return NULL;
    Py_RETURN_NONE;
}

FUNCTION(signature_of, "worker, callable, /",
         "Returns the signature that a callable's runs are checked against, or None.") {
    IN_USE *connection = NULL;
    const chipd_callable *callable;
    const chipd_signature *signature = NULL;
    if (!PyArg_ParseTuple(given, "O&O&", to_open_connection, &connection, to_callable, &callable) ||
        !WITHOUT_GIL(connection, chipd_register(connection->worker, callable, &signature)))
        return NULL;
    return signature_describe(signature);
}

FUNCTION(unregister_callable, "worker, callable, /", "Lets a worker forget a callable.") {
    IN_USE *connection = NULL;
    const chipd_callable *callable;
    if (!PyArg_ParseTuple(given, "O&O&", to_open_connection, &connection, to_callable, &callable) ||
        !WITHOUT_GIL(connection, chipd_unregister(connection->worker, callable)))
        return NULL;
    Py_RETURN_NONE;
}

FUNCTION(compile_for_device, "worker, callable, /",
         "Returns a like callable whose kernels are binaries for the worker's device.") {
    IN_USE *connection = NULL;
    const chipd_callable *callable;
    if (!PyArg_ParseTuple(given, "O&O&", to_open_connection, &connection, to_callable, &callable))
        return NULL;
    chipd_callable *made = NULL;
    bool is_made =
        WITHOUT_GIL(connection, chipd_compile_for_device(connection->worker, callable, &made));
    return callable_wrap(made, is_made);
}

PyMethodDef registration_methods[] = {
    METHOD(register_callable),
    METHOD(signature_of),
    METHOD(unregister_callable),
    METHOD(compile_for_device),
    {NULL},
};
