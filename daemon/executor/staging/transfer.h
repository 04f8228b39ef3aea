/* The one way that tensors move on the worker: uploads, downloads and copies on the device, of any
 * layout and type. Any thread, for sides without a buffer. */
#pragma once

#include "core/tensor/copy.h"
#include "daemon/executor/scheduler/writes.h"

/* One end of a transfer. Its view counts from VIEW_ORIGIN. */
struct side {
    struct device_memory *memory; /* where commands can name it, or NULL */
    uint8_t *host;                /* unless it is the device's own memory */
    struct buffer *buffer;        /* NULL for the payload and for scratch memory */
    struct view view;
    bool is_in_use;    /* though it has no buffer, so that what a transfer skips must stay */
    struct op *writer; /* of a destination in a buffer */
};

static inline struct side side_in_buffer(struct buffer *buffer, struct view view) {
    return (struct side){buffer->memory, buffer->host, buffer, view};
}

/* Dense at the start of a block, with the shape of `like`. */
static inline struct side side_in_block(const struct block *block, struct type type,
                                        const struct view *like) {
    return (struct side){
        block->memory, NULL, NULL, {VIEW_ORIGIN, type, false, like->rank, like->shape, NULL}};
}

static inline uint64_t side_offset(const struct side *side) {
    return (uint64_t)(side->view.data - VIEW_ORIGIN);
}

/* Claims all from its first byte to its last, if it is in a buffer. */
chipd_status side_declare_access(struct op *op, const struct side *side, bool writes);
/* These two are as those of writes.h, for a side that may have no buffer. */
chipd_status side_check_readable(const struct side *side);
chipd_status side_begin_writing(struct op *op, const struct side *side, bool is_whole);

/* Refuses what transfer() cannot do. Both views have been placed. */
chipd_status transfer_check(const struct side *to, const struct side *from);
/* One that is not flat needs the device's builtins. `done` is as for a command, except that it may
 * be left unset. */
chipd_status transfer(struct queue *queue, const struct side *to, const struct side *from,
                      struct fence **done);
