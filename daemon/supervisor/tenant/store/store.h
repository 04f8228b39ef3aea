/* A tenant's store: its tensors, with their names and marks, and its callables. The store outlives
 * executors and connections. It reaches the executor only through a control link. */
#pragma once

#include "daemon/supervisor/tenant/store/backoff.h"
#include "daemon/supervisor/tenant/store/compiles.h"
#include "daemon/supervisor/tenant/store/registry.h"
#include "daemon/supervisor/tenant/store/tensors.h"

struct store {
    struct tensor_table tensors;
    struct registry callables;
    struct compiles compiles;
    struct backoff backoff;
};

/* store_init() sets up an empty store, which charges `user` and borrows all three arguments. */
void store_init(struct store *store, struct worker *worker, struct user *user,
                struct control *control);

/* store_release() frees a store that no connection and no compile uses any more. */
void store_release(struct store *store);

/* store_send_all() tells a new executor about the loaded callables, the tensors and the names. */
void store_send_all(struct store *store);

/* store_note_executor_gone() marks the tensors that an executor has taken with it. It also gives up
 * the compiles that nobody waits for, so that the next executor does not try them again. */
void store_note_executor_gone(struct store *store);

/* store_has_tensors() returns whether there is any resident tensor, with or without a name. */
static inline bool store_has_tensors(const struct store *store) {
    return store->tensors.by_serial.count > 0;
}
