/* An executor slot: the place of one executor process, with the channels that it serves, the watch
 * over its journal, and the retries that its predecessor has left. Executors come and go, and the
 * slot stays.
 *
 *     EMPTY --> WAITING --> SERVING --> DYING
 *       ^          |                      |
 *       +----------+----------------------+
 */
#pragma once

#include "daemon/supervisor/tenant/recovery/recovery.h"
#include "daemon/supervisor/tenant/recovery/watch.h"

enum slot_state {
    SLOT_EMPTY,   /* It has no executor and needs none. Its channels are on standby. */
    SLOT_WAITING, /* It has work, and is in the queue for an executor. */
    SLOT_SERVING,
    SLOT_DYING, /* Its executor has been killed or has exited, and has yet to be settled. */
};

/* What all slots of a worker share. */
struct slot_pool {
    struct worker *worker;
    struct standby_poller poller;
    struct list waiting; /* of the slots in SLOT_WAITING, the next to be served first */
    size_t executors;    /* How many slots have an executor. */
};

/* Why a slot's executor is dying. */
struct slot_ending {
    enum death_kind kind;
    bool is_retirement; /* The executor is not replaced, so this is no restart and is not logged. */
    char cause[1024];   /* such as "the executor exited with status 1" */
};

struct slot {
    enum slot_state state;
    struct slot_pool *pool;
    struct account *account;
    struct store *store;

    struct control control; /* It holds the executor, in SLOT_SERVING and SLOT_DYING. */
    struct channel_set channels;
    struct watch watch;
    struct recovery recovery;

    struct list waiting_link; /* It is in the pool's queue in SLOT_WAITING. */
    uint64_t waiting_since;
    uint32_t usage_slot;       /* It is the executor's place in the user's usage counters. */
    struct slot_ending ending; /* It is set in SLOT_DYING. */
    struct list resets;        /* These requests wait for a dying executor's end. */
};

/* slot_pool_init() sets up a pool without slots. It lasts until the process exits. */
chipd_status slot_pool_init(struct slot_pool *pool, struct worker *worker);

/* slot_init() sets up an empty slot, which borrows the other arguments. */
void slot_init(struct slot *slot, struct slot_pool *pool, struct account *account,
               struct store *store);

/* slot_release() frees a slot that is empty and has no channels. */
void slot_release(struct slot *slot);

/* slot_assign() gives a waiting slot a spare executor, and tells that all it must know. */
void slot_assign(struct slot *slot, struct process *executor);

/* slot_refuse() tells a waiting slot that it gets no executor. All that it has been asked fails
 * with the thread's error. If a client asks again meanwhile, the slot is waiting again
 * afterwards. */
void slot_refuse(struct slot *slot, chipd_status status);

/* slot_tick() watches the executor and the compiles. It returns whether it wants another tick. */
bool slot_tick(struct slot *slot, uint64_t now);

/* slot_cancel_all() cancels all runs, copies and compiles that have been asked for so far. */
void slot_cancel_all(struct slot *slot);

/* slot_reset() cancels everything, replaces the executor and drops the resident tensors. It takes
 * the request, and answers it when that is done. */
void slot_reset(struct slot *slot, struct request *request);

/* slot_evict() kills the executor, if there is one, and cancels everything. The errors of its
 * requests end with ", and " and the cause. */
void slot_evict(struct slot *slot, const char *cause);

/* slot_ask_to_retire() asks the executor to exit if it holds nothing, to make room for another. */
void slot_ask_to_retire(struct slot *slot);

/* slot_send_limits() tells the executor, if there is one, of new limits or that the worker
 * drains. */
void slot_send_limits(struct slot *slot);

/* slot_requests_in_flight() returns how many requests are in the journal or wait to be retried. */
uint64_t slot_requests_in_flight(const struct slot *slot);

/* slot_journal() returns the executor's journal, or NULL if there is no executor. */
static inline const struct journal *slot_journal(const struct slot *slot) {
    return slot->control.executor ? slot->control.executor->journal : NULL;
}
