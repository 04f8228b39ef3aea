/* An operand is a caller's chipd_tensor that has been checked. Any thread may call these functions.
 */
#pragma once

#include "core/base/arena.h"
#include "core/base/list.h"
#include "core/tensor/copy.h"

/* A handle to a tensor on the device. api/resident.c makes and frees handles. */
struct chipd_resident {
    chipd_resident_info info;
    chipd_tensor tensor; /* all of it; `info` points here */
    chipd_worker *worker;
    uint64_t buffer;  /* the connection's id for it */
    uint64_t serial;  /* the same in every connection that has it open; 0 until it has a name */
    struct list link; /* in the worker's `residents` */
    struct arena arena;
};

struct operand {
    /* The addresses of a resident tensor count from VIEW_ORIGIN. */
    struct view view;
    struct extent extent;
    struct type cast_to; /* the view's own type if no cast was asked for */
    uint32_t flags;
    /* These come from a resident tensor's handle. They are 0 for the caller's memory. */
    chipd_worker *worker;
    uint64_t buffer, serial;
};

/* operand_read() checks a tensor. If `will_write` is set, it also checks that the tensor may be
 * written. The operand borrows the tensor's shape, strides and records. */
chipd_status operand_read(const chipd_tensor *given, bool will_write, struct operand *out);

/* operand_read_description() reads only a tensor's types, shape and flags. It ignores the data. */
chipd_status operand_read_description(const chipd_tensor *given, struct operand *out);

/* resident_offset() returns where a view of a resident tensor starts in its buffer, in bytes. */
static inline uint64_t resident_offset(const struct view *view) {
    return (uint64_t)(view->data - VIEW_ORIGIN);
}

/* view_keep() copies the view's shape, strides and record into the arena, and points it to them. */
chipd_status view_keep(struct arena *arena, struct view *view);

/* host_pack() writes a view's elements to `dense`, in C order and in `type`. The caller has checked
 * that the cast is allowed. */
void host_pack(void *dense, struct type type, const struct view *from, enum copy_outlook outlook);

/* host_unpack() is the reverse of host_pack(). */
void host_unpack(const struct view *to, const void *dense, struct type type,
                 enum copy_outlook outlook);
