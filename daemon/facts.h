/* What both the executor and the supervisor know of a buffer. */
#pragma once

#include "control.pb-c.h"
#include "core/ranges.h"

/* Zeroed, it is of a sound shared buffer. */
struct facts {
    uint64_t serial; /* of a resident tensor */
    bool is_durable;
    bool is_lost;        /* that is the reason for its marks */
    struct ranges marks; /* the bytes that must not be read */
};

static inline Chipd__Change change_of(Chipd__Change__Kind kind, const struct facts *facts,
                                      uint64_t channel, uint64_t buffer) {
    Chipd__Change change = CHIPD__CHANGE__INIT;
    change.kind = kind;
    change.channel = channel;
    change.buffer = buffer;
    if (facts) {
        change.serial = facts->serial;
        change.is_durable = facts->is_durable;
        change.is_lost = facts->is_lost;
        change.n_marks = 2 * facts->marks.count;
        change.marks = (uint64_t *)facts->marks.bounds;
    }
    return change;
}

static inline void facts_read_marks(struct facts *facts, const Chipd__Change *change) {
    ranges_set(&facts->marks, change->marks, change->n_marks);
    facts->is_lost = change->is_lost;
}
