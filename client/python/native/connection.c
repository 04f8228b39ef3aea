/* How long a connection or a group lives, and waiting on one. The library allows no call beside
 * the one that ends them, and Python's threads may try, so every use is counted. */
#include "binding.h"

#define CONNECTION "chipd.connection"

int to_connection(PyObject *capsule, void *out) {
    return (*(struct connection **)out = PyCapsule_GetPointer(capsule, CONNECTION)) != NULL;
}

struct connection *connection_member(const struct connection *connection, size_t index) {
    return PyCapsule_GetPointer(PyList_GetItem(connection->members, (Py_ssize_t)index), CONNECTION);
}

/* NOLINTNEXTLINE(misc-no-recursion): a member is no group */
static void end(struct connection *connection) {
    struct connection was = *connection;
    *connection = (struct connection){.capsule = was.capsule, .is_closed = true};
    PyThreadState *thread = PyEval_SaveThread();
    chipd_group_destroy(was.group);
    chipd_disconnect(was.worker);
    PyEval_RestoreThread(thread);
    for (Py_ssize_t i = 0; was.members && i < PyList_Size(was.members); i++)
        connection_leave(&(struct connection *){connection_member(&was, (size_t)i)});
    Py_XDECREF(was.members);
}

static void destroy_connection(PyObject *capsule) {
    struct connection *connection = PyCapsule_GetPointer(capsule, CONNECTION);
    end(connection);
    PyMem_Free(connection);
}

struct connection *connection_hold(struct connection *connection) {
    if (!connection->worker && !connection->group)
        return NULL;
    Py_INCREF(connection->capsule);
    connection->users++;
    return connection;
}

struct connection *connection_enter(struct connection *connection) {
    if (connection->is_closed)
        refuse(CHIPD_ERR_UNREACHABLE, "the connection is closed");
    else if (connection->is_binding)
        refuse(CHIPD_ERR_BUSY, "another thread is binding the worker's device");
    else
        return connection_hold(connection);
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void connection_leave(struct connection *const *connection) {
    if (!*connection)
        return;
    if (!--(*connection)->users && (*connection)->is_closed)
        end(*connection);
    Py_DECREF((*connection)->capsule);
}

/* ---- Waiting ---- */

static bool is_interrupted(void *data) {
    struct wait *wait = data;
    PyEval_RestoreThread(wait->thread);
    bool has_raised = PyErr_CheckSignals(), is_second = has_raised && wait->raised[0];
    if (is_second)
        PyErr_Clear();
    else if (has_raised)
        PyErr_Fetch(&wait->raised[0], &wait->raised[1], &wait->raised[2]);
    wait->thread = PyEval_SaveThread();
    /* The first has not helped, so the worker does not answer. */
    if (is_second && wait->connection)
        chipd_abandon(wait->connection->worker);
    return has_raised;
}

void wait_begin(struct wait *wait, struct connection *connection) {
    *wait = (struct wait){connection, PyEval_SaveThread()};
    chipd_watch_interrupts(is_interrupted, wait);
}

bool wait_end(struct wait *wait, chipd_status status) {
    chipd_watch_interrupts(NULL, NULL);
    PyEval_RestoreThread(wait->thread);
    if (wait->raised[0]) {
        PyErr_Restore(wait->raised[0], wait->raised[1], wait->raised[2]);
        return false;
    }
    bool is_group = wait->connection && wait->connection->group;
    OWNED *error = status ? error_of(status, is_group ? chipd_error_member() : -1) : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    return !status;
}

/* ---- Beginning and ending ---- */

static PyObject *create(struct connection **out) {
    PyObject *capsule = capsule_create(sizeof **out, CONNECTION, destroy_connection, out);
    if (capsule)
        (*out)->capsule = capsule;
    return capsule;
}

FUNCTION(connect_to) {
    chipd_connect_options options = *CHIPD_CONNECT_OPTIONS();
    Py_ssize_t url_size, folder_size;
    struct connection *connection = NULL;
    if (!PyArg_ParseTuple(given, "z#ziizzz#", &options.url, &url_size, &options.device,
                          &options.transport, &options.start_private, &options.tenant,
                          &options.user, &options.tls_dir, &folder_size))
        return NULL;
    OWNED *capsule = create(&connection);
    return capsule && WITHOUT_GIL(NULL, chipd_connect(&options, &connection->worker))
               ? Py_NewRef(capsule)
               : NULL;
}

FUNCTION(group_create) {
    PyObject *listed;
    if (!PyArg_ParseTuple(given, "O!", &PyTuple_Type, &listed))
        return NULL;
    chipd_worker *workers[CHIPD_MAX_MEMBERS + 1];
    struct connection *group = NULL, *member;
    OWNED *capsule = create(&group);
    if (!capsule || !(group->members = PyList_New(0)))
        return NULL;
    size_t count = 0;
    for (; count < (size_t)PyTuple_Size(listed) && count < COUNT_OF(workers); count++) {
        if (!to_connection(PyTuple_GetItem(listed, (Py_ssize_t)count), &member) ||
            !connection_enter(member))
            return NULL;
        if (PyList_Append(group->members, member->capsule)) {
            connection_leave(&member);
            return NULL;
        }
        workers[count] = member->worker;
    }
    return succeeds(chipd_group_create(workers, count, &group->group)) ? Py_NewRef(capsule) : NULL;
}

/* What is still using a worker fails. */
FUNCTION(disconnect) {
    struct connection *named;
    if (!PyArg_ParseTuple(given, "O&", to_connection, &named))
        return NULL;
    IN_USE *connection = connection_hold(named);
    named->is_closed = true;
    if (connection && connection->users > 1 && connection->worker) {
        PyThreadState *thread = PyEval_SaveThread();
        chipd_abandon(connection->worker);
        PyEval_RestoreThread(thread);
    }
    Py_RETURN_NONE;
}

PyMethodDef connection_methods[] = {
    METHOD(connect_to), METHOD(group_create), METHOD(disconnect), {NULL}};
