/* The handler of each request that a channel carries. requests.c has their table.
 *
 * The event loop calls a handler with an op in OP_STARTING. The handler does one of three things:
 *
 * - It returns CHIPD_PENDING, having done nothing that it cannot do again. That is for an op that
 *   must wait for code to load, for a buffer, or for its turn to print. It is called again later.
 * - It returns the request's outcome, and the caller completes the op.
 * - It passes the op on, as op_schedule() does, and returns CHIPD_OK. It must not touch the op
 * then.
 */
#pragma once

#include "daemon/executor/scheduler/op.h"
#include "daemon/shared/names.h"

/* The parts of the executor that handlers use. */
struct services {
    struct scheduler *scheduler;
    struct program_cache *programs;
    struct thread_pool *loaders;
    struct thread_pool *orchestrators;
    struct names *names;        /* of the tenant's resident tensors */
    struct saved_error refusal; /* the answer to new runs and buffers, while the worker drains */
};

typedef chipd_status request_handler(struct services *services, struct op *op);

/* handle_run() checks a run's arguments, and schedules its kernel or its composite. */
request_handler handle_run;
/* handle_copy() copies between a device buffer and the payload, a shared buffer or another. */
request_handler handle_copy;
/* handle_create_buffer() makes a temporary buffer or a resident tensor. */
request_handler handle_create_buffer;
/* handle_free_buffer() drops the connection's reference to a device buffer. */
request_handler handle_free_buffer;
/* handle_locate_buffer() replies with the address at which kernels find a resident tensor. */
request_handler handle_locate_buffer;
/* handle_clear_mark() lets marked bytes be read as they are. */
request_handler handle_clear_mark;
/* handle_name_buffer() gives a resident tensor a name. */
request_handler handle_name_buffer;
/* handle_open_buffer() gives the connection a reference to the tensor of a name. */
request_handler handle_open_buffer;
/* handle_remove_name() takes a name from its tensor. */
request_handler handle_remove_name;
/* handle_list_names() replies with the named tensors, as many as fit. */
request_handler handle_list_names;
/* handle_export_kernel() replies with a part of a kernel's device binary. */
request_handler handle_export_kernel;
/* handle_fetch_profile() replies with a part of a run's profile. */
request_handler handle_fetch_profile;

/* complete_deferred_frees() completes the session's deferred ops that have become its oldest. */
void complete_deferred_frees(struct session *session);
