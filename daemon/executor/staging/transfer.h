/* The one way that tensors move on the worker: uploads, downloads and copies on the device, of any
 * layout and type. Any thread may call these functions for sides that have no buffer. For the
 * others, only the event loop may. */
#pragma once

#include "core/tensor/copy.h"
#include "daemon/executor/device/encoder.h"
#include "daemon/executor/scheduler/writes.h"

/* One end of a transfer. Its view counts from VIEW_ORIGIN. */
struct side {
    struct device_memory *memory; /* where commands can name it, or NULL */
    uint8_t *host;                /* NULL if it is the device's own memory */
    struct buffer *buffer;        /* NULL for the payload and for scratch memory */
    struct view view;
    /* It has no buffer but is not scratch memory, so the bytes that a transfer skips must stay. */
    bool is_in_use;
    struct op *writer; /* the op that writes a destination in a buffer */
};

/* side_in_buffer() returns the side for a view of the buffer. */
static inline struct side side_in_buffer(struct buffer *buffer, struct view view) {
    return (struct side){
        .memory = buffer->memory, .host = buffer->host, .buffer = buffer, .view = view};
}

/* side_in_block() returns a dense side at the block's start. It borrows the shape of `like`. */
static inline struct side side_in_block(const struct block *block, struct type type,
                                        const struct view *like) {
    return (struct side){
        .memory = block->memory,
        .view = {.data = VIEW_ORIGIN, .type = type, .rank = like->rank, .shape = like->shape}};
}

/* side_offset() returns the offset of the element whose indices are all 0. */
static inline uint64_t side_offset(const struct side *side) {
    return (uint64_t)(side->view.data - VIEW_ORIGIN);
}

/* side_declare_access() declares that the op uses all from the side's first byte to its last. It
 * does nothing for a side that has no buffer. */
chipd_status side_declare_access(struct op *op, const struct side *side, bool writes);
/* side_check_readable() fails if a failed write has marked that range of the side's buffer. */
chipd_status side_check_readable(const struct side *side);
/* side_begin_writing() is op_begin_writing() for that range, if the side has a buffer. */
chipd_status side_begin_writing(struct op *op, const struct side *side, bool is_whole);

/* transfer_check() refuses what transfer() cannot do. Both views must have been placed. */
chipd_status transfer_check(const struct side *to, const struct side *from);
/* transfer() adds the commands that copy one side to the other. A copy that is not flat needs the
 * device's built-in kernels. `done` is as for encoder_add(), but it may be left unset. A transfer
 * can be recorded only if neither side has a buffer or a host address. */
chipd_status transfer(const struct encoder *encoder, const struct side *to, const struct side *from,
                      struct fence **done);
