/* A run whose arguments have been read from its request and checked. It lives in its op's arena.
 * Only the event loop calls these functions. */
#pragma once

#include "core/callable/bind.h"
#include "daemon/executor/scheduler/op.h"

/* Where an argument's elements come from, and go back to. */
struct run_tensor {
    struct buffer *buffer; /* NULL for the payload, and for an argument that is no tensor */
    struct view view;      /* in that buffer */
    bool is_plain;         /* its bytes there are those that the kernel sees */
    bool is_in_place;      /* kernels use the buffer itself, and no staging buffer */
    bool no_zero;          /* it is an output that need not start as zeros */
    bool refuses_writes;   /* it is an input, and the run fails if the kernel changes its copy */
};

struct run {
    struct op *op;
    struct device_context *context;
    size_t count;
    struct argument *arguments; /* in the order that the client gave */
    struct run_tensor *tensors; /* one for each argument */
    uint16_t *order;            /* the index of each parameter's argument */
    chipd_launch launch;
    uint64_t staged_bytes; /* the device memory that its staging buffers will take */
};

/* run_await_arguments() returns CHIPD_PENDING until the run's buffers, and the built-in kernels
 * that they need, are ready. It allocates nothing, since it is called again and again. */
chipd_status run_await_arguments(struct op *op);
/* run_read() then checks the arguments, decides which of them kernels use in place, and declares
 * the op's accesses. */
chipd_status run_read(struct op *op, struct run *run);
