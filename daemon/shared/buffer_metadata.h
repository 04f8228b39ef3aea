/* What both the executor and the supervisor know of a buffer, and its form in their messages. */
#pragma once

#include "control.pb-c.h"
#include "core/base/base.h"
#include "core/base/ranges.h"

/* A zeroed one describes a shared buffer with no marks. */
struct buffer_metadata {
    uint64_t serial;     /* names a resident tensor across connections and executors; else 0 */
    bool is_durable;     /* it has a copy on the host, its backing, which outlives an executor */
    bool is_lost;        /* its marks are there because it went with an executor */
    struct ranges marks; /* the bytes that must not be read */
};

/* backing_bytes() returns the size of a durable tensor's backing, since no mapping can be empty. */
static inline uint64_t backing_bytes(uint64_t tensor_bytes) {
    return max_u64(tensor_bytes, 1);
}

/* change_of() returns a message about a buffer, which borrows the marks. `metadata` may be NULL. */
static inline Chipd__Change change_of(Chipd__Change__Kind kind,
                                      const struct buffer_metadata *metadata, uint64_t channel,
                                      uint64_t buffer) {
    Chipd__Change change = CHIPD__CHANGE__INIT;
    change.kind = kind;
    change.channel = channel;
    change.buffer = buffer;
    if (metadata) {
        change.serial = metadata->serial;
        change.is_durable = metadata->is_durable;
        change.is_lost = metadata->is_lost;
        change.n_marks = 2 * metadata->marks.count;
        change.marks = (uint64_t *)metadata->marks.bounds;
    }
    return change;
}

/* metadata_read_marks() replaces the marks with those of the message. */
static inline void metadata_read_marks(struct buffer_metadata *metadata,
                                       const Chipd__Change *change) {
    ranges_set(&metadata->marks, change->marks, change->n_marks);
    metadata->is_lost = change->is_lost;
}
