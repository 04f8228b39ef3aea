/* Describing what a run leaves besides its outputs. */
#include "client/python/native/report.h"

#include "client/python/native/error.h"
#include "client/python/native/objects.h"

static PyObject *describe_span(const chipd_span *span) {
    return Py_BuildValue("isiLKKKK", span->kind, span->name, span->queue, span->task,
                         span->start_ns, span->end_ns, span->dispatched_ns, span->bytes);
}

static PyObject *describe_profile(const chipd_profile_info *info) {
    PyObject *spans = PyList_New(0);
    for (size_t i = 0; i < info->span_count && spans; i++)
        list_add(&spans, describe_span(&info->spans[i]));
    PyObject *edges = PyList_New(0);
    for (size_t i = 0; i < info->edge_count && edges; i++)
        list_add(&edges, Py_BuildValue("LL", info->edges[i].from, info->edges[i].to));
    return Py_BuildValue("IiKNNNK", info->level, info->is_cut, info->total_ns, spans, edges,
                         tuple_from_integers(info->critical_path, info->critical_count),
                         info->critical_ns);
}

/* fetch_profile() returns the profile, None if the run has none, or the reason why it is missing.
 */
static PyObject *fetch_profile(const chipd_run_report *report, chipd_worker *worker) {
    if (!report->profile_id)
        Py_RETURN_NONE;
    chipd_profile *profile = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    chipd_status status = chipd_profile_fetch(worker, report, &profile);
    PyEval_RestoreThread(thread);
    if (status)
        return error_create(status, NO_MEMBER);
    PyObject *described = describe_profile(chipd_profile_inspect(profile));
    chipd_profile_destroy(profile);
    return described;
}

PyObject *report_describe(const chipd_run_report *report, chipd_worker *worker) {
    if (!report || (!report->printed_size && !report->profile_id))
        Py_RETURN_NONE;
    PyObject *profile = fetch_profile(report, worker);
    return Py_BuildValue("y#i(KKKKK)N", report->printed, (Py_ssize_t)report->printed_size,
                         report->printed_more, report->device_ns, report->upload_ns,
                         report->upload_bytes, report->download_ns, report->download_bytes,
                         profile);
}
