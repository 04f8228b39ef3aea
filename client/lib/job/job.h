/* A job is one run, copy or other request, from the caller's side. All of this is under the
 * worker's lock, except where it says otherwise.
 *
 * A run's small tensors ride in its own request and reply. Large ones go into device buffers, in
 * chunks that overlap; the run is sent once they are known to be whole, and its outputs are fetched
 * once it has succeeded. If an executor dies with those buffers, the job starts over. */
#pragma once

#include "client/lib/args/operand.h"
#include "client/lib/api/worker.h"
#include "core/callable/signature.h"

/* In each direction, for a run's tensors together. */
#define MAX_INLINE_BYTES (256 * KIB)

/* How a tensor in the caller's memory travels. */
enum route {
    ROUTE_INLINE,
    ROUTE_BULK,     /* in chunks, through a device buffer of the job's own */
    ROUTE_RESIDENT, /* in chunks, which are all that the job sends */
    ROUTE_SHARED,   /* the executor reaches it */
};

struct job_tensor {
    struct view view;
    struct extent extent;
    struct view remote; /* on the device; it travels in this type */
    uint64_t size;      /* in that type */
    chipd_direction tag;
    enum route route;
    uint64_t buffer;       /* that its chunks go to or come from */
    struct shared *shared; /* held until the job ends */
};

/* A copy of a reply. */
struct answer {
    struct arena *arena;
    struct frame frame;
};

enum job_audience {
    JOB_REPORTED, /* by chipd_next_ended(), unless it is being waited for */
    JOB_HIDDEN,   /* the library waits for it */
    JOB_DETACHED, /* nobody does, and it goes when it ends */
};

enum job_stage {
    JOB_WAITING,
    JOB_CREATING,
    JOB_UPLOADING, /* or downloading from a resident tensor */
    JOB_SENDING,
    JOB_RUNNING,
    JOB_HELD, /* an earlier job has yet to write the same memory */
    JOB_DOWNLOADING,
    JOB_FREEING,
    JOB_ENDED,
};

struct chipd_job {
    chipd_worker *worker;
    struct list member, queue; /* in the worker's lists */
    struct arena arena;
    void *user_data;
    void (*on_report)(const chipd_run_report *report, void *user_data); /* for job_perform() */
    chipd_group_job *whole; /* that it is a part of, or NULL */
    enum job_audience audience;
    bool awaited;

    struct registration *registration; /* of a run */
    uint8_t *head;                     /* the request, unless chunks are all */
    size_t head_size;
    struct job_tensor *tensors; /* those that are not empty, in the order given */
    size_t tensor_count;
    size_t inline_up, inline_down;
    uint64_t bulk_bytes;
    bool wants_window;
    bool may_hold_addresses;                    /* by the types of its arguments */
    bool changes_worker;                        /* though it writes no tensor */
    uint64_t residents_used, residents_written; /* see resident_bits() */
    uint64_t number;                            /* in the order submitted */
    uint64_t since, deadline;                   /* of a run with a timeout; else 0 */
    uint64_t timeout_ms;
    struct answer *answer; /* if the reply is wanted as it is */
    struct extent touched,
        contested; /* around all its tensors, and those that others may wait for */

    enum job_stage stage;
    size_t next_tensor; /* these two: how far the stage has come */
    uint64_t next_element;
    size_t calls;
    uint64_t tag; /* of its request, once that is sent */
    bool is_cancelled;
    bool has_run, must_start_over; /* the second makes its error a mere pretext */
    unsigned restarts;
    bool
        worker_knows_addresses; /* of resident tensors, as it said when it made the job's buffers */
    size_t bare_head_size;      /* without what a restart adds */
    uint8_t *held_outputs;
    bool delivered; /* some of the caller's memory has changed */
    struct saved_error error;
    chipd_run_report report;
    bool is_profiled;
    uint64_t stage_began; /* if it is */
};

/* A few bits that stand for a resident tensor, under any handle. Others may share them. */
static inline uint64_t resident_bits(uint64_t buffer, uint64_t serial) {
    return UINT64_C(1) << buffer % 32 | (serial ? UINT64_C(1) << (32 + (serial >> 8) % 32) : 0);
}

static inline void job_use_resident(chipd_job *job, uint64_t bits, bool writes) {
    job->residents_used |= bits;
    job->residents_written |= writes ? bits : 0;
}

/* Checks what is asked, and fills in a fresh job. */
typedef chipd_status job_planner(chipd_job *job, const void *order);

/* job.c. These three are called without the lock, and pass on a planner's CHIPD_PENDING. */
chipd_status job_submit(chipd_worker *worker, job_planner *plan, const void *order,
                        enum job_audience audience, chipd_job **out);
/* Waits for it too. */
chipd_status job_perform(chipd_worker *worker, job_planner *plan, const void *order);
/* Only plans it, to see whether it would be refused. */
chipd_status job_rehearse(chipd_worker *worker, job_planner *plan, const void *order);
void jobs_init(chipd_worker *worker);
void jobs_release(chipd_worker *worker);
/* Reports the job, and lets go of what it held. */
void job_end(chipd_job *job);
/* Takes an ended job out of chipd_next_ended()'s way. */
void job_mark_reported(chipd_job *job);

/* run.c, without the lock. The first says whether the second would be refused. */
chipd_status run_rehearse(chipd_worker *worker, const chipd_callable *callable,
                          const chipd_args *args, const chipd_run_config *config);
chipd_status run_submit_part(chipd_worker *worker, const chipd_callable *callable,
                             const chipd_args *args, const chipd_run_config *config,
                             chipd_group_job *whole, chipd_job **out);

/* group_job.c: a part has ended. */
void group_note_end(const chipd_job *part);

/* order.c. The executor keeps the order of the tensors that it reaches itself. For the others,
 * these say whether a job must wait for an earlier one: to begin, to send its request, and to
 * deliver its outputs. */
bool job_must_wait_to_begin(const chipd_job *job);
bool job_must_wait_to_send(const chipd_job *job);
bool job_must_wait_to_deliver(const chipd_job *job);

/* setback.c: failures, deadlines, marks and starting over. The first takes the thread's error. */
void job_fail(chipd_job *job, chipd_status status, bool names_run);
/* The same for the error in a reply. */
void job_take_error(chipd_job *job, const struct call *call, const Chipd__Error *error);
/* The same, saying how far the job may have got. */
void job_fail_with_connection(chipd_job *job, chipd_status cause);
/* Of a job whose buffers are freed: puts it back among the unsent. */
void job_start_over(chipd_job *job);
/* Of one that is unsent, and may have to stop before it is. */
void job_watch_for_stop(chipd_job *job);
void jobs_stop_due(chipd_worker *worker);
chipd_status job_check_marks(const chipd_job *job);
/* Of what its request writes in shared buffers. */
void job_set_marks(const chipd_job *job, bool are_marked);

/* route.c. The tensor is not empty, and `tensors` has room for it. It gets ROUTE_SHARED and a
 * place, or else is left inline. The job borrows the strides and the record of `remote`. */
chipd_status job_add_tensor(chipd_job *job, const struct operand *operand, chipd_direction tag,
                            const struct view *remote, struct job_tensor **out,
                            Chipd__Place *place);
chipd_status job_set_request(chipd_job *job, const Chipd__Request *request);

/* Without the lock: sends any request that a channel carries, in its turn, and waits. `answer` may
 * be NULL. */
chipd_status job_ask(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                     struct answer *answer);
/* For a payload that comes in parts, each asked for with `*offset`. `*bytes` is the caller's to
 * free, after a failure too. */
chipd_status job_ask_in_parts(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                              uint64_t *offset, uint8_t **bytes, size_t *size);
/* As job_ask(), without waiting. */
void job_tell(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body);

/* copy_job.c. The two tensors have passed copy_check(). For a fill, the source is one element of
 * the destination's type with strides of 0, which stays until the job ends. */
struct copy_order {
    const struct operand *to, *from;
    void *user_data;
};
job_planner job_plan_copy, job_plan_fill;

/* It points into itself, and borrows from the views. One in a payload is dense. */
struct copy_message {
    Chipd__Copy copy;
    Chipd__Place destination, source;
    Chipd__Layout to, from;
    Chipd__Request request;
};
void copy_message_init(struct copy_message *message, Chipd__Place destination,
                       const struct view *to, Chipd__Place source, const struct view *from);

/* pump.c: takes the replies that have come, and sends what there is room for. Never waits. */
void jobs_advance(chipd_worker *worker);
/* Ends every job with the thread's error, and all later ones too. */
void jobs_lose_connection(chipd_worker *worker, chipd_status status);

/* wait.c. Waits until the job has ended or clock_now() reaches the deadline. */
void job_await(chipd_job *job, uint64_t deadline);
/* Until it has ended, which an interrupt hastens. */
void job_await_end(chipd_job *job);
/* For a public call's timeout. These two need no lock. */
uint64_t deadline_of_wait(int64_t timeout_ms);
chipd_status thread_start(pthread_t *thread, void *(*work)(void *), void *data);
/* Sees to it that jobs go on while no caller is waiting. */
void helper_wake_if_needed(chipd_worker *worker);
/* Without the lock. */
void helper_stop(chipd_worker *worker);
