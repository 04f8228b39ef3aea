/* The memory that an op will read and write, and the ops that wait for it because of that. Only the
 * event loop calls these functions. */
#pragma once

#include "daemon/executor/scheduler/op.h"

struct op_access {
    struct access_range range;
    struct buffer *buffer; /* the op holds a reference to it; NULL for the addressed memory */
    struct op_access *next;
};

/* op_declare_access() declares a range of the buffer, which may be empty. The op then holds the
 * buffer until it has completed. */
chipd_status op_declare_access(struct op *op, struct buffer *buffer, uint64_t offset, uint64_t size,
                               bool writes);
/* op_declare_following_addresses() declares that the op may write any buffer whose address is out.
 */
chipd_status op_declare_following_addresses(struct op *op);
/* op_writes_shared_buffer() says whether the op has declared that it writes a shared buffer. With
 * `only_in_place`, it counts only one that kernels can work on where it lies. */
bool op_writes_shared_buffer(const struct op *op, bool only_in_place);
/* op_wake_waiters() has the ops that are blocked by this one look for a queue again. */
void op_wake_waiters(struct op *op);
/* op_drop_accesses() withdraws all that the op has declared, and wakes its waiters. */
void op_drop_accesses(struct op *op);
