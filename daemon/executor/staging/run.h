/* A run whose arguments have been checked. It lives in its op's arena. */
#pragma once

#include "core/callable/bind.h"
#include "core/tensor/view_overlap.h"
#include "daemon/executor/program/digest.h"
#include "daemon/executor/scheduler/op.h"
#include "daemon/executor/staging/transfer.h"

/* Where a tensor argument comes from, and where kernels find it. */
struct placed {
    struct buffer *buffer; /* NULL for the payload */
    struct view view;      /* in that buffer */
    bool plain;            /* its bytes there are those that the kernel sees */
    bool no_zero, is_in_place;
    bool is_being_written; /* in place */
    bool refuses_writes;   /* it is an input, and the run fails if the kernel changes its copy */
    struct digest digest;  /* of such an input that is in a buffer */
    struct device_argument on_device;
    struct block *stand_in; /* if kernels cannot use the buffer itself */
};

static inline struct side side_of(const struct placed *placed) {
    return side_in_buffer(placed->buffer, placed->view);
}

static inline bool placed_overlap(const struct placed *a, const struct placed *b) {
    return a->buffer && a->buffer == b->buffer && views_overlap(&a->view, &b->view);
}

/* The payload's tensors travel together in one slab, in these parts. */
enum slab_part {
    SLAB_IN,
    SLAB_CHECKED, /* inputs that refuse writes, and come back to be compared */
    SLAB_INOUT,
    SLAB_ZEROED,
    SLAB_UNDEFINED,
    SLAB_PARTS
};

struct run {
    struct op *op;
    struct device_context *context;
    struct thread_pool *orchestrators; /* for a composite */
    size_t count;
    struct argument *arguments; /* these two in the order given */
    struct placed *placed;
    uint16_t *order; /* the argument of each parameter */
    chipd_launch launch;

    uint64_t slab_ends[SLAB_PARTS];
    size_t digests;               /* inputs in buffers that refuse writes */
    struct device_argument flags; /* if there are any: a byte in the slab for each argument */
    const uint8_t *host_flags;    /* where those come down to */
    struct block *device_slab;    /* NULL if kernels use the pinned slab itself */
    size_t downloads;             /* commands that staging_finish() will queue */
    uint64_t bytes_moved;
};

/* run_read.c. The first is CHIPD_PENDING until the second can be called, which makes the claims. */
chipd_status run_wait_for_arguments(struct op *op);
chipd_status run_read(struct op *op, struct run *run);

/* staging.c: decides which buffers kernels can use in place, and gives the bytes of the others. */
uint64_t staging_plan(struct run *run);
/* Then, on the op's queue. Inputs only go up and outputs only come down. The last download
 * sets the op's fence. staging_finish() must follow staging_begin() whatever happens in between; it
 * takes that outcome, and returns the run's. */
chipd_status staging_begin(struct run *run);
/* Before a command writes the argument where kernels find it. */
chipd_status staging_will_write(struct run *run, struct placed *placed);
chipd_status staging_finish(struct run *run, chipd_status status);
