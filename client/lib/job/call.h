/* A call is one request in flight on the transport. A small run has one. A job with large tensors
 * has more, for its temporary buffers and for each chunk. */
#pragma once

#include "client/lib/job/plan.h"

#define NO_CHUNK (-1)

enum call_kind {
    CALL_CREATE,   /* it makes a temporary device buffer */
    CALL_UPLOAD,   /* it copies a chunk to the device */
    CALL_MAIN,     /* it is the request in the job's plan */
    CALL_DOWNLOAD, /* it copies a chunk from the device */
    CALL_FREE,     /* it frees a temporary device buffer */
};

struct call {
    struct list link; /* in the queue's `free_calls`, while it is not in flight */
    enum call_kind kind;
    chipd_job *job; /* NULL for CALL_FREE, whose outcome does not matter */
    /* An upload or a download moves `count` elements of the tensor, from `first` on in C order. */
    const struct job_tensor *tensor;
    uint64_t first, count;
    int window_chunk; /* the chunk of the window that holds them, or NO_CHUNK */
};

/* call_outlook() tells the threads that pack or unpack a chunk whether to stay awake for the next.
 */
static inline enum copy_outlook call_outlook(const struct call *call) {
    /* A short last chunk may be too small to use the threads, and then could not send them to
     * sleep. So the chunk before it does that. */
    uint64_t left = view_count(&call->tensor->view) - call->first - call->count;
    return left >= call->count ? COPY_HAS_SEQUEL : COPY_IS_LAST;
}
