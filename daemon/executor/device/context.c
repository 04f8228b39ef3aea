#include "daemon/executor/device/context.h"

void device_context_init(struct device_context *context, struct device *device,
                         struct journal *journal) {
    context->device = device;
    context->journal = journal;
    queue_pool_init(&context->queues, context, device);
    pool_init(&context->device_pool, POOL_OF_DEVICE_MEMORY, device, journal, &context->quota);
    pool_init(&context->pinned_pool, POOL_OF_PINNED_MEMORY, device, journal, &context->quota);
}

void device_context_trim(struct device_context *context) {
    pool_trim(&context->device_pool);
    pool_trim(&context->pinned_pool);
}
