/* The work of each state, and the loops that drive it.
 *
 * Nothing here blocks. A function that cannot go on returns CHIPD_PENDING, and the job stays in its
 * state until a later job_queue_advance(). A job's own failure is kept in the job. Any other status
 * that comes back means that the connection is of no more use. */
#include "client/lib/job/advance.h"

#include "client/lib/job/marks.h"
#include "client/lib/job/ordering.h"
#include "client/lib/job/receive.h"
#include "client/lib/job/retry.h"
#include "client/lib/job/send.h"
#include "client/lib/job/stopping.h"
#include "core/base/clock.h"

/* A job's large tensors wait while those of earlier jobs hold this much of the device. */
#define MAX_BULK_AHEAD_BYTES (1024 * MIB)

/* ---- One job ---- */

static bool has_device_room(const chipd_job *job) {
    const struct job_queue *queue = job->queue;
    if (!job->plan.bulk_bytes || !queue->bulk_bytes)
        return true;
    uint64_t room = min_u64(MAX_BULK_AHEAD_BYTES, queue->info->device_quota / 4);
    return queue->bulk_bytes + job->plan.bulk_bytes <= room;
}

static chipd_status begin(chipd_job *job) {
    if (!has_device_room(job) || job_must_wait_to_begin(job))
        return CHIPD_PENDING;
    job->queue->bulk_bytes += job->plan.bulk_bytes;
    chipd_status status = marks_check_inputs(&job->plan);
    if (status)
        job_fail(job, status);
    return CHIPD_OK;
}

static chipd_status move_chunks(chipd_job *job) {
    TRY(job_send_chunks(job));
    /* A run goes on only when every chunk has been answered, so that its tensors are whole. A copy
     * lets later jobs go as soon as all its chunks are sent. */
    return job->plan.head && job->progress.call_count ? CHIPD_PENDING : CHIPD_OK;
}

static chipd_status send_main_in_turn(chipd_job *job) {
    if (!job->plan.head || job->error.code)
        return CHIPD_OK;
    return job_must_wait_to_send(job) ? CHIPD_PENDING : job_send_main(job);
}

static chipd_status deliver_in_turn(chipd_job *job) {
    if (job_must_wait_to_deliver(job))
        return CHIPD_PENDING;
    job_deliver_held_outputs(job);
    return CHIPD_OK;
}

/* work_in_state() does the work of the job's state. It sets `*next` to the state that follows if
 * the job does not fail. */
static chipd_status work_in_state(chipd_job *job, enum job_state *next) {
    switch (job->state) {
    case JOB_WAITING:
        *next = job->plan.head && !job->plan.bulk_bytes ? JOB_SENDING : JOB_CREATING;
        return begin(job);
    case JOB_CREATING:
        *next = JOB_UPLOADING;
        return job_send_creates(job);
    case JOB_UPLOADING:
        *next = JOB_SENDING;
        return move_chunks(job);
    case JOB_SENDING:
        *next = JOB_RUNNING;
        return send_main_in_turn(job);
    case JOB_RUNNING:
        *next = JOB_HELD;
        return job->progress.call_count ? CHIPD_PENDING : CHIPD_OK;
    case JOB_HELD:
        *next = job->plan.bulk_bytes ? JOB_DOWNLOADING : JOB_FREEING;
        return deliver_in_turn(job);
    default:
        assert(job->state == JOB_DOWNLOADING);
        *next = JOB_FREEING;
        return move_chunks(job);
    }
}

/* time_state() puts a profiled job's transfers into its report, as it leaves each state. */
static void time_state(chipd_job *job) {
    uint64_t now = clock_now();
    if (job->state == JOB_UPLOADING && job_chunk_bytes(job)) {
        job->report.upload_ns = now - job->progress.state_began;
        job->report.upload_bytes = job_chunk_bytes(job);
    } else if (job->state == JOB_DOWNLOADING && job_chunk_bytes(job)) {
        job->report.download_ns = now - job->progress.state_began;
        job->report.download_bytes = job_chunk_bytes(job);
    }
    job->progress.state_began = now;
}

/* advance_job() takes the job as far as it can go. It returns CHIPD_OK if the job has left the list
 * that it was in. Such a job may have been destroyed. */
static chipd_status advance_job(chipd_job *job) {
    while (job->state != JOB_FREEING) {
        enum job_state next;
        TRY(work_in_state(job, &next));
        if (job->plan.is_profiled)
            time_state(job);
        /* A job that has failed skips ahead, once it has no more calls in flight. */
        if (job->error.code && !job->progress.call_count)
            next = JOB_FREEING;
        job_set_state(job, next);
        if (next == JOB_RUNNING && job->progress.call_count) {
            list_remove(&job->link);
            return CHIPD_OK;
        }
    }
    assert(!job->progress.call_count);
    if (job->plan.bulk_bytes)
        TRY(job_send_frees(job));
    if (job->retry.is_due)
        job_retry(job);
    else
        job_end(job);
    return CHIPD_OK;
}

/* ---- The queue ---- */

static chipd_status advance_finishing(struct job_queue *queue) {
    bool must_repeat;
    do {
        must_repeat = false;
        bool has_passed_held_job = false;
        LIST_EACH(job, &queue->finishing, chipd_job, link) {
            chipd_status status = advance_job(job);
            if (status && status != CHIPD_PENDING)
                return status;
            /* A job that has ended may be the one that held another, earlier in the list. */
            if (!status && has_passed_held_job)
                must_repeat = true;
            if (status == CHIPD_PENDING && job->state == JOB_HELD)
                has_passed_held_job = true;
        }
    } while (must_repeat);
    return CHIPD_OK;
}

/* advance_unsent() stops at the first job that has to wait, which keeps the order. */
static chipd_status advance_unsent(struct job_queue *queue) {
    for (;;) {
        job_queue_stop_due(queue);
        chipd_job *first = LIST_HEAD_OF(&queue->unsent, chipd_job, link);
        if (!first)
            return CHIPD_OK;
        TRY(advance_job(first));
    }
}

static void complete_call(struct job_queue *queue, struct call *call, const struct frame *reply) {
    chipd_job *job = call->job;
    if (job) {
        assert(job->progress.call_count);
        job->progress.call_count--;
        job_take_reply(job, call, reply);
        if (job->state == JOB_RUNNING && !job->progress.call_count) {
            assert(list_empty(&job->link));
            list_append(&queue->finishing, &job->link);
        }
    }
    if (call->window_chunk != NO_CHUNK)
        window_return_chunk(queue->shared, call->window_chunk);
    list_prepend(&queue->free_calls, &call->link);
}

static chipd_status take_replies(struct job_queue *queue) {
    struct transport *transport = queue->connection->transport;
    for (;;) {
        struct frame reply;
        void *cookie;
        chipd_status status = transport->ops->peek(transport, &reply, &cookie);
        if (status)
            return status == CHIPD_PENDING ? CHIPD_OK : status;
        struct call *call = cookie;
        bool is_main = call->kind == CALL_MAIN;
        complete_call(queue, call, &reply);
        transport->ops->consume(transport);
        /* The job ends at once if it can, so that the next reply's outputs need not be held. */
        if (is_main)
            TRY(advance_finishing(queue));
    }
}

static chipd_status advance(struct job_queue *queue) {
    /* This is read first, so that every reply that came before the loss is still taken. */
    bool is_lost = queue->connection->link.is_lost;
    TRY(take_replies(queue));
    TRY(advance_finishing(queue));
    if (is_lost)
        return LINK_LOST(&queue->connection->link);
    return advance_unsent(queue);
}

void job_queue_advance(struct job_queue *queue) {
    if (queue->loss.code)
        return;
    chipd_status status = advance(queue);
    if (status && status != CHIPD_PENDING)
        job_queue_abort(queue, status);
}

void job_queue_abort(struct job_queue *queue, chipd_status status) {
    assert(status);
    error_save(&queue->loss, status);
    LIST_EACH(job, &queue->active, chipd_job, member) {
        error_restore(&queue->loss);
        job_fail_with_connection(job, status);
        job_end(job);
    }
    queue->next_stop = NEVER;
    queue->waiters.must_leave = true;
    job_queue_wake_listener(queue);
}
