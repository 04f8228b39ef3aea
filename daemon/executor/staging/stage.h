/* Putting a run's tensors where kernels can use them, and bringing the results back. Inputs only go
 * up, and outputs only come down. All commands go to the op's queue, and the thread that has that
 * queue makes the calls. */
#pragma once

#include "daemon/executor/program/digest.h"
#include "daemon/executor/staging/run.h"

/* The payload's tensors travel together in one slab, in these parts. What goes up lies at its
 * start, and what comes down at its end, so that each takes one command. */
enum slab_part {
    SLAB_IN,
    SLAB_CHECKED, /* inputs that refuse writes, and come back to be compared */
    SLAB_INOUT,
    SLAB_ZEROED,
    SLAB_UNDEFINED,
    SLAB_PARTS
};

/* Where kernels find one of the run's tensors. */
struct staged_tensor {
    struct device_argument on_device; /* without its `given` */
    struct block *staging_buffer;     /* NULL unless it is in a buffer that kernels cannot use */
    enum slab_part part;              /* SLAB_PARTS if it is not in the slab */
    bool is_being_written;            /* a write to it in place has been journalled */
    struct digest digest;             /* of an input in a buffer that refuses writes */
};

/* A stage holds a run's tensors on the device. It lives in the op's arena. */
struct stage {
    const struct run *run;
    struct staged_tensor *tensors; /* one for each argument */
    uint64_t slab_ends[SLAB_PARTS];
    struct block *device_slab; /* NULL if kernels use the pinned slab itself */
    bool has_flags;            /* some input that refuses writes is checked by a digest */
    /* The slab then has a flag byte for each argument. The device sets it if that input changes. */
    struct device_argument flags;
    const uint8_t *host_flags; /* where those bytes come down to */
    size_t downloads;          /* how many commands stage_finish() has yet to queue */
    uint64_t bytes_moved;      /* since the last note in the profile */
};

/* stage_init() makes an empty stage for the run, which it borrows. */
chipd_status stage_init(struct stage *stage, const struct run *run);
/* stage_begin() queues the uploads, and clears the outputs. stage_finish() must follow, after a
 * failure too. */
chipd_status stage_begin(struct stage *stage);
/* stage_will_write() must come before a command writes the argument at `index` on the device. */
chipd_status stage_will_write(struct stage *stage, size_t index);
/* stage_finish() takes the run's outcome so far. If that is a success, it queues the downloads, and
 * the last of them sets the op's fence. It gives the device's memory back, and returns the outcome.
 */
chipd_status stage_finish(struct stage *stage, chipd_status status);
