/* A tenant: its executor, and what must survive it. When the executor dies, the requests that it
 * had admitted fail, and a new one takes up those that it had not. */
#pragma once

#include "core/error.h"
#include "daemon/supervisor/cancel.h"
#include "daemon/supervisor/lane.h"
#include "daemon/supervisor/process.h"
#include "daemon/supervisor/registry.h"
#include "proto/convert.h"

struct tenant {
    uv_loop_t *loop;
    const char *selector;
    struct device_list devices; /* as the first executor found them */
    struct arena arena;

    struct registry registry;
    struct map lanes;
    uint64_t last_lane_id;
    uint64_t shared_bytes;
    struct tickets tickets;
    struct cancellations cancellations;

    struct process *executor; /* NULL between two */
    bool ready;               /* it has opened the device */
    struct saved_error start_error;
    unsigned failed_starts; /* in a row */
    uv_timer_t restart;
    Chipd__Stats past; /* the totals of dead executors */
    void (*on_started)(struct tenant *, chipd_status);
    void (*on_stopped)(struct tenant *);
};

/* `on_started` is called once, when the first executor has the device or has failed. */
void tenant_start(struct tenant *tenant, uv_loop_t *loop, const char *selector,
                  void (*on_started)(struct tenant *, chipd_status));
/* Kills the executor, and calls back when it has gone. */
void tenant_stop(struct tenant *tenant, void (*on_stopped)(struct tenant *));
/* Dropped if there is no executor, since the next is told everything. */
void tenant_order(struct tenant *tenant, const Chipd__Order *order, const struct packet_fds *fds);
void tenant_read_stats(const struct tenant *tenant, Chipd__Stats *stats);
