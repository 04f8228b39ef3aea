/* The buffers that a client has numbered: shared ones in host memory, and ones on the device.
 * Dispatch loop only. */
#pragma once

#include "core/error.h"
#include "daemon/executor/executor.h"

struct buffer {
    uint64_t size;
    uint8_t *host;                /* of a shared buffer */
    struct device_memory *memory; /* where commands can name it, or NULL */
    /* Of a device buffer: bytes from here on read as zeros, but have not been cleared yet. */
    uint64_t settled;
    struct claims claims;
    bool is_being_pinned;
    bool is_located, address_is_out; /* its address has been asked for; and that has had its turn */
    uint64_t retired_at;
    uint64_t serial; /* 0 until it gets a name */

    struct executor *executor;
    size_t references;
    struct block *block;
    struct device_memory *pinned;
    struct saved_error pin_error;
    uint64_t ticket;
    struct errand errand;
    struct list spare;
};

chipd_status buffer_create_on_device(struct executor *executor, uint64_t size, struct buffer **out);
/* Maps the memfd, and reports to `ticket` once it is pinned. */
chipd_status buffer_create_shared(struct executor *executor, int fd, uint64_t size, uint64_t ticket,
                                  struct buffer **out);
/* Accepts NULL. */
void buffer_release(struct buffer *buffer);
void buffer_destroy(struct buffer *buffer);
void buffers_free_spares(struct executor *executor);

/* retired.c */
void buffer_retire(struct buffer *buffer);
void buffers_free_retired(struct executor *executor);

/* Call one of these before the queue's commands read the range, or overwrite it. */
chipd_status buffer_will_read(struct buffer *buffer, struct queue *queue, uint64_t offset,
                              uint64_t size);
chipd_status buffer_will_overwrite(struct buffer *buffer, struct queue *queue, uint64_t offset,
                                   uint64_t size);
