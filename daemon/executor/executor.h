/* The executor: the process that holds the device and serves channels.
 *
 * One thread, the dispatch loop, owns all of this and runs no client's code. Compilers and
 * orchestrations run on other threads, which share only the device, the pools of memory and of
 * queues, the kernels and the graphs. */
#pragma once

#include "core/map.h"
#include "daemon/executor/program/graph_cache.h"
#include "daemon/executor/program/builtins.h"
#include "daemon/executor/scheduler/ordering.h"
#include "daemon/executor/device/zero_copy.h"
#include "daemon/executor/scheduler/admission.h"
#include "daemon/executor/program/kernel_cache.h"
#include "daemon/executor/scheduler/printing.h"
#include "daemon/executor/device/pool.h"
#include "daemon/executor/base/thread_pool.h"
#include "daemon/shared/names.h"

struct executor {
    struct journal *journal;
    int epoll;
    bool is_serving; /* it has a tenant, and all that earlier executors have left */
    struct quota quota;
    uint64_t timeout_ms, idle_ms;
    struct saved_error refusal; /* of new runs and buffers */
    uint64_t now;               /* clock_now(), lately */
    uint64_t alarm;             /* nothing is due before this */
    struct threads orchestrators;
    struct threads loaders; /* apart, so that orchestrations cannot hold up compiling and pinning */
    struct kernel_cache kernels;
    struct builtins builtins;
    struct shelf shelf;
    struct direct_trials trials;
    struct names names;
    struct map inherited;   /* resident tensors by serial, until it serves */
    size_t present_buffers; /* that have memory on the device */
    struct gate gate;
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

static inline void executor_set_alarm(struct executor *executor, uint64_t when) {
    executor->alarm = min_u64(executor->alarm, when);
}

/* startup.c: the body of the process. */
_Noreturn void executor_main(const char *device_selector);
/* health.c: before a failure is told, which may spoil the thread's error. `own_runs` is 1 if it is
 * of a run that has reached the device. */
void exit_if_device_has_failed(struct executor *executor, chipd_status failure, size_t own_runs);
/* dispatch.c */
_Noreturn void dispatch_forever(struct executor *executor);

/* Exits, unless it has anything to do or to keep. */
void retire_if_idle(struct executor *executor);
/* orders.c. These exit if the supervisor has gone. The first waits for one; the second does not. */
void orders_obey_next(struct executor *executor);
void orders_obey(struct executor *executor);
