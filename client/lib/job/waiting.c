/* Waiting for replies. One thread at a time listens to the carrier, without the lock; the others
 * wait for it to end their jobs or to leave. */
#include "client/lib/job/job.h"

#include "client/lib/base/wait.h"
#include "core/base/clock.h"

#include <poll.h>
#include <signal.h>

/* Until the replies have moved past `cursor`, or sooner. False if the worker has hung up. */
static bool listen_to_carrier(chipd_worker *worker, uint64_t cursor, uint64_t deadline) {
    struct ring *replies = worker->carrier->replies;
    uint64_t now = clock_now();
    spin_start(&worker->spinner, now);
    while (!ring_moved_past(replies, cursor) && now < deadline && spin_again(&worker->spinner, now))
        now = clock_now();
    struct pollfd fds[] = {{.fd = replies->bell, .events = POLLIN},
                           {.fd = worker->carrier->hangup}};
    while (!ring_moved_past(replies, cursor) && now < deadline && !worker->leaving &&
           !fds[1].revents) {
        deadline = min_u64(deadline, worker->next_stop);
        struct timespec timeout = clock_timespec(deadline - min_u64(deadline, now));
        if (ring_prepare_sleep(replies, cursor))
            ppoll(fds, COUNT_OF(fds), deadline == NEVER ? NULL : &timeout, NULL);
        ring_cancel_sleep(replies);
        if (fds[0].revents)
            bell_clear(replies->bell);
        now = clock_now();
    }
    spin_end(&worker->spinner, now);
    return !fds[1].revents;
}

static void await_change(chipd_worker *worker, uint64_t deadline) {
    if (worker->listening) {
        condition_wait_until(&worker->changed, &worker->lock, deadline);
        return;
    }
    uint64_t cursor = worker->carrier->replies->cursor;
    worker->listening = true;
    pthread_mutex_unlock(&worker->lock);
    bool connected = listen_to_carrier(worker, cursor, deadline);
    pthread_mutex_lock(&worker->lock);
    worker->listening = false;
    jobs_advance(worker);
    if (!connected)
        jobs_lose_connection(worker, LINK_LOST(&worker->link));
}

void job_await(chipd_job *job, uint64_t deadline) {
    chipd_worker *worker = job->worker;
    if (job->stage == JOB_ENDED)
        return;
    jobs_advance(worker);
    while (job->stage != JOB_ENDED && (deadline == NEVER || clock_now() < deadline))
        await_change(worker, deadline);
    if (!worker->listening)
        pthread_cond_broadcast(&worker->changed);
}

void job_await_end(chipd_job *job) {
    for (job_await(job, interrupt_next_look()); job->stage != JOB_ENDED;
         job_await(job, interrupt_next_look())) {
        pthread_mutex_unlock(&job->worker->lock);
        if (interrupt_has_come())
            chipd_job_cancel(job);
        pthread_mutex_lock(&job->worker->lock);
    }
}

uint64_t deadline_of_wait(int64_t timeout_ms) {
    return timeout_ms < 0 ? NEVER : clock_after_ms(clock_now(), (uint64_t)timeout_ms);
}

chipd_status thread_start(pthread_t *thread, void *(*work)(void *), void *data) {
    /* The program's signals are not for our thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, work, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? FAIL(CHIPD_ERR_NO_MEMORY, "cannot start a thread") : CHIPD_OK;
}

/* Whoever awaits these jobs does not move them along. */
static bool is_awaited_elsewhere(const chipd_worker *worker) {
    return worker->grouped_jobs || (worker->event_fd >= 0 && !list_empty(&worker->active));
}

static bool needs_helper(const chipd_worker *worker) {
    return !list_empty(&worker->unsent) || worker->bulk_bytes || is_awaited_elsewhere(worker);
}

static void *help(void *data) {
    chipd_worker *worker = data;
    pthread_mutex_lock(&worker->lock);
    while (!worker->leaving) {
        if (needs_helper(worker)) {
            await_change(worker, NEVER);
        } else {
            pthread_cond_broadcast(&worker->changed);
            pthread_cond_wait(&worker->helper_wanted, &worker->lock);
        }
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

void helper_wake_if_needed(chipd_worker *worker) {
    if (!needs_helper(worker))
        return;
    pthread_cond_signal(&worker->helper_wanted);
    if (worker->has_helper)
        return;
    chipd_status status = thread_start(&worker->helper, help, worker);
    worker->has_helper = !status;
    if (status && is_awaited_elsewhere(worker))
        jobs_lose_connection(worker, status);
}

void helper_stop(chipd_worker *worker) {
    if (!worker->has_helper)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->leaving = true;
    pthread_cond_signal(&worker->helper_wanted);
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    bell_ring(worker->carrier->replies->bell);
    pthread_join(worker->helper, NULL);
}
