/* The rules by which tensors reach a kernel. They are the same for a single kernel's run and for a
 * composite's task, except for what struct launch_rules says. This module is pure.
 *
 * A kernel sees each tensor dense and in C order. It works on a tensor in place if it can, and
 * otherwise on a staging buffer, which is a private copy on the device. A caller describes its
 * operands, and then has them decided in two steps:
 *
 * 1. launch_rules_compare() refuses written operands that overlap, and finds those that share
 *    memory. It needs only the views.
 * 2. launch_rules_place() chooses the staging buffers. It needs to know where each view lies. */
#pragma once

#include "core/tensor/view.h"

#include <chipd/chipd.h>

struct launch_rules {
    /* If this is set, operands that are the very same view are one memory to the kernel, as a
     * task's are. Otherwise, as in a run, they overlap like any others: an input keeps the values
     * that it had before the launch, and two outputs are refused. */
    bool merges_same_views;
    /* If this is set, the launch may name its tensors by address, as a task's may. They then need
     * only the alignment of the kernel and of their elements. Otherwise they need the device's. */
    bool may_use_addresses;
    /* If this is set too, addresses are used even for whole tensors. That pays only where the
     * device uses host memory, since a GPU's addresses have to be found first. */
    bool prefers_addresses;
    uint64_t device_alignment, kernel_alignment; /* powers of two */
};

/* The elements that a reshaped view is gathered from, and that it is written back to as a whole. */
struct launch_origin {
    const void *memory;
    struct view view;
};

/* One tensor of a launch. It is not empty. */
struct launch_operand {
    /* The caller sets these for both steps. */
    const void *memory;                 /* operands that have equal pointers lie in one memory */
    const struct view *view;            /* in that memory, from VIEW_ORIGIN */
    const struct launch_origin *origin; /* NULL unless the memory stands for a reshaped view */
    uint64_t bytes;
    uint16_t index; /* the caller's own number for it */
    bool is_written;
    bool is_plain; /* its bytes lie as the kernel wants them: dense, and of the kernel's type */

    /* The caller sets these for the second step. */
    bool is_unreachable;              /* a kernel cannot be given its memory */
    bool is_unprotected;              /* it is an input that the kernel could write, and must not */
    uint64_t memory_offset;           /* at which the kernel finds VIEW_ORIGIN */
    const chipd_parameter *parameter; /* only if the launch may use addresses */

    /* The rules set these. */
    uint16_t first;      /* the first operand that is one memory with it, which is mostly itself */
    bool any_is_written; /* only for such a first operand: it or one of the others is written */
    bool is_staged;      /* it needs a staging buffer; it uses that of `first` */
};

/* What the second step has decided for the launch as a whole. */
struct launch_placement {
    bool by_address;       /* as in struct launch_command */
    uint64_t staged_bytes; /* of all staging buffers; 0 if there is none */
};

/* launch_rules_compare() takes the first step. It returns false if two written operands overlap.
 * `refused` then holds their own numbers, the earlier one first. */
bool launch_rules_compare(const struct launch_rules *rules, struct launch_operand *operands,
                          size_t count, uint16_t refused[2]);
/* launch_rules_place() takes the second step, for operands that the first has accepted. */
struct launch_placement launch_rules_place(const struct launch_rules *rules,
                                           struct launch_operand *operands, size_t count);
