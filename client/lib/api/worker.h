/* A chipd_worker is one connection to a worker, with all that belongs to it. The public calls pick
 * out the part that they need. The folders below this one never see the whole. */
#pragma once

#include "client/lib/base/process.h"
#include "client/lib/job/queue.h"

struct chipd_worker {
    chipd_worker_info info;
    struct arena arena; /* for what `info` points to */
    struct connection connection;

    /* The lock in `jobs` guards all four. */
    struct job_queue jobs;
    struct shared_memory shared;
    struct registrations registrations;
    struct list residents; /* the handles that are open */
};

/* worker_check() refuses NULL, and any worker in the child of a fork. A public call makes this
 * check before it touches the worker. */
static inline chipd_status worker_check(const chipd_worker *worker) {
    return worker ? fork_check() : FAIL(CHIPD_ERR_ARGUMENT, "there is no worker");
}
