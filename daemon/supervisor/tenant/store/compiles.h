/* The callables that an executor is compiling or loading for the first time, and the Register
 * requests that wait for them. */
#pragma once

#include "daemon/supervisor/net/listener.h"
#include "daemon/supervisor/tenant/store/registry.h"

struct compiles {
    struct worker *worker;
    struct control *control;
    struct backoff *backoff;
    struct list all; /* of struct compile, the oldest first */
};

/* A function of this type ends one waiting request. Unless `status` is CHIPD_OK, the thread's error
 * is set. */
typedef void compile_done_fn(struct request *request, struct registered *callable,
                             chipd_status status);

/* compiles_init() sets up an empty list, which borrows the other arguments. */
void compiles_init(struct compiles *compiles, struct worker *worker, struct control *control,
                   struct backoff *backoff);

/* compiles_begin() has the executor load a callable that registry_add() has just returned. `done`
 * is called later, once for each waiting request. If this or the loading fails, the callable is
 * removed from the registry. */
chipd_status compiles_begin(struct compiles *compiles, struct registered *callable,
                            compile_done_fn *done);

/* compiles_add_waiter() takes a request that waits for a callable which is being loaded. A
 * `timeout_ms` of 0 stands for the worker's deadline. */
void compiles_add_waiter(struct compiles *compiles, struct registered *callable,
                         struct request *request, uint64_t timeout_ms);

/* compiles_cancel() fails the waiting requests of one connection, or of all if `pipe` is 0. */
void compiles_cancel(struct compiles *compiles, uint32_t pipe);

/* compiles_expire() fails the waiting requests whose deadlines have passed. */
void compiles_expire(struct compiles *compiles, uint64_t now);

/* compiles_drop_unwanted() gives up the callables that no request waits for and no executor has. */
void compiles_drop_unwanted(struct compiles *compiles);

/* compiles_send_due() sends the executor the callables that it lacks, unless they are held back. */
void compiles_send_due(struct compiles *compiles);

/* compiles_need_kill() returns whether the executor with this journal should be killed to stop a
 * compiler that hangs. `has_tensors` says whether resident tensors would be lost by that. */
bool compiles_need_kill(const struct compiles *compiles, const struct journal *journal,
                        bool has_tensors, uint64_t now);

/* compiles_are_pending() returns whether any callable is being loaded. */
static inline bool compiles_are_pending(const struct compiles *compiles) {
    return !list_empty(&compiles->all);
}
