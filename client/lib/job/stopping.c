/* The deadlines and cancellations of unsent jobs. */
#include "client/lib/job/stopping.h"

#include "core/base/clock.h"
#include "core/base/text.h"

static uint64_t stop_time(const chipd_job *job) {
    if (job->progress.is_cancelled)
        return 0;
    return job->plan.deadline ? job->plan.deadline : NEVER;
}

void job_schedule_stop(chipd_job *job) {
    struct job_queue *queue = job->queue;
    uint64_t when = stop_time(job);
    if (when >= queue->next_stop)
        return;
    queue->next_stop = when;
    if (queue->waiters.has_listener)
        job_queue_wake_listener(queue);
}

static void stop(chipd_job *job) {
    if (job->progress.is_cancelled) {
        job_fail(job, FAIL(CHIPD_ERR_CANCELLED, "it was cancelled"));
    } else {
        struct text limit = TEXT_ON_STACK(32);
        text_add_duration(&limit, job->plan.timeout_ms);
        job_fail(job, FAIL(CHIPD_ERR_DEADLINE, "it was not done within its deadline of %s",
                           limit.buffer));
    }
    if (job->state == JOB_WAITING)
        job_end(job);
}

void job_queue_stop_due(struct job_queue *queue) {
    if (queue->next_stop == NEVER)
        return;
    uint64_t now = clock_now();
    if (now < queue->next_stop)
        return;
    uint64_t next = NEVER;
    LIST_EACH(job, &queue->unsent, chipd_job, link) {
        if (!job_is_unsent(job))
            continue;
        if (now >= stop_time(job))
            stop(job);
        else
            next = min_u64(next, stop_time(job));
    }
    /* The listener's own job may be among those that have ended, so it has to wake up too. */
    queue->next_stop = queue->waiters.has_listener ? 0 : next;
}
