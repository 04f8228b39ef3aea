/* A caller's tensor that has been checked. Any thread. */
#pragma once

#include "core/base/arena.h"
#include "core/base/list.h"
#include "core/tensor/copy.h"

struct chipd_resident {
    chipd_resident_info info;
    chipd_tensor tensor;
    chipd_worker *worker;
    uint64_t buffer;
    uint64_t serial; /* the same in every connection that has it open; 0 until it has a name */
    struct list link;
    struct arena arena;
};

struct operand {
    struct view view;     /* from VIEW_ORIGIN if it is resident */
    struct extent extent; /* likewise */
    struct type cast_to;  /* the view's type if none was asked for */
    uint32_t flags;
    chipd_worker *worker; /* these three are 0 for the caller's memory */
    uint64_t buffer, serial;
};

/* Checks it for writing too if `written`. The operand borrows from the tensor. */
chipd_status operand_read(const chipd_tensor *given, bool written, struct operand *out);
/* Its types and shape only. */
chipd_status operand_read_description(const chipd_tensor *given, struct operand *out);

static inline uint64_t resident_offset(const struct view *view) {
    return (uint64_t)(view->data - VIEW_ORIGIN);
}

/* Makes the view borrow from the arena only. */
chipd_status view_keep(struct arena *arena, struct view *view);

/* Between a view and its dense, C-ordered form in `type`. The cast is known to be allowed. */
void host_pack(void *dense, struct type type, const struct view *from, enum copy_outlook outlook);
void host_unpack(const struct view *to, const void *dense, struct type type,
                 enum copy_outlook outlook);
