/* The pool of spares: executors that have opened the device and have no tenant yet. A spare has run
 * no client's code, so what it says of the device and of its confinement can be believed. The pool
 * writes that into the worker. */
#pragma once

#include "daemon/supervisor/base/worker.h"
#include "daemon/supervisor/process/process.h"

enum spares_state {
    SPARES_CLOSED,  /* The worker has no device, and starts no executors. */
    SPARES_OPENING, /* One executor is finding the device and opening it. */
    SPARES_OPEN,
};

/* These report how spares_open() fares. */
struct spares_events {
    /* found() is called when the device has been chosen, before it is open. It may refuse it. */
    chipd_status (*found)(void *context, const chipd_device_info *device);
    /* opened() is called last. After a failure the thread's error is set, and the pool is closed.
     * `is_another_device` says that the worker had a different device before. */
    void (*opened)(void *context, chipd_status status, bool is_another_device);
};

struct spares {
    struct worker *worker;
    enum spares_state state;
    const struct spares_events *events;
    void *context;

    char selector[128];         /* It names the device for each new executor. */
    struct arena devices_arena; /* It holds the worker's list of devices. */
    struct device_list found;   /* It replaces that list if the opening succeeds. */
    struct arena found_arena;

    struct list starting, ready; /* of struct process, the oldest first */
    size_t starting_count, ready_count;
    uint64_t taken_count;   /* How many spares have ever been taken. */
    uint64_t refill_at;     /* A spare that was taken is not replaced before this time. */
    unsigned failed_starts; /* How many starts have failed in a row. */
    uint64_t retry_at;      /* No executor is started before this time. */
};

/* spares_init() sets up a closed pool. */
void spares_init(struct spares *spares, struct worker *worker);

/* spares_open() starts the first executor of a closed pool, on the device that `selector` names. If
 * that is NULL, it takes the device that the worker had last. The events are called with `context`,
 * and opened() may be called before this returns. */
void spares_open(struct spares *spares, const char *selector, const struct spares_events *events,
                 void *context);

/* spares_close() kills all spares, and starts no more. No event follows. */
void spares_close(struct spares *spares);

/* spares_take() hands over the oldest spare that is ready, or returns NULL if there is none. The
 * caller sets the process's owner and callbacks. */
struct process *spares_take(struct spares *spares, uint64_t now);

/* spares_check_can_start() fails with the reason if executors keep failing to start. */
chipd_status spares_check_can_start(const struct spares *spares);

/* spares_expire() gives up on an executor that has been opening the device for too long. */
void spares_expire(struct spares *spares, uint64_t now);

/* spares_refill() starts or kills an executor to bring the pool nearer to its size. `demand` is the
 * number of tenants that wait for a spare. It returns whether it wants another tick. */
bool spares_refill(struct spares *spares, size_t demand, uint64_t now);
