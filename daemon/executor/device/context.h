/* The open device, and all that hands out its resources. Any thread may use it. */
#pragma once

#include "daemon/executor/device/pool.h"
#include "daemon/executor/device/queue.h"

struct device_context {
    struct device *device;
    struct journal *journal;
    struct quota quota; /* the supervisor sets it when it assigns a tenant */
    struct queue_pool queues;
    struct pool device_pool, pinned_pool;
};

/* device_context_init() sets the context up for an open device. It lasts as long as the process. */
void device_context_init(struct device_context *context, struct device *device,
                         struct journal *journal);
/* device_context_trim() gives the idle memory of both pools back to the driver. */
void device_context_trim(struct device_context *context);
