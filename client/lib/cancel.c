/* The public calls that stop runs. */
#include "client/lib/job.h"
#include "core/clock.h"

#define RESET_POLL_NS (2 * NS_PER_MS)

static chipd_status tell_supervisor(chipd_worker *worker, Chipd__Request__BodyCase kind,
                                    void *body) {
    TRY(worker_check(worker));
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Request request = codec_request(kind, body);
    Chipd__Reply *reply;
    return link_call(&worker->link, &request, PATIENCE_MS, &scratch, &reply);
}

void chipd_abandon(chipd_worker *worker) {
    if (worker_check(worker))
        return;
    Chipd__Cancel body = CHIPD__CANCEL__INIT;
    body.only_own = true;
    tell_supervisor(worker, CHIPD__REQUEST__BODY_CANCEL, &body);
    pthread_mutex_lock(&worker->lock);
    jobs_lose_connection(worker, FAIL(CHIPD_ERR_CANCELLED, "it was cancelled"));
    pthread_mutex_unlock(&worker->lock);
    link_lose(&worker->link);
}

chipd_status chipd_worker_cancel(chipd_worker *worker) {
    return tell_supervisor(worker, CHIPD__REQUEST__BODY_CANCEL,
                           &(Chipd__Cancel)CHIPD__CANCEL__INIT);
}

chipd_status chipd_worker_reset(chipd_worker *worker) {
    chipd_worker_stats before, now;
    TRY(chipd_worker_status(worker, &before, sizeof before));
    chipd_status status =
        tell_supervisor(worker, CHIPD__REQUEST__BODY_RESET, &(Chipd__Empty)CHIPD__EMPTY__INIT);
    /* One that is still starting has nothing to drop. */
    if (status)
        return status == CHIPD_ERR_BUSY ? CHIPD_OK : status;
    /* Or else the next request might still reach the one that is dying. */
    for (uint64_t deadline = clock_now() + PATIENCE_MS * NS_PER_MS; clock_now() < deadline;) {
        TRY(chipd_worker_status(worker, &now, sizeof now));
        if (!before.executor_pid || now.executor_pid != before.executor_pid)
            return CHIPD_OK;
        struct timespec pause = clock_timespec(RESET_POLL_NS);
        nanosleep(&pause, NULL);
    }
    return FAIL(CHIPD_ERR_BUSY, "the executor was killed, and has not ended yet");
}
