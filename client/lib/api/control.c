/* The public calls that stop runs. */
#include "client/lib/job/job.h"
#include "core/base/clock.h"

#define POLL_NS (2 * NS_PER_MS)
/* Well over the grace that the supervisor gives a cancelled run. */
#define ABANDON_PATIENCE_MS 3000

static void pause_briefly(void) {
    struct timespec pause = clock_timespec(POLL_NS);
    nanosleep(&pause, NULL);
}

static chipd_status tell_supervisor(chipd_worker *worker, Chipd__Request__BodyCase kind,
                                    void *body) {
    TRY(worker_check(worker));
    return worker_tell(worker, kind, body, link_patience_ms(&worker->link));
}

/* So that none delivers anything, and none that is unsent goes to the next executor. */
static void fail_runs(chipd_worker *worker) {
    LIST_EACH(job, &worker->active, chipd_job, member)
        if (job->registration && (job->stage <= JOB_RUNNING || job->must_start_over))
            job_fail(job, FAIL(CHIPD_ERR_CANCELLED, "it was cancelled"), false);
}

static bool has_sent_runs(const chipd_worker *worker) {
    LIST_EACH(job, &worker->active, chipd_job, member)
        if (job->registration && job->stage == JOB_RUNNING)
            return true;
    return false;
}

/* Until then the executor may yet be replaced, which would fail whatever the caller runs next. The
 * lock stays held, so that no other thread submits a run that the next executor would take up. */
static void await_sent_runs(chipd_worker *worker) {
    uint64_t deadline = clock_after_ms(clock_now(), ABANDON_PATIENCE_MS);
    while (has_sent_runs(worker) && clock_now() < deadline) {
        pause_briefly();
        jobs_advance(worker);
    }
}

void chipd_abandon(chipd_worker *worker) {
    if (worker_check(worker))
        return;
    Chipd__Cancel body = CHIPD__CANCEL__INIT;
    body.only_own = true;
    chipd_status status =
        worker_tell(worker, CHIPD__REQUEST__BODY_CANCEL, &body, ABANDON_PATIENCE_MS);
    pthread_mutex_lock(&worker->lock);
    fail_runs(worker);
    /* A private worker has no next run. */
    if (!status && !worker->info.is_private)
        await_sent_runs(worker);
    jobs_lose_connection(worker, FAIL(CHIPD_ERR_CANCELLED, "it was cancelled"));
    pthread_mutex_unlock(&worker->lock);
    link_lose(&worker->link);
}

chipd_status chipd_worker_cancel(chipd_worker *worker) {
    return tell_supervisor(worker, CHIPD__REQUEST__BODY_CANCEL,
                           &(Chipd__Cancel)CHIPD__CANCEL__INIT);
}

chipd_status chipd_worker_cancel_all(chipd_worker *worker) {
    Chipd__Cancel body = CHIPD__CANCEL__INIT;
    body.all_tenants = true;
    return tell_supervisor(worker, CHIPD__REQUEST__BODY_CANCEL, &body);
}

chipd_status chipd_worker_reset(chipd_worker *worker) {
    return tell_supervisor(worker, CHIPD__REQUEST__BODY_RESET, &(Chipd__Empty)CHIPD__EMPTY__INIT);
}

chipd_status chipd_job_cancel(chipd_job *job) {
    if (!job)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no job");
    TRY(link_check_process());
    chipd_worker *worker = job->worker;
    struct carrier *carrier = worker->carrier;
    Chipd__Cancel body = CHIPD__CANCEL__INIT;
    pthread_mutex_lock(&worker->lock);
    job->is_cancelled = job->head || job->stage == JOB_WAITING;
    body.tag = job->stage == JOB_RUNNING ? job->tag : 0;
    if (body.tag && carrier->ops->cancel)
        carrier->ops->cancel(carrier, body.tag);
    if (job->stage <= JOB_SENDING) {
        job_watch_for_stop(job);
        jobs_advance(worker);
    }
    pthread_mutex_unlock(&worker->lock);
    return body.tag && !carrier->ops->cancel
               ? tell_supervisor(worker, CHIPD__REQUEST__BODY_CANCEL, &body)
               : CHIPD_OK;
}
