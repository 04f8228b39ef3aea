/* Requests for the executor that have no tensors in the caller's memory. Each is a job, so it keeps
 * its place among runs and copies. `body` is of the type that `kind` calls for.
 *
 * These functions check the worker, and take the job queue's lock. Any thread may call them. */
#pragma once

#include "client/lib/job/plan.h"

/* executor_ask() sends a request, and blocks until its reply. It fails if that is an error. It
 * copies the reply into `reply`, unless that is NULL. */
chipd_status executor_ask(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                          struct reply_copy *reply);

/* executor_ask_in_parts() fetches a payload that may need several replies. `offset` points to the
 * field of `body` that says where to go on. `*bytes` and `*size` must start as NULL and 0. The
 * caller frees `*bytes`, after a failure too. */
chipd_status executor_ask_in_parts(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                                   uint64_t *offset, uint8_t **bytes, size_t *size);

/* executor_tell() sends a request whose outcome does not matter, and does not wait. */
void executor_tell(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body);
