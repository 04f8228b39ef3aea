/* What both the executor and the supervisor know of a buffer. */
#pragma once

#include "control.pb-c.h"
#include "core/ranges.h"

/* Zeroed, it is of a sound shared buffer. */
struct buffer_metadata {
    uint64_t serial; /* of a resident tensor */
    bool is_durable;
    bool is_lost;        /* that is the reason for its marks */
    struct ranges marks; /* the bytes that must not be read */
};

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

static inline void metadata_read_marks(struct buffer_metadata *metadata,
                                       const Chipd__Change *change) {
    ranges_set(&metadata->marks, change->marks, change->n_marks);
    metadata->is_lost = change->is_lost;
}
