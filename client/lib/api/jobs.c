/* The public calls on jobs that have been submitted. */
#include "client/lib/api/worker.h"
#include "client/lib/job/advance.h"
#include "client/lib/job/cancel.h"
#include "client/lib/job/waiting.h"

static chipd_status check_job(const chipd_job *job) {
    return job ? fork_check() : FAIL(CHIPD_ERR_ARGUMENT, "there is no job");
}

/* await_as_owner() is job_await() for a caller who thereby learns of the job's end, so that
 * chipd_next_ended() must not report it. It needs the lock. */
static bool await_as_owner(chipd_job *job, struct wait wait) {
    job->owner.is_awaited = true;
    bool has_ended = job_await(job, wait);
    job->owner.is_awaited = false;
    if (has_ended)
        job_mark_reported(job);
    return has_ended;
}

chipd_status chipd_job_wait(chipd_job *job, int64_t timeout_ms) {
    TRY(check_job(job));
    pthread_mutex_lock(&job->queue->lock);
    bool has_ended = await_as_owner(job, wait_for_ms(timeout_ms));
    chipd_status status = has_ended ? error_restore(&job->error) : CHIPD_PENDING;
    pthread_mutex_unlock(&job->queue->lock);
    return status;
}

chipd_status chipd_job_poll(chipd_job *job) {
    return chipd_job_wait(job, 0);
}

chipd_status chipd_job_cancel(chipd_job *job) {
    TRY(check_job(job));
    return job_cancel(job);
}

const chipd_run_report *chipd_job_report(const chipd_job *job) {
    return job ? &job->report : NULL;
}

void *chipd_job_user_data(const chipd_job *job) {
    return job ? job->owner.user_data : NULL;
}

void chipd_job_destroy(chipd_job *job) {
    if (!job || fork_check())
        return;
    struct job_queue *queue = job->queue;
    pthread_mutex_lock(&queue->lock);
    await_as_owner(job, wait_until(NEVER));
    job_destroy(job);
    pthread_mutex_unlock(&queue->lock);
}

chipd_status chipd_event_fd(chipd_worker *worker, int *fd) {
    TRY(worker_check(worker));
    if (!fd)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the descriptor");
    struct job_queue *queue = &worker->jobs;
    pthread_mutex_lock(&queue->lock);
    chipd_status status = completions_event_fd(&queue->completions, fd);
    helper_wake_if_needed(queue);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

chipd_job *chipd_next_ended(chipd_worker *worker) {
    if (worker_check(worker))
        return NULL;
    struct job_queue *queue = &worker->jobs;
    pthread_mutex_lock(&queue->lock);
    job_queue_advance(queue);
    chipd_job *job = LIST_HEAD_OF(&queue->completions.jobs, chipd_job, link);
    if (job)
        job_mark_reported(job);
    pthread_mutex_unlock(&queue->lock);
    return job;
}

void chipd_abandon(chipd_worker *worker) {
    if (worker_check(worker))
        return;
    job_queue_abandon(&worker->jobs);
}
