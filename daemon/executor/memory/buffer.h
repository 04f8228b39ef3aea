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
    bool is_temporary;
    bool is_absent;                  /* it is an earlier executor's, and has not been needed yet */
    bool is_preparing;               /* a thread is pinning or restoring it */
    bool is_located, address_is_out; /* its address has been asked for; and that has had its turn */
    uint64_t retired_at;
    uint8_t *backing;         /* the copy of a durable one */
    uint64_t channel, number; /* of a shared one */

    struct executor *executor;
    size_t references;
    struct block *block;
    struct device_memory *pinned;
    struct saved_error error; /* of that thread */
    uint64_t ticket;
    struct errand errand;
    struct list spare;
    struct buffer_metadata metadata;
};

/* It is absent. */
chipd_status buffer_create(struct executor *executor, uint64_t size, struct buffer **out);
/* Gives an absent one memory on the device, which reads as zeros. */
chipd_status buffer_place(struct buffer *buffer);
/* Maps the memfd, and reports to `ticket` once it is pinned. */
chipd_status buffer_create_shared(struct executor *executor, int fd, uint64_t size, uint64_t ticket,
                                  struct buffer **out);
/* CHIPD_PENDING until commands can use it. After a failure, the next call tries again. */
chipd_status buffer_await(struct buffer *buffer);
/* Has a thread do `work` while requests for the buffer wait. */
void buffer_prepare(struct buffer *buffer, void (*work)(struct errand *),
                    void (*done)(struct errand *));
/* Accepts NULL. */
void buffer_release(struct buffer *buffer);
void buffer_destroy(struct buffer *buffer);
void buffers_free_spares(struct executor *executor);

/* durable.c. The first makes a backing and gives its memfd; the second takes an earlier one's. */
chipd_status durable_create(struct buffer *buffer, int *fd);
chipd_status durable_adopt(struct buffer *buffer, int fd);
void durable_pin(struct buffer *buffer);
void durable_restore(struct buffer *buffer);
void durable_release(struct buffer *buffer);

/* retired.c */
void buffer_retire(struct buffer *buffer);
void buffers_free_retired(struct executor *executor);

/* Call one of these before the queue's commands read the range, or overwrite it. */
chipd_status buffer_will_read(struct buffer *buffer, struct queue *queue, uint64_t offset,
                              uint64_t size);
chipd_status buffer_will_overwrite(struct buffer *buffer, struct queue *queue, uint64_t offset,
                                   uint64_t size);
