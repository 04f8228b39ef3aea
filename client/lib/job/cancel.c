/* Cancelling. The library stops what it has not sent, and asks the worker to stop the rest. */
#include "client/lib/job/cancel.h"

#include "client/lib/job/advance.h"
#include "client/lib/job/stopping.h"
#include "core/base/clock.h"

#define ABANDON_POLL_NS (2 * NS_PER_MS)
/* This is well over the grace that the supervisor gives a cancelled run. */
#define ABANDON_TIMEOUT_MS 3000

chipd_status job_cancel(chipd_job *job) {
    struct job_queue *queue = job->queue;
    struct transport *transport = queue->connection->transport;
    pthread_mutex_lock(&queue->lock);
    job->progress.is_cancelled = job->plan.head || job->state == JOB_WAITING;
    uint64_t tag = job->state == JOB_RUNNING ? job->progress.tag : 0;
    if (tag && transport->ops->cancel)
        transport->ops->cancel(transport, tag);
    if (job_is_unsent(job)) {
        job_schedule_stop(job);
        job_queue_advance(queue);
    }
    pthread_mutex_unlock(&queue->lock);
    if (!tag || transport->ops->cancel)
        return CHIPD_OK;
    Chipd__Cancel body = CHIPD__CANCEL__INIT;
    body.tag = tag;
    return connection_tell(queue->connection, CHIPD__REQUEST__BODY_CANCEL, &body);
}

/* fail_runs() sees to it that no run delivers anything, and that no unsent run goes to the next
 * executor. */
static void fail_runs(struct job_queue *queue) {
    LIST_EACH(job, &queue->active, chipd_job, member) {
        bool is_undecided = job_is_unsent(job) || job->state == JOB_RUNNING || job->retry.is_due;
        if (job->plan.registration && is_undecided)
            job_fail(job, FAIL(CHIPD_ERR_CANCELLED, "it was cancelled"));
    }
}

static bool has_sent_runs(const struct job_queue *queue) {
    LIST_EACH(job, &queue->active, chipd_job, member)
        if (job->plan.registration && job->state == JOB_RUNNING)
            return true;
    return false;
}

/* Until the sent runs are answered the executor may yet be replaced, which would fail whatever the
 * caller runs next. This is the library's only wait that polls. It has to keep the lock, so that no
 * other thread submits a run that the next executor would take up. */
static void await_sent_runs(struct job_queue *queue) {
    const struct timespec pause = clock_timespec(ABANDON_POLL_NS);
    uint64_t deadline = clock_after_ms(clock_now(), ABANDON_TIMEOUT_MS);
    while (has_sent_runs(queue) && clock_now() < deadline) {
        nanosleep(&pause, NULL);
        job_queue_advance(queue);
    }
}

void job_queue_abandon(struct job_queue *queue) {
    Chipd__Cancel body = CHIPD__CANCEL__INIT;
    body.only_own = true;
    chipd_status status = connection_tell_within(queue->connection, CHIPD__REQUEST__BODY_CANCEL,
                                                 &body, ABANDON_TIMEOUT_MS);
    pthread_mutex_lock(&queue->lock);
    fail_runs(queue);
    /* A private worker has no next run. */
    if (!status && !queue->info->is_private)
        await_sent_runs(queue);
    job_queue_abort(queue, FAIL(CHIPD_ERR_CANCELLED, "it was cancelled"));
    pthread_mutex_unlock(&queue->lock);
    link_lose(&queue->connection->link);
}
