/* The buffers that clients have numbered: shared ones in host memory, and ones on the device. Only
 * the event loop calls these functions, except where one says otherwise. */
#pragma once

#include "core/base/error.h"
#include "daemon/executor/base/thread_pool.h"
#include "daemon/executor/device/context.h"
#include "daemon/executor/memory/access.h"
#include "daemon/shared/buffer_metadata.h"

enum buffer_kind {
    BUFFER_SHARED,    /* host memory that the client has mapped too */
    BUFFER_WINDOW,    /* shared memory that a client's large tensors only pass through */
    BUFFER_TEMPORARY, /* device memory that stands in for the client's own during one job */
    BUFFER_RESIDENT,  /* a resident tensor, which is lost with the executor */
    BUFFER_DURABLE,   /* a resident tensor with a backing in host memory */
};

/* docs/internals/executor.md has the diagram. */
enum buffer_state {
    BUFFER_ABSENT,    /* the device does not have its content, as after an executor's death */
    BUFFER_PINNING,   /* a thread is pinning its host memory, or its backing */
    BUFFER_RESTORING, /* a thread is uploading its backing */
    BUFFER_READY,     /* commands can use it */
    BUFFER_RETIRED, /* nothing refers to it, but an earlier request may still follow its address */
    BUFFER_SPARE,   /* the struct waits to be used for another buffer */
};

enum buffer_address {
    ADDRESS_PRIVATE,   /* nobody has asked for the buffer's address */
    ADDRESS_REQUESTED, /* the first request for it waits for earlier uses of the buffer */
    ADDRESS_KNOWN,
};

/* What all of an executor's buffers share. */
struct buffer_table {
    struct device_context *context;
    struct thread_pool *loaders;
    size_t on_device;            /* how many buffers have memory on the device */
    size_t with_address;         /* how many have an address that is not private */
    struct access_set addressed; /* stands for all the memory of those, to order requests by */
    struct list retired;         /* the oldest first */
    struct list spares;          /* so that a warm run allocates nothing */
};

struct buffer {
    struct buffer_table *table;
    enum buffer_kind kind;
    enum buffer_state state;
    enum buffer_address address;
    size_t references;
    struct buffer_metadata metadata;
    struct access_set accesses;

    uint64_t size;
    struct device_memory *memory; /* where commands can name it; NULL for host memory on a GPU */
    /* The bytes from here on count as zeros, but the device has not cleared them yet. */
    uint64_t settled;
    struct block *block;          /* its memory on the device, or NULL */
    uint8_t *host;                /* the mapping of a shared buffer or a window */
    uint8_t *backing;             /* the mapping of a durable tensor's copy */
    struct device_memory *pinned; /* one of those mappings, once it is pinned */
    uint64_t channel, number;     /* by which the supervisor knows a shared buffer */

    struct work_item preparing; /* pins or restores it */
    struct saved_error error;   /* of that work */
    uint64_t command_id;        /* of the command that waits for a shared buffer to be pinned */
    uint64_t retired_at;        /* the number of the latest request that may follow its address */
    struct list link;           /* among the table's retired or spare buffers */
};

/* buffer_stands_in() says whether the buffer only stands in for a client's own memory. Such a
 * buffer is never marked or restored. Any thread may ask. */
static inline bool buffer_stands_in(const struct buffer *buffer) {
    return buffer->kind == BUFFER_WINDOW || buffer->kind == BUFFER_TEMPORARY;
}

/* buffer_table_init() makes an empty table, which lasts as long as the process. */
void buffer_table_init(struct buffer_table *table, struct device_context *context,
                       struct thread_pool *loaders);
/* buffer_table_free_retired() frees the retired buffers that no request can reach any more.
 * `latest` is the number of the latest request, and `oldest` that of the oldest unanswered one, or
 * UINT64_MAX if there is none. Call it after whatever may have dropped a buffer's last reference.
 */
void buffer_table_free_retired(struct buffer_table *table, uint64_t latest, uint64_t oldest);
/* buffer_table_trim() frees the spare structs. */
void buffer_table_trim(struct buffer_table *table);

/* buffer_create() makes an absent buffer with one reference. */
chipd_status buffer_create(struct buffer_table *table, enum buffer_kind kind, uint64_t size,
                           struct buffer **out);
/* buffer_ref() adds a reference, and returns the buffer. */
struct buffer *buffer_ref(struct buffer *buffer);
/* buffer_unref() drops a reference, and accepts NULL. With the last one, the buffer is freed, or
 * retired if its address is out. */
void buffer_unref(struct buffer *buffer);
/* buffer_set_state() is the only way to change a buffer's state. It asserts that the step exists.
 */
void buffer_set_state(struct buffer *buffer, enum buffer_state state);

/* buffer_allocate() gives a buffer its memory on the device, which reads as zeros. It leaves the
 * state as it is. */
chipd_status buffer_allocate(struct buffer *buffer);
/* buffer_request_address() notes that a client has asked for the buffer's address. */
void buffer_request_address(struct buffer *buffer);

/* buffer_will_read() has the queue clear what has never been written of the range. Call it before
 * the queue's commands read the range. The thread that has the queue may call it. */
chipd_status buffer_will_read(struct buffer *buffer, struct queue *queue, uint64_t offset,
                              uint64_t size);
/* buffer_will_overwrite() is the same for commands that write every byte of the range. */
chipd_status buffer_will_overwrite(struct buffer *buffer, struct queue *queue, uint64_t offset,
                                   uint64_t size);
