/* The life of a connection to a worker, or to a group of workers. */
#include "client/python/native/connection.h"

#include "client/python/native/error.h"
#include "client/python/native/objects.h"

#define CONNECTION "chipd.connection"

static bool may_step(enum connection_state from, enum connection_state to) {
    switch (to) {
    case CONNECTION_NEW:
        return false;
    case CONNECTION_OPEN:
        return from == CONNECTION_NEW || from == CONNECTION_BINDING;
    case CONNECTION_BINDING:
        return from == CONNECTION_OPEN;
    case CONNECTION_CLOSED:
        return from == CONNECTION_OPEN || from == CONNECTION_BINDING;
    case CONNECTION_ENDED:
        return from == CONNECTION_NEW || from == CONNECTION_OPEN || from == CONNECTION_CLOSED;
    }
    return false;
}

void connection_set_state(struct connection *connection, enum connection_state state) {
    assert(may_step(connection->state, state));
    connection->state = state;
}

struct connection *connection_member(const struct connection *group, size_t index) {
    return PyCapsule_GetPointer(PyList_GetItem(group->members, (Py_ssize_t)index), CONNECTION);
}

/* NOLINTBEGIN(misc-no-recursion): a group's member is no group */

/* connection_end() gives the library's handle back, and lets go of a group's workers. */
static void connection_end(struct connection *connection) {
    assert(connection->references == 0);
    /* Other threads run below, so the connection must look ended first. */
    struct connection was = *connection;
    connection_set_state(connection, CONNECTION_ENDED);
    connection->worker = NULL;
    connection->group = NULL;
    connection->members = NULL;

    PyThreadState *thread = PyEval_SaveThread();
    chipd_group_destroy(was.group);
    chipd_disconnect(was.worker);
    PyEval_RestoreThread(thread);

    if (!was.members)
        return;
    for (Py_ssize_t i = 0; i < PyList_Size(was.members); i++)
        connection_unref(connection_member(&was, (size_t)i));
    Py_DECREF(was.members);
}

void connection_unref(struct connection *connection) {
    if (!connection)
        return;
    assert(connection->references > 0);
    connection->references--;
    if (connection->references == 0 && connection->state == CONNECTION_CLOSED)
        connection_end(connection);
    Py_DECREF(connection->capsule);
}

/* NOLINTEND(misc-no-recursion) */

struct connection *connection_ref(struct connection *connection) {
    assert(connection->state != CONNECTION_NEW);
    if (connection->state == CONNECTION_ENDED)
        return NULL;
    Py_INCREF(connection->capsule);
    connection->references++;
    return connection;
}

struct connection *connection_ref_open(struct connection *connection) {
    if (connection->state == CONNECTION_OPEN)
        return connection_ref(connection);
    if (connection->state == CONNECTION_BINDING)
        error_format(CHIPD_ERR_BUSY, "another thread is binding the worker's device");
    else
        error_format(CHIPD_ERR_UNREACHABLE, "the connection is closed");
    return NULL;
}

int to_connection(PyObject *capsule, void *out) {
    struct connection **connection = out;
    *connection = PyCapsule_GetPointer(capsule, CONNECTION);
    return *connection != NULL;
}

int to_open_connection(PyObject *capsule, void *out) {
    struct connection *found;
    if (!to_connection(capsule, &found) || !connection_ref_open(found))
        return false;
    *(struct connection **)out = found;
    return true;
}

static void connection_destroy(PyObject *capsule) {
    struct connection *connection = PyCapsule_GetPointer(capsule, CONNECTION);
    if (connection->state != CONNECTION_ENDED)
        connection_end(connection);
    PyMem_Free(connection);
}

PyObject *connection_create(struct connection **out) {
    PyObject *capsule = capsule_create(sizeof **out, CONNECTION, connection_destroy, out);
    if (capsule)
        (*out)->capsule = capsule;
    return capsule;
}

FUNCTION(group_create, "members, /", "Returns a connection to a group of open connections.") {
    PyObject *members;
    if (!PyArg_ParseTuple(given, "O!", &PyTuple_Type, &members))
        return NULL;
    struct connection *group = NULL;
    OWNED *capsule = connection_create(&group);
    if (!capsule)
        return NULL;
    group->members = PyList_New(0);
    if (!group->members)
        return NULL;

    /* There is room for one too many, so that the library is the one to refuse them. */
    chipd_worker *workers[CHIPD_MAX_MEMBERS + 1];
    size_t count = (size_t)PyTuple_Size(members);
    if (count > COUNT_OF(workers))
        count = COUNT_OF(workers);
    for (size_t i = 0; i < count; i++) {
        struct connection *member;
        if (!to_open_connection(PyTuple_GetItem(members, (Py_ssize_t)i), &member))
            return NULL;
        if (PyList_Append(group->members, member->capsule)) {
            connection_unref(member);
            return NULL;
        }
        workers[i] = member->worker;
    }
    if (!error_check(chipd_group_create(workers, count, &group->group)))
        return NULL;
    connection_set_state(group, CONNECTION_OPEN);
    return Py_NewRef(capsule);
}

FUNCTION(disconnect, "connection, /",
         "Closes a connection, unless it is closed. What is still using a worker fails.") {
    struct connection *found;
    if (!PyArg_ParseTuple(given, "O&", to_connection, &found))
        return NULL;
    /* If this is the only reference, dropping it ends the connection. */
    IN_USE *connection = connection_ref(found);
    if (!connection)
        Py_RETURN_NONE;
    if (connection->state != CONNECTION_CLOSED)
        connection_set_state(connection, CONNECTION_CLOSED);
    if (connection->references > 1 && connection->worker) {
        PyThreadState *thread = PyEval_SaveThread();
        chipd_abandon(connection->worker);
        PyEval_RestoreThread(thread);
    }
    Py_RETURN_NONE;
}

PyMethodDef connection_methods[] = {METHOD(group_create), METHOD(disconnect), {NULL}};
