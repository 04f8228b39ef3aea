/* A job is one run, copy or other request for the executor, as the client sees it. It has a plan,
 * which is fixed, and a state with its progress. docs/internals/library.md has the diagram.
 *
 * The lock of the job's queue guards all of it. */
#pragma once

#include "client/lib/job/plan.h"

/* A job passes through these in order. One that is a single request, as a small run is, skips
 * JOB_CREATING, JOB_UPLOADING and JOB_DOWNLOADING. */
enum job_state {
    JOB_SPARE,       /* it is kept for the next submission */
    JOB_PLANNING,    /* its planner is running */
    JOB_WAITING,     /* it waits for earlier jobs, and has sent nothing */
    JOB_CREATING,    /* it asks for its temporary device buffers */
    JOB_UPLOADING,   /* it sends its inputs' chunks; a copy moves its chunks here, either way */
    JOB_SENDING,     /* it sends its main request */
    JOB_RUNNING,     /* it waits for the replies to all that it has sent */
    JOB_HELD,        /* its outputs wait for an earlier job that uses the same memory */
    JOB_DOWNLOADING, /* it fetches its outputs' chunks */
    JOB_FREEING,     /* it frees its temporary device buffers, and then ends or is retried */
    JOB_ENDED,
};

/* Who learns that a job has ended, and so who frees it. */
enum job_audience {
    JOB_REPORTED, /* the caller does, by waiting for it or from chipd_next_ended() */
    JOB_INTERNAL, /* the library does */
    JOB_DETACHED, /* nobody does, and the job is freed when it ends */
};

/* A function to call when a job has ended. It runs on any thread, under the queue's lock, so it
 * must not call the worker. While a job has one, the helper thread moves the queue along. */
struct job_callback {
    void (*on_end)(void *data, const struct saved_error *error);
    void *data;
};

/* What belongs to whoever has submitted a job. */
struct job_owner {
    enum job_audience audience;
    bool is_awaited; /* a public call is waiting for the job */
    void *user_data;
    void (*on_report)(const chipd_run_report *report, void *user_data); /* job_perform() calls it */
    struct job_callback callback;
};

/* How far a job has come. */
struct job_progress {
    /* The present state goes on from this element of this tensor. */
    size_t next_tensor;
    uint64_t next_element;
    size_t call_count;     /* its calls in flight */
    uint64_t tag;          /* the transport's for the main request; 0 until that is sent */
    uint64_t state_began;  /* it is kept only for a profiled job */
    uint8_t *held_outputs; /* the main reply's payload, if it came too early to be delivered */
    bool is_cancelled;
    bool has_run;       /* the main request has succeeded */
    bool has_delivered; /* some of the caller's memory has changed */
};

/* What retry.c keeps from one attempt to the next. */
struct job_retry {
    bool is_due; /* the job's error only winds this attempt down, and another will follow */
    bool worker_knows_addresses; /* a reply has said that resident tensors' addresses are known */
    unsigned count;
    uint8_t *trailer; /* it follows the main request's head, and passes on the worker's suspicion */
    size_t trailer_size;
};

struct chipd_job {
    enum job_state state;
    struct job_queue *queue;
    struct list member; /* in the queue's `active`, `ended` or `spare` */
    struct list link;   /* in its `unsent`, `finishing` or `completions`, or in none */
    uint64_t number;    /* it rises in the order submitted */
    struct arena arena;

    struct job_owner owner;
    struct job_plan plan;
    struct job_progress progress;
    struct job_retry retry;

    struct saved_error error; /* the first one */
    chipd_run_report report;
};

/* job_set_state() is the only way to change a job's state. It asserts that the step exists, and
 * makes the new state begin at the first tensor. */
void job_set_state(chipd_job *job, enum job_state state);

/* job_is_unsent() says whether the job is submitted, and has yet to send its main request. A job
 * that has none is unsent until it has sent its last chunk. */
static inline bool job_is_unsent(const chipd_job *job) {
    return job->state == JOB_WAITING || job->state == JOB_CREATING || job->state == JOB_UPLOADING ||
           job->state == JOB_SENDING;
}

/* job_fail() gives the job the thread's error, with the name of its run in front, unless it has an
 * error already. It calls off a retry. The job goes on until its calls have been answered. */
void job_fail(chipd_job *job, chipd_status status);

/* job_fail_with_connection() is job_fail() for the loss of the connection. It adds to the thread's
 * error how far the job may have got, and chooses the code to match. */
void job_fail_with_connection(chipd_job *job, chipd_status cause);
