/* Copying and filling tensors, and clearing the mark that a failed write leaves. */
#include "client/python/native/copy.h"

#include "client/python/native/job.h"
#include "client/python/native/wait.h"

struct copy_request {
    struct tensor to, from;
};

static bool request_read(PyObject *destination, PyObject *source, struct copy_request *out) {
    return tensor_require(destination, &out->to) && tensor_require(source, &out->from);
}

static void request_release(struct copy_request *request) {
    tensor_release(&request->from);
    tensor_release(&request->to);
}

/* connection_of() returns the connection that a copy waits on, or NULL if it stays on the host. */
static struct connection *connection_of(const struct copy_request *request) {
    if (request->to.resident)
        return request->to.resident->connection;
    if (request->from.resident)
        return request->from.resident->connection;
    return NULL;
}

FUNCTION(copy, "destination, source, fills, /",
         "Copies a tensor and waits. If `fills`, the source's one element goes to every element.") {
    PyObject *destination, *source;
    int fills;
    CLEANUP(request_release) struct copy_request request = {0};
    if (!PyArg_ParseTuple(given, "OOp", &destination, &source, &fills) ||
        !request_read(destination, source, &request))
        return NULL;
    OWNED *on_writes = NULL;
    if (request.to.on_write) {
        on_writes = Py_BuildValue("[O]", request.to.on_write);
        if (!on_writes)
            return NULL;
    }
    struct wait wait;
    wait_begin(&wait, connection_of(&request));
    chipd_status status = fills ? chipd_fill(&request.to.view, &request.from.view)
                                : chipd_copy(&request.to.view, &request.from.view);
    bool is_done = wait_end(&wait, status);
    tensor_announce_writes(on_writes, status);
    if (!is_done)
        return NULL;
    Py_RETURN_NONE;
}

static chipd_status submit_copy(struct job *job, const void *data) {
    const struct copy_request *request = data;
    return chipd_copy_submit(&request->to.view, &request->from.view, job, &job->worker_job);
}

FUNCTION(copy_submit, "worker, destination, source, future, /",
         "Starts a copy between two chipd.Tensors. The future must keep both alive.") {
    IN_USE *connection = NULL;
    PyObject *destination, *source, *future;
    CLEANUP(request_release) struct copy_request request = {0};
    if (!PyArg_ParseTuple(given, "O&OOO", to_open_connection, &connection, &destination, &source,
                          &future) ||
        !request_read(destination, source, &request))
        return NULL;
    struct job *job = job_create(connection, future, 0);
    if (!job || !job_start(job, submit_copy, &request))
        return NULL;
    Py_RETURN_NONE;
}

FUNCTION(clear_mark, "worker, tensor, /", "Lets a tensor that is marked or lost be read again.") {
    IN_USE *connection = NULL;
    PyObject *object;
    CLEANUP(tensor_release) struct tensor tensor = {0};
    if (!PyArg_ParseTuple(given, "O&O", to_open_connection, &connection, &object) ||
        !tensor_require(object, &tensor) ||
        !WITHOUT_GIL(connection, chipd_clear_mark(connection->worker, &tensor.view)))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef copy_methods[] = {METHOD(copy), METHOD(copy_submit), METHOD(clear_mark), {NULL}};
