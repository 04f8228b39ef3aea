/* An argument list holds checked copies of the arguments for a run. It points to the data of its
 * tensors, and owns everything else. One thread at a time may change a list. */
#pragma once

#include "client/lib/args/operand.h"
#include "core/base/error.h"
#include "core/callable/bind.h"

/* The array of these may move, so the pointers to names, shapes and strides in `argument` and
 * `operand` are not valid. args_view() and listed_operand() return copies in which they are. */
struct listed_argument {
    struct argument argument; /* as the kernel will see it */
    struct operand operand;   /* a tensor, as the caller has it */
    bool is_plain;            /* the tensor's bytes are already those that the kernel sees */
    char name[CHIPD_MAX_NAME + 1];
    int64_t shape[CHIPD_MAX_RANK], strides[CHIPD_MAX_RANK];
    const char *same_as; /* the name of the argument whose memory it shares, or NULL */
    /* The arena holds its records, `same_as` and a struct's value. It is kept when the list is
     * cleared, so that filling the list again allocates nothing. */
    struct arena arena;
};

struct chipd_args {
    struct listed_argument *listed;
    size_t count, capacity;
    size_t tensor_count;
    struct saved_error error; /* the first since the list was cleared; a run fails with it */
};

/* listed_operand() returns a tensor argument's operand, which is valid until the list changes. */
static inline struct operand listed_operand(const struct listed_argument *listed) {
    struct operand operand = listed->operand;
    operand.view.shape = listed->shape;
    operand.view.strides = listed->is_plain ? NULL : listed->strides;
    return operand;
}

/* args_view() returns the list as bind.h takes it, in an array in the arena that has room for at
 * least `room` arguments. That borrows the list's names and shapes. It fails if the list has an
 * error. */
chipd_status args_view(const chipd_args *args, size_t room, struct arena *arena,
                       struct argument **out);
