/* What keeps a job from going straight through: a failure, its deadline, a mark, or the death of an
 * executor that held its large tensors. */
#include "client/lib/job/job.h"
#include "core/base/clock.h"

#include <string.h>

#define MAX_RESTARTS 100

void job_fail(chipd_job *job, chipd_status status, bool names_run) {
    if (job->delivered) {
        error_prepend("its outputs arrived only in part");
        status = CHIPD_ERR_DELIVERY;
    }
    if (!names_run && job->registration)
        error_prepend("run of %s", job->registration->label);
    if (job->must_start_over)
        error_clear(&job->error);
    job->must_start_over = false;
    error_save(&job->error, status);
}

/* ---- Starting over ---- */

static bool writes_in_place(const chipd_job *job) {
    for (size_t i = 0; i < job->tensor_count; i++)
        if (job->tensors[i].route == ROUTE_SHARED && is_written(job->tensors[i].tag))
            return true;
    return job->residents_written;
}

static bool overwrites_its_inputs(const chipd_job *job) {
    const struct job_tensor *end = job->tensors + job->tensor_count;
    for (const struct job_tensor *read = job->tensors; read < end; read++)
        for (const struct job_tensor *written = job->tensors; written < end; written++)
            if (is_read(read->tag) && is_written(written->tag) &&
                extents_overlap(read->extent, written->extent))
                return true;
    return false;
}

/* NULL if it can start over. */
static const char *find_obstacle(const chipd_job *job) {
    if (job->has_run && writes_in_place(job))
        return "it has written in place";
    if (job->delivered && overwrites_its_inputs(job))
        return "it had begun to write its inputs in place";
    if (job->may_hold_addresses && job->worker_knows_addresses)
        return "it may follow addresses that are now lost";
    return job->restarts == MAX_RESTARTS ? "that has happened to it again and again" : NULL;
}

static chipd_status pass_on_suspicion(chipd_job *job, Chipd__Suspicion *suspicion) {
    uint8_t *head = arena_alloc(&job->arena, job->bare_head_size + MAX_TRAILER_BYTES);
    if (!head)
        return FAIL_NO_MEMORY();
    job->head = memcpy(head, job->head, job->bare_head_size);
    job->head_size =
        job->bare_head_size + codec_pack_trailer(suspicion, NULL, head + job->bare_head_size);
    return CHIPD_OK;
}

void job_take_error(chipd_job *job, const struct call *call, const Chipd__Error *error) {
    bool is_main = call->kind == CALL_MAIN;
    if (is_main && error->has_marked)
        job_set_marks(job, true);
    /* The copies into a buffer that was refused fail too, and their replies may come first. */
    if (call->kind == CALL_CREATE)
        error_clear(&job->error);
    if (!error->resend || !job->bulk_bytes) {
        job_fail(job, codec_raise(error), is_main);
        return;
    }
    if (job->error.code)
        return;
    const char *obstacle = find_obstacle(job);
    chipd_status status = FAIL(job->has_run ? CHIPD_ERR_DELIVERY : CHIPD_ERR_EXECUTOR_DIED,
                               "the executor died while it held the run's %s; it is not replayed, "
                               "since %s",
                               job->has_run ? "outputs" : "tensors", obstacle ? obstacle : "");
    bool starts_over = !obstacle && (!is_main || !pass_on_suspicion(job, error->resend));
    job_fail(job, status, false);
    job->must_start_over = starts_over;
}

void job_start_over(chipd_job *job) {
    error_clear(&job->error);
    job->must_start_over = job->has_run = false;
    job->restarts++;
    job->held_outputs = NULL;
    job->stage = JOB_CREATING;
    job->next_tensor = job->next_element = 0;
    list_remove(&job->queue);
    struct list *unsent = &job->worker->unsent, *at = unsent->next;
    while (at != unsent && CONTAINER_OF(at, chipd_job, queue)->number < job->number)
        at = at->next;
    list_append(at, &job->queue);
    job_watch_for_stop(job);
}

/* ---- A lost connection ---- */

void job_fail_with_connection(chipd_job *job, chipd_status cause) {
    if (job->must_start_over)
        job->stage = JOB_CREATING;
    if (job->stage == JOB_FREEING)
        return;
    bool was_sent = job->stage >= (job->head ? JOB_RUNNING : JOB_UPLOADING);
    bool has_effect = job->registration || job->changes_worker || writes_in_place(job);
    chipd_status status;
    if (cause == CHIPD_ERR_CANCELLED)
        status = cause;
    else if (!has_effect)
        status = CHIPD_ERR_UNREACHABLE;
    else if (!was_sent)
        status = FAIL(CHIPD_ERR_UNREACHABLE, "%s, and it did not run", chipd_error());
    else if (job->has_run)
        status = FAIL(CHIPD_ERR_DELIVERY, "%s, after it had run", chipd_error());
    else
        status = FAIL(CHIPD_ERR_OUTCOME_UNKNOWN, "%s; outcome unknown: it may have %s",
                      chipd_error(), job->head ? "run" : "been copied, or a part of it");
    job_fail(job, status, false);
}

/* ---- Stopping what the worker has not got ---- */

void job_watch_for_stop(chipd_job *job) {
    chipd_worker *worker = job->worker;
    uint64_t when = job->is_cancelled ? 0 : job->deadline ? job->deadline : NEVER;
    if (when >= worker->next_stop)
        return;
    worker->next_stop = when;
    if (worker->listening)
        bell_ring(worker->carrier->replies->bell);
}

static void stop(chipd_job *job) {
    struct text limit = TEXT_ON_STACK(32);
    text_add_duration(&limit, job->timeout_ms);
    job_fail(job,
             job->is_cancelled ? FAIL(CHIPD_ERR_CANCELLED, "it was cancelled")
                               : FAIL(CHIPD_ERR_DEADLINE,
                                      "it was not done within its deadline of %s", limit.buffer),
             false);
    if (job->stage == JOB_WAITING)
        job_end(job);
}

void jobs_stop_due(chipd_worker *worker) {
    uint64_t now = worker->next_stop == NEVER ? 0 : clock_now(), next = NEVER;
    if (now < worker->next_stop)
        return;
    LIST_EACH(job, &worker->unsent, chipd_job, queue) {
        if (job->stage > JOB_SENDING)
            continue;
        if (job->is_cancelled || (job->deadline && now >= job->deadline))
            stop(job);
        else if (job->deadline)
            next = min_u64(next, job->deadline);
    }
    /* A thread that is listening has to find out too, since its job may be among them. */
    worker->next_stop = worker->listening ? 0 : next;
}

/* ---- Marks ---- */

static struct extent in_buffer(const struct job_tensor *tensor) {
    uintptr_t start = (uintptr_t)tensor->shared->start;
    return (struct extent){tensor->extent.start - start, tensor->extent.end - start};
}

chipd_status job_check_marks(const chipd_job *job) {
    for (size_t i = 0; i < job->tensor_count; i++) {
        const struct job_tensor *tensor = &job->tensors[i];
        if (tensor->shared && tensor->route != ROUTE_SHARED && is_read(tensor->tag) &&
            ranges_touch(&tensor->shared->marks, in_buffer(tensor).start, in_buffer(tensor).end))
            return FAIL(CHIPD_ERR_DATA_LOST,
                        "the shared buffer is marked, since a run failed while "
                        "writing it; overwrite it or clear the mark");
    }
    return CHIPD_OK;
}

void job_set_marks(const chipd_job *job, bool are_marked) {
    for (size_t i = 0; i < job->tensor_count; i++) {
        const struct job_tensor *tensor = &job->tensors[i];
        if (tensor->route == ROUTE_SHARED && is_written(tensor->tag) &&
            (are_marked || tensor->shared->marks.count))
            (are_marked ? ranges_add : ranges_remove)(
                &tensor->shared->marks, in_buffer(tensor).start, in_buffer(tensor).end);
    }
}
