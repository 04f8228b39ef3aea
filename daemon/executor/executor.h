/* The executor: the process that holds the device and serves channels.
 *
 * One thread, the dispatch loop, owns all of this and runs no client's code. Compilers and
 * orchestrations run on other threads, which share only the device, the pools of memory and of
 * queues, and the kernels. */
#pragma once

#include "core/map.h"
#include "daemon/executor/builtins.h"
#include "daemon/executor/claims.h"
#include "daemon/executor/kernel_cache.h"
#include "daemon/executor/names.h"
#include "daemon/executor/observe.h"
#include "daemon/executor/pool.h"
#include "daemon/executor/threads.h"

struct executor {
    struct journal *journal;
    int epoll;
    struct threads orchestrators;
    struct threads loaders; /* apart, so that orchestrations cannot hold up compiling and pinning */
    struct kernel_cache kernels;
    struct builtins builtins;
    struct names names;
    struct printing printing;
    struct map programs; /* by hash_key() */
    struct map sessions; /* by the id of their channel */
    struct list hot;     /* the sessions whose rings are polled */

    struct op *ops; /* one for each entry of the journal */
    struct list free_ops;
    struct list admitted_ops; /* all that are in use, the oldest first */
    struct list woken_ops;    /* whose turn may have come */
    struct list busy_queues;  /* that have ops waiting for the device */
    uint64_t admissions, turns;
    struct claims addressed; /* a token for all memory whose address is known */
    size_t located_buffers;
    struct list retired_buffers;
    size_t ops_in_use;
    bool must_flush;
    struct list spare_decoded, spare_buffers; /* so that a warm run allocates nothing */

    struct device *device;
    struct queue_pool queues;
    struct pool device_pool, pinned_pool;
};

/* What wakes the loop, besides the doorbell of a channel, whose ids start above these. */
enum {
    WAKE_ORDERS = 1,
    WAKE_THREADS = 2
};

/* startup.c: the body of the process. Returns only if it cannot start. */
int executor_main(const char *device_selector);

/* dispatch.c */
_Noreturn void dispatch_forever(struct executor *executor);

/* orders.c: obeys all that the supervisor has sent, and exits if it has gone. */
void orders_obey(struct executor *executor);
