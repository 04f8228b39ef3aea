/* What is done to all parts of a store at once. */
#include "daemon/supervisor/tenant/store/store.h"

void store_init(struct store *store, struct worker *worker, struct user *user,
                struct control *control) {
    tensor_table_init(&store->tensors, user, control);
    backoff_init(&store->backoff, worker);
    registry_init(&store->callables, user, control, &store->backoff);
    compiles_init(&store->compiles, worker, control, &store->backoff);
}

void store_release(struct store *store) {
    assert(!compiles_are_pending(&store->compiles));
    registry_release(&store->callables);
    backoff_release(&store->backoff);
    tensor_table_clear(&store->tensors);
}

void store_send_all(struct store *store) {
    registry_send_all(&store->callables);
    tensor_table_send_all(&store->tensors);
}

void store_note_executor_gone(struct store *store) {
    tensor_table_mark_lost(&store->tensors);
    compiles_drop_unwanted(&store->compiles);
}
