/* A job's life, and the public calls on it. */
#include "client/lib/job/job.h"

#include "core/base/clock.h"

#include <sys/eventfd.h>

/* Ended jobs are kept for the next runs, which then allocate nothing. */
#define MAX_SPARE_JOBS 1024

void jobs_init(chipd_worker *worker) {
    struct list *lists[] = {&worker->active,    &worker->ended,     &worker->spare,
                            &worker->unsent,    &worker->finishing, &worker->unreported,
                            &worker->free_calls};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    worker->next_stop = NEVER;
    for (size_t i = 0; i < COUNT_OF(worker->calls); i++)
        list_append(&worker->free_calls, &worker->calls[i].link);
}

static void free_job(chipd_job *job) {
    error_clear(&job->error);
    arena_release(&job->arena);
    free(job);
}

void jobs_release(chipd_worker *worker) {
    LIST_EACH(job, &worker->active, chipd_job, member)
        job_end(job);
    LIST_EACH(job, &worker->ended, chipd_job, member)
        free_job(job);
    LIST_EACH(job, &worker->spare, chipd_job, member)
        free_job(job);
}

static chipd_job *take_job(chipd_worker *worker) {
    chipd_job *job = LIST_POP(&worker->spare, chipd_job, member);
    if (job)
        worker->spare_count--;
    else if (!(job = calloc(1, sizeof *job)))
        return NULL;
    *job = (chipd_job){.worker = worker, .arena = job->arena, .report.printed = ""};
    list_init(&job->member);
    list_init(&job->queue);
    return job;
}

static void recycle(chipd_job *job) {
    chipd_worker *worker = job->worker;
    list_remove(&job->member);
    if (worker->spare_count == MAX_SPARE_JOBS) {
        free_job(job);
        return;
    }
    error_clear(&job->error);
    arena_reset(&job->arena);
    list_prepend(&worker->spare, &job->member);
    worker->spare_count++;
}

void job_end(chipd_job *job) {
    chipd_worker *worker = job->worker;
    if (job->stage != JOB_WAITING)
        worker->bulk_bytes -= job->bulk_bytes;
    job->stage = JOB_ENDED;
    if (job->registration)
        job->registration->jobs--;
    for (size_t i = 0; i < job->tensor_count; i++)
        shared_release(worker, job->tensors[i].shared);
    list_remove(&job->member);
    list_append(&worker->ended, &job->member);
    list_remove(&job->queue);
    if (job->whole) {
        worker->grouped_jobs--;
        group_note_end(job);
    }
    if (job->audience == JOB_DETACHED) {
        recycle(job);
        return;
    }
    if (job->awaited || job->audience == JOB_HIDDEN) {
        pthread_cond_broadcast(&worker->changed);
        return;
    }
    if (list_empty(&worker->unreported) && worker->event_fd >= 0)
        bell_ring(worker->event_fd);
    list_append(&worker->unreported, &job->queue);
}

void job_mark_reported(chipd_job *job) {
    chipd_worker *worker = job->worker;
    if (list_empty(&job->queue))
        return;
    list_remove(&job->queue);
    if (list_empty(&worker->unreported) && worker->event_fd >= 0)
        bell_clear(worker->event_fd);
}

static chipd_status plan_job(chipd_worker *worker, job_planner *plan, const void *order,
                             chipd_job **out) {
    if (worker->loss.code || worker->link.lost)
        return LINK_LOST(&worker->link);
    *out = take_job(worker);
    if (!*out)
        return FAIL_NO_MEMORY();
    chipd_status status = plan(*out, order);
    if (status)
        recycle(*out);
    return status;
}

/* Returns with the lock held if it succeeds. */
static chipd_status start(chipd_worker *worker, job_planner *plan, const void *order,
                          enum job_audience audience, chipd_job **out) {
    TRY(worker_check(worker));
    chipd_job *job = NULL;
    for (;; shared_open_window(worker)) {
        pthread_mutex_lock(&worker->lock);
        chipd_status status = plan_job(worker, plan, order, &job);
        if (!status && (!job->wants_window || worker->window_settled || worker->attach_socket < 0))
            break;
        if (!status)
            recycle(job);
        pthread_mutex_unlock(&worker->lock);
        TRY(status);
    }
    job->audience = audience;
    job->number = ++worker->last_job_number;
    worker->grouped_jobs += job->whole != NULL;
    if (job->registration)
        job->registration->jobs++;
    for (size_t i = 0; i < job->tensor_count; i++)
        if (job->tensors[i].shared)
            job->tensors[i].shared->references++;
    list_append(&worker->active, &job->member);
    list_append(&worker->unsent, &job->queue);
    *out = job;
    bool has_deadline = job->deadline;
    jobs_advance(worker);
    if (has_deadline && job->stage <= JOB_SENDING)
        job_watch_for_stop(job);
    return CHIPD_OK;
}

chipd_status job_rehearse(chipd_worker *worker, job_planner *plan, const void *order) {
    TRY(worker_check(worker));
    chipd_job *job = NULL;
    pthread_mutex_lock(&worker->lock);
    chipd_status status = plan_job(worker, plan, order, &job);
    if (!status)
        recycle(job);
    pthread_mutex_unlock(&worker->lock);
    return status;
}

chipd_status job_perform(chipd_worker *worker, job_planner *plan, const void *order) {
    chipd_job *job = NULL;
    TRY(start(worker, plan, order, JOB_HIDDEN, &job));
    job_await_end(job);
    if (job->on_report) {
        pthread_mutex_unlock(&worker->lock);
        job->on_report(&job->report, job->user_data);
        pthread_mutex_lock(&worker->lock);
    }
    chipd_status status = error_restore(&job->error);
    recycle(job);
    pthread_mutex_unlock(&worker->lock);
    return status;
}

chipd_status job_submit(chipd_worker *worker, job_planner *plan, const void *order,
                        enum job_audience audience, chipd_job **out) {
    TRY(start(worker, plan, order, audience, out));
    helper_wake_if_needed(worker);
    pthread_mutex_unlock(&worker->lock);
    return CHIPD_OK;
}

static chipd_status wait_until(chipd_job *job, uint64_t deadline) {
    job->awaited = true;
    job_await(job, deadline);
    job->awaited = false;
    if (job->stage != JOB_ENDED)
        return CHIPD_PENDING;
    job_mark_reported(job);
    return job->error.code;
}

chipd_status chipd_job_wait(chipd_job *job, int64_t timeout_ms) {
    if (!job)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no job");
    TRY(link_check_process());
    pthread_mutex_lock(&job->worker->lock);
    chipd_status status = wait_until(job, deadline_of_wait(timeout_ms));
    if (status != CHIPD_PENDING)
        error_restore(&job->error);
    pthread_mutex_unlock(&job->worker->lock);
    return status;
}

chipd_status chipd_job_poll(chipd_job *job) {
    return chipd_job_wait(job, 0);
}

const chipd_run_report *chipd_job_report(const chipd_job *job) {
    return job ? &job->report : NULL;
}

void *chipd_job_user_data(const chipd_job *job) {
    return job ? job->user_data : NULL;
}

void chipd_job_destroy(chipd_job *job) {
    if (!job || link_check_process())
        return;
    chipd_worker *worker = job->worker;
    pthread_mutex_lock(&worker->lock);
    wait_until(job, NEVER);
    recycle(job);
    pthread_mutex_unlock(&worker->lock);
}

chipd_status chipd_event_fd(chipd_worker *worker, int *fd) {
    TRY(worker_check(worker));
    if (!fd)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the descriptor");
    pthread_mutex_lock(&worker->lock);
    if (worker->event_fd < 0)
        worker->event_fd = eventfd(!list_empty(&worker->unreported), EFD_CLOEXEC | EFD_NONBLOCK);
    *fd = worker->event_fd;
    chipd_status status =
        *fd < 0 ? FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make a descriptor") : CHIPD_OK;
    helper_wake_if_needed(worker);
    pthread_mutex_unlock(&worker->lock);
    return status;
}

chipd_job *chipd_next_ended(chipd_worker *worker) {
    if (worker_check(worker))
        return NULL;
    pthread_mutex_lock(&worker->lock);
    jobs_advance(worker);
    chipd_job *job = LIST_HEAD_OF(&worker->unreported, chipd_job, queue);
    if (job)
        job_mark_reported(job);
    pthread_mutex_unlock(&worker->lock);
    return job;
}
