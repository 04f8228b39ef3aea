/* The job queue holds all jobs of one connection. No thread of the library stands between a caller
 * and the executor: whoever submits, waits or polls moves every job along, under the queue's lock.
 *
 * This module keeps the lists, and what a job holds from its submission to its end. Its functions
 * need the lock, except job_queue_init() and job_queue_release(). */
#pragma once

#include "client/lib/base/completions.h"
#include "client/lib/job/call.h"
#include "client/lib/job/job.h"
#include "proto/channel/spin.h"

/* The threads that wait for a queue's jobs. waiting.c keeps this. */
struct job_waiters {
    pthread_cond_t changed; /* a job has ended, or there is no listener any more */
    bool has_listener;      /* a thread waits on the transport, without the lock */
    struct spinner spinner; /* the listener's */
    atomic_bool must_leave; /* the listener and the helper must not wait any more */
    bool has_helper;
    pthread_t helper;
    pthread_cond_t helper_wanted;
};

struct job_queue {
    struct connection *connection;
    struct shared_memory *shared;
    const chipd_worker_info *info;

    /* The lock guards all below and the jobs. It also guards the worker's shared memory,
     * registrations and resident handles, so that a small run takes only one lock. */
    pthread_mutex_t lock;

    /* Every job's `member` is in one of these lists. `active` is in the order submitted. */
    struct list active, ended, spare;
    size_t spare_count;

    /* An active job that waits only for replies is in neither of the next two lists. */
    struct list unsent;    /* jobs that go on strictly in the order submitted */
    struct list finishing; /* jobs whose requests are answered; these go on in any order */
    struct completions completions;

    uint64_t last_number;
    size_t callback_count;      /* the active jobs that have a callback */
    uint64_t bulk_bytes;        /* the sum for the active jobs that have left JOB_WAITING */
    _Atomic uint64_t next_stop; /* no unsent job has to stop before this time */
    struct saved_error loss;    /* why the connection is of no more use */
    struct arena scratch;       /* for planning one job, or for decoding one reply */

    struct job_waiters waiters;
    struct list free_calls;
    struct call calls[CHANNEL_DEPTH];
};

/* job_queue_init() makes an empty queue, which borrows its three other arguments. */
void job_queue_init(struct job_queue *queue, struct connection *connection,
                    struct shared_memory *shared, const chipd_worker_info *info);

/* job_queue_release() ends and frees all jobs. No other thread may be using the queue. */
void job_queue_release(struct job_queue *queue);

/* job_queue_wake_listener() makes the thread that sleeps on the transport look again at
 * `next_stop` and `must_leave`. It needs no lock. */
void job_queue_wake_listener(const struct job_queue *queue);

/* job_create() returns a job in JOB_PLANNING, or NULL if memory runs out. */
chipd_job *job_create(struct job_queue *queue);

/* job_destroy() gives back a job that has ended and is not in the completions, or that was never
 * enqueued. */
void job_destroy(chipd_job *job);

/* job_enqueue() puts a planned job last in the queue, in JOB_WAITING. The job holds its
 * registration and its shared buffers until it ends. */
void job_enqueue(chipd_job *job, enum job_audience audience);

/* job_end() lets go of what the job holds, and tells its audience. It destroys a detached job. */
void job_end(chipd_job *job);

/* job_mark_reported() keeps chipd_next_ended() from returning a job that has ended. */
void job_mark_reported(chipd_job *job);
