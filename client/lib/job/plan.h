/* A job's plan says what the job sends, and how each of its tensors travels. A planner fills it in
 * under the job queue's lock. It does not change once the job is submitted, even for a retry. */
#pragma once

#include "client/lib/args/operand.h"
#include "client/lib/job/registrations.h"
#include "client/lib/job/shared_memory.h"

/* A run's inline tensors together may have this many bytes in each direction. */
#define MAX_INLINE_BYTES (256 * KIB)

/* How a tensor in the caller's memory travels. */
enum route {
    ROUTE_INLINE,   /* in the payload of the job's request, or of its reply */
    ROUTE_BULK,     /* in chunks, through a temporary device buffer of the job's own */
    ROUTE_RESIDENT, /* in chunks, to or from a resident tensor; the job sends nothing else */
    ROUTE_SHARED,   /* not at all: the executor reaches it in a shared buffer */
};

/* One of a job's tensors in the caller's memory. */
struct job_tensor {
    struct view view;
    struct extent extent;
    struct view remote; /* the tensor on the device; it travels in this view's type */
    uint64_t size;      /* its bytes in that type */
    chipd_direction tag;
    enum route route;
    uint64_t buffer; /* the id of the device buffer that its chunks go to or come from */
    /* The shared buffer that it lies in, whatever its route, or NULL. The job holds a reference
     * from its submission to its end. */
    struct shared_buffer *shared;
};

/* A summary of the memory that a job uses, with which ordering.c rules most conflicts out. */
struct footprint {
    struct extent touched;   /* it spans all the job's tensors */
    struct extent contested; /* it spans those that are written, or that have ROUTE_SHARED */
    /* A resident tensor sets one or two bits, which other tensors may share. */
    uint64_t residents_used, residents_written;
};

/* A copy of a reply. Whoever wants one supplies the arena. */
struct reply_copy {
    struct arena *arena;
    struct frame frame;
};

struct job_plan {
    struct arena *arena; /* the job's; all that the plan points to and owns lies there */

    struct registration *registration; /* NULL unless the job is a run */
    uint8_t *head; /* the packed main request; NULL if the job sends only chunks, or nothing */
    size_t head_size;
    struct reply_copy *reply_copy; /* where to put the main reply as it is, or NULL */

    struct job_tensor *tensors; /* those that are not empty, in the order given */
    size_t tensor_count;
    size_t inline_up, inline_down; /* the payload bytes of the main request, and of its reply */
    uint64_t bulk_bytes;           /* the device memory for its tensors with ROUTE_BULK */
    struct footprint footprint;

    /* These are 0 unless the job is a run with a timeout. */
    uint64_t timeout_ms, since, deadline;

    bool wants_window;       /* its chunks go through the window, if there is one */
    bool may_hold_addresses; /* an argument's type has room for a resident tensor's address */
    bool changes_worker;     /* it has an effect, though it is no run and writes no tensor */
    bool is_profiled;
};

/* plan_reserve_tensors() makes room for `count` tensors. */
chipd_status plan_reserve_tensors(struct job_plan *plan, size_t count);

/* plan_add_tensor() adds a tensor in the caller's memory, which must not be empty. If the executor
 * can use it where it is, it gets ROUTE_SHARED and `*place` is set. Otherwise it gets ROUTE_INLINE,
 * which the planner may change. The plan borrows the strides and the record of `remote`. */
chipd_status plan_add_tensor(struct job_plan *plan, const struct shared_memory *memory,
                             const struct operand *operand, chipd_direction tag,
                             const struct view *remote, struct job_tensor **out,
                             Chipd__Place *place);

/* plan_use_resident() notes that the job uses the resident tensor with this buffer id. `serial` is
 * the tensor's if it has a name, and else 0. */
void plan_use_resident(struct job_plan *plan, uint64_t buffer, uint64_t serial, bool writes);

/* plan_set_request() packs the main request. `inline_up` must have its final value. */
chipd_status plan_set_request(struct job_plan *plan, const Chipd__Request *request);

/* plan_writes_in_place() says whether the executor itself writes a resident tensor or a shared
 * buffer for the job. */
bool plan_writes_in_place(const struct job_plan *plan);

/* plan_overwrites_inputs() says whether delivering the outputs could change an input. */
bool plan_overwrites_inputs(const struct job_plan *plan);
