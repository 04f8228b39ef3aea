/* The jobs behind futures. */
#include "client/python/native/job.h"

#include "client/python/native/objects.h"
#include "client/python/native/report.h"
#include "client/python/native/wait.h"

#include <fcntl.h>

#define JOB "chipd.job"

static void job_destroy(PyObject *capsule) {
    struct job *job = PyCapsule_GetPointer(capsule, JOB);
    assert(!job->connection);
    PyMem_Free(job);
}

struct job *job_create(struct connection *connection, PyObject *future, size_t binding_count) {
    struct job *job = NULL;
    size_t size = sizeof *job + binding_count * sizeof(struct binding *);
    OWNED *capsule = capsule_create(size, JOB, job_destroy, &job);
    if (!capsule || PyObject_SetAttrString(future, "_job", capsule))
        return NULL;
    job->connection = connection_ref(connection);
    job->capsule = Py_NewRef(capsule);
    job->future = Py_NewRef(future);
    job->binding_count = binding_count;
    return job;
}

bool job_start(struct job *job, job_submitter *submit, const void *request) {
    /* The job's own reference may go before this thread has the GIL again. */
    IN_USE *connection = connection_ref(job->connection);
    struct wait wait;
    wait_begin(&wait, connection);
    chipd_status status = submit(job, request);
    bool is_started = wait_end(&wait, status);
    if (status)
        job_release(job);
    return is_started;
}

void job_release(struct job *job) {
    assert(job->connection && !job->worker_job && !job->group_job);
    struct connection *connection = job->connection;
    job->connection = NULL;
    for (size_t i = 0; i < job->binding_count; i++)
        binding_destroy(&job->bindings[i]);
    Py_CLEAR(job->future);
    Py_DECREF(job->capsule);
    connection_unref(connection);
}

/* A job as the library hands it back, with its outcome. */
struct ended {
    struct job *job; /* NULL if none has ended */
    chipd_job *worker_job;
    chipd_group_job *group_job;
    chipd_status status;
};

/* take_ended() is called without the GIL. It does not wait. */
static struct ended take_ended(const struct connection *connection) {
    struct ended ended = {0};
    if (connection->worker)
        ended.worker_job = chipd_next_ended(connection->worker);
    else
        ended.group_job = chipd_group_next_ended(connection->group);

    if (ended.worker_job) {
        ended.job = chipd_job_user_data(ended.worker_job);
        ended.status = chipd_job_poll(ended.worker_job);
    } else if (ended.group_job) {
        ended.job = chipd_group_job_user_data(ended.group_job);
        ended.status = chipd_group_job_wait(ended.group_job, 0);
    }
    return ended;
}

static PyObject *describe_report(const struct ended *ended, size_t run) {
    const struct connection *connection = ended->job->connection;
    if (ended->worker_job)
        return report_describe(chipd_job_report(ended->worker_job), connection->worker);
    return report_describe(chipd_group_job_report(ended->group_job, run),
                           connection_member(connection, run)->worker);
}

/* describe_ended() returns the tuple that next_ended() promises. */
static PyObject *describe_ended(const struct ended *ended) {
    const struct job *job = ended->job;
    int32_t member = ended->group_job ? chipd_error_member() : NO_MEMBER;
    OWNED *error = ended->status ? error_create(ended->status, member) : Py_NewRef(Py_None);
    if (!error)
        return NULL;
    PyObject *runs = PyList_New(0);
    for (size_t i = 0; i < job->binding_count && runs; i++)
        list_add(&runs, Py_BuildValue("ON", job->bindings[i]->outputs, describe_report(ended, i)));
    return Py_BuildValue("OON", job->future, error, runs);
}

FUNCTION(next_ended, "connection, /",
         "Ends one job that is done, without waiting. Returns its future, its error or None, and\n"
         "a list of each run's outputs and report. Returns None if no job is done.") {
    struct connection *found;
    if (!PyArg_ParseTuple(given, "O&", to_connection, &found))
        return NULL;
    IN_USE *connection = connection_ref(found);
    if (!connection)
        Py_RETURN_NONE;
    PyThreadState *thread = PyEval_SaveThread();
    struct ended ended = take_ended(connection);
    PyEval_RestoreThread(thread);
    struct job *job = ended.job;
    if (!job)
        Py_RETURN_NONE;

    PyObject *result = describe_ended(&ended);
    for (size_t i = 0; i < job->binding_count; i++)
        tensor_announce_writes(job->bindings[i]->on_writes, CHIPD_OK);
    job->worker_job = NULL;
    job->group_job = NULL;
    thread = PyEval_SaveThread();
    chipd_job_destroy(ended.worker_job);
    chipd_group_job_destroy(ended.group_job);
    PyEval_RestoreThread(thread);
    job_release(job);
    return result;
}

FUNCTION(job_cancel, "job, /",
         "Asks for a job to be cancelled, and returns whether it is in flight. The caller must\n"
         "keep next_ended() from running meanwhile.") {
    PyObject *capsule;
    if (!PyArg_ParseTuple(given, "O", &capsule))
        return NULL;
    const struct job *job = PyCapsule_GetPointer(capsule, JOB);
    if (!job)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    if (job->worker_job)
        chipd_job_cancel(job->worker_job);
    if (job->group_job)
        chipd_group_job_cancel(job->group_job);
    PyEval_RestoreThread(thread);
    return PyBool_FromLong(job->connection != NULL);
}

/* find_event_fd() is called without the GIL. */
static chipd_status find_event_fd(const struct connection *connection, int *fd) {
    if (connection->group)
        return chipd_group_event_fd(connection->group, fd);
    return chipd_event_fd(connection->worker, fd);
}

FUNCTION(event_fd, "connection, /",
         "Returns a descriptor that is readable while next_ended() has a job to return. The\n"
         "caller must close it.") {
    IN_USE *connection = NULL;
    int fd = -1;
    if (!PyArg_ParseTuple(given, "O&", to_open_connection, &connection) ||
        !WITHOUT_GIL(connection, find_event_fd(connection, &fd)))
        return NULL;
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    return PyLong_FromLong(copy);
}

PyMethodDef job_methods[] = {METHOD(next_ended), METHOD(job_cancel), METHOD(event_fd), {NULL}};
