/* A job is one run, from the caller's side. All of this is under the worker's lock.
 *
 * Small tensors ride in the run's own request and reply. Large ones go into device buffers, in
 * chunks that overlap; the run is sent once they are known to be whole, and its outputs are fetched
 * once it has succeeded. */
#pragma once

#include "client/lib/args.h"
#include "client/lib/worker.h"

/* In each direction, for a run's tensors together. */
#define MAX_INLINE_BYTES (256 * KIB)

/* A tensor in a shared buffer takes that route only if the kernel can use its bytes as they are. */
enum route {
    ROUTE_INLINE,
    ROUTE_BULK,
    ROUTE_SHARED
};

struct job_tensor {
    struct view view;
    struct extent extent;
    chipd_dtype dtype; /* these two: as the kernel sees it */
    uint64_t size;
    chipd_direction tag;
    enum route route;
    uint64_t buffer;       /* the device buffer of a bulk tensor */
    struct shared *shared; /* held until the job ends */
};

enum job_stage {
    JOB_WAITING,
    JOB_CREATING,
    JOB_UPLOADING,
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
    bool awaited; /* so chipd_next_ended() must not return it */

    struct registration *registration;
    uint8_t *head; /* the Run request */
    size_t head_size;
    struct job_tensor *tensors; /* those that are not empty, in the order given */
    size_t tensor_count;
    size_t inline_up, inline_down;
    uint64_t bulk_bytes;
    struct extent touched,
        contested; /* around all its tensors, and those that others may wait for */

    enum job_stage stage;
    size_t next_tensor; /* these two: how far the stage has come */
    uint64_t next_offset;
    size_t calls;
    uint8_t *held_outputs;
    bool delivered; /* some of the caller's memory has changed */
    struct saved_error error;
};

/* job.c */
void jobs_init(chipd_worker *worker);
void jobs_release(chipd_worker *worker);
/* Reports the job, and lets go of what it held. */
void job_end(chipd_job *job);
/* Takes an ended job out of chipd_next_ended()'s way. */
void job_mark_reported(chipd_job *job);

/* order.c. The executor keeps the order of the tensors that it reaches itself. For the others,
 * these say whether a job must wait for an earlier one: to begin, and to deliver its outputs. */
bool job_must_wait_to_begin(const chipd_job *job);
bool job_must_wait_to_deliver(const chipd_job *job);

/* plan.c: checks the arguments, chooses their routes and packs the request. */
chipd_status job_plan(chipd_job *job, const chipd_args *args, const chipd_launch *launch);

/* pump.c: takes the replies that have come, and sends what there is room for. Never waits. */
void jobs_advance(chipd_worker *worker);
/* Ends every job with the thread's error, and all later ones too. */
void jobs_lose_connection(chipd_worker *worker, chipd_status status);

/* wait.c. Waits until the job has ended or clock_now() reaches the deadline. */
void job_await(chipd_job *job, uint64_t deadline);
/* Sees to it that jobs go on while no caller is waiting. */
void helper_wake_if_needed(chipd_worker *worker);
/* Without the lock. */
void helper_stop(chipd_worker *worker);
