/* The jobs behind futures, and what they leave: outputs, an error, reports and profiles. */
#include "binding.h"

#define JOB "chipd.job"

static void destroy_job(PyObject *capsule) {
    PyMem_Free(PyCapsule_GetPointer(capsule, JOB));
}

struct job *job_create(struct connection *connection, PyObject *future, size_t count) {
    struct job *job = NULL;
    OWNED *capsule = capsule_create(sizeof *job + count * sizeof(void *), JOB, destroy_job, &job);
    if (!capsule || PyObject_SetAttrString(future, "_job", capsule))
        return NULL;
    job->connection = connection_hold(connection);
    job->capsule = Py_NewRef(capsule);
    job->future = Py_NewRef(future);
    job->count = count;
    return job;
}

void job_discard(struct job *job) {
    if (!job)
        return;
    struct connection *connection = job->connection;
    job->connection = NULL;
    for (size_t i = 0; i < job->count; i++)
        binding_destroy(&job->bindings[i]);
    Py_CLEAR(job->future);
    Py_DECREF(job->capsule);
    connection_leave(&connection);
}

static PyObject *describe_profile(const chipd_profile_info *info) {
    PyObject *spans = PyList_New(0), *edges = PyList_New(0);
    for (const chipd_span *at = info->spans; spans && at < info->spans + info->span_count; at++)
        list_add(&spans, Py_BuildValue("isiLKKKK", at->kind, at->name, at->queue, at->task,
                                       at->start_ns, at->end_ns, at->dispatched_ns, at->bytes));
    for (size_t i = 0; edges && i < info->edge_count; i++)
        list_add(&edges, Py_BuildValue("LL", info->edges[i].from, info->edges[i].to));
    return Py_BuildValue("IiKNNNK", info->level, info->is_cut, info->total_ns, spans, edges,
                         numbers_to_tuple(info->critical_path, info->critical_count),
                         info->critical_ns);
}

/* None if it has nothing to say. In place of a profile that cannot be had, it holds the error. */
static PyObject *describe_report(const chipd_run_report *report, chipd_worker *worker) {
    if (!report || (!report->printed_size && !report->profile_id))
        Py_RETURN_NONE;
    chipd_profile *profile = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    chipd_status status = report->profile_id ? chipd_profile_fetch(worker, report, &profile) : 0;
    PyEval_RestoreThread(thread);
    PyObject *described = status    ? error_of(status, -1)
                          : profile ? describe_profile(chipd_profile_inspect(profile))
                                    : Py_NewRef(Py_None);
    chipd_profile_destroy(profile);
    return Py_BuildValue("y#i(KKKKK)N", report->printed, (Py_ssize_t)report->printed_size,
                         report->printed_more, report->device_ns, report->upload_ns,
                         report->upload_bytes, report->download_ns, report->download_bytes,
                         described);
}

static PyObject *describe_parts(const struct job *job, chipd_job *own, chipd_group_job *of_group) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; i < job->count && list; i++) {
        PyObject *report = own ? describe_report(chipd_job_report(own), job->connection->worker)
                               : describe_report(chipd_group_job_report(of_group, i),
                                                 connection_member(job->connection, i)->worker);
        list_add(&list, Py_BuildValue("ON", job->bindings[i]->outputs, report));
    }
    return list;
}

/* None, or its future, its error or None, and each run's outputs and report. */
FUNCTION(next_ended) {
    struct connection *named;
    if (!PyArg_ParseTuple(given, "O&", to_connection, &named))
        return NULL;
    IN_USE *connection = connection_hold(named);
    if (!connection)
        Py_RETURN_NONE;
    PyThreadState *thread = PyEval_SaveThread();
    chipd_job *own = connection->worker ? chipd_next_ended(connection->worker) : NULL;
    chipd_group_job *of_group =
        connection->group ? chipd_group_next_ended(connection->group) : NULL;
    chipd_status status = own        ? chipd_job_poll(own)
                          : of_group ? chipd_group_job_wait(of_group, 0)
                                     : 0;
    PyEval_RestoreThread(thread);
    struct job *job = own ? chipd_job_user_data(own) : chipd_group_job_user_data(of_group);
    if (!job)
        Py_RETURN_NONE;
    PyObject *error =
        status ? error_of(status, own ? -1 : chipd_error_member()) : Py_NewRef(Py_None);
    PyObject *result =
        Py_BuildValue("ONN", job->future, error, error ? describe_parts(job, own, of_group) : NULL);
    for (size_t i = 0; i < job->count; i++)
        announce_writes(job->bindings[i]->on_writes, CHIPD_OK);
    job->own = NULL;
    job->of_group = NULL;
    thread = PyEval_SaveThread();
    chipd_job_destroy(own);
    chipd_group_job_destroy(of_group);
    PyEval_RestoreThread(thread);
    job_discard(job);
    return result;
}

/* Whether it is in flight. The caller sees to it that next_ended() does not run meanwhile. */
FUNCTION(job_cancel) {
    PyObject *capsule;
    const struct job *job =
        PyArg_ParseTuple(given, "O", &capsule) ? PyCapsule_GetPointer(capsule, JOB) : NULL;
    if (!job)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    if (job->own)
        chipd_job_cancel(job->own);
    if (job->of_group)
        chipd_group_job_cancel(job->of_group);
    PyEval_RestoreThread(thread);
    return PyBool_FromLong(job->connection != NULL);
}

PyMethodDef job_methods[] = {METHOD(next_ended), METHOD(job_cancel), {NULL}};
