/* Planning a job and starting it. */
#include "client/lib/job/submit.h"

#include "client/lib/job/advance.h"
#include "client/lib/job/stopping.h"
#include "client/lib/job/waiting.h"

/* plan_job() returns a job in JOB_PLANNING. It needs the lock. */
static chipd_status plan_job(struct job_queue *queue, job_planner *planner, const void *spec,
                             chipd_job **out) {
    if (queue->loss.code || queue->connection->link.is_lost)
        return LINK_LOST(&queue->connection->link);
    *out = job_create(queue);
    if (!*out)
        return FAIL_NO_MEMORY();
    chipd_status status = planner(*out, spec);
    if (status)
        job_destroy(*out);
    return status;
}

/* start_job() needs the lock. It releases that for a while if this is the connection's first job
 * with a use for the window. */
static chipd_status start_job(struct job_queue *queue, job_planner *planner, const void *spec,
                              enum job_audience audience, chipd_job **out) {
    chipd_job *job = NULL;
    TRY(plan_job(queue, planner, spec, &job));
    if (job->plan.wants_window && window_should_open(queue->shared)) {
        /* The plan points to things that may go while the lock is released, so it is made anew. */
        job_destroy(job);
        pthread_mutex_unlock(&queue->lock);
        window_open(queue->shared);
        pthread_mutex_lock(&queue->lock);
        TRY(plan_job(queue, planner, spec, &job));
    }
    job_enqueue(job, audience);
    *out = job;
    /* A detached job may be gone after the advance, but it has no deadline. */
    bool has_deadline = job->plan.deadline != 0;
    assert(!has_deadline || audience != JOB_DETACHED);
    job_queue_advance(queue);
    if (has_deadline && job_is_unsent(job))
        job_schedule_stop(job);
    return CHIPD_OK;
}

chipd_status job_submit(struct job_queue *queue, job_planner *planner, const void *spec,
                        enum job_audience audience, chipd_job **out) {
    pthread_mutex_lock(&queue->lock);
    chipd_status status = start_job(queue, planner, spec, audience, out);
    if (!status)
        helper_wake_if_needed(queue);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

/* finish_job() waits for the job, reports it, destroys it, and returns its outcome. */
static chipd_status finish_job(chipd_job *job) {
    job_await(job, wait_interruptibly_until(NEVER));
    if (job->owner.on_report) {
        pthread_mutex_unlock(&job->queue->lock);
        job->owner.on_report(&job->report, job->owner.user_data);
        pthread_mutex_lock(&job->queue->lock);
    }
    chipd_status status = error_restore(&job->error);
    job_destroy(job);
    return status;
}

chipd_status job_perform(struct job_queue *queue, job_planner *planner, const void *spec) {
    chipd_job *job = NULL;
    pthread_mutex_lock(&queue->lock);
    chipd_status status = start_job(queue, planner, spec, JOB_INTERNAL, &job);
    if (!status)
        status = finish_job(job);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

chipd_status job_validate(struct job_queue *queue, job_planner *planner, const void *spec) {
    chipd_job *job = NULL;
    pthread_mutex_lock(&queue->lock);
    chipd_status status = plan_job(queue, planner, spec, &job);
    if (!status)
        job_destroy(job);
    pthread_mutex_unlock(&queue->lock);
    return status;
}
