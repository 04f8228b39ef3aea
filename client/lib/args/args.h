/* Argument lists. */
#pragma once

#include "client/lib/args/operand.h"
#include "core/base/error.h"
#include "core/callable/bind.h"

struct listed_argument {
    struct argument argument; /* its name and shape are below */
    struct operand operand;   /* of a tensor, as the caller has it; likewise */
    bool plain;               /* its bytes are already those that the kernel sees */
    char name[CHIPD_MAX_NAME + 1];
    int64_t shape[CHIPD_MAX_RANK], strides[CHIPD_MAX_RANK];
    const char *same_as; /* the other's name, in the arena */
    struct arena arena;  /* for its records and a struct's value; kept for the slot's next use */
};

/* Good until the list changes. */
static inline struct operand listed_operand(const struct listed_argument *listed) {
    struct operand operand = listed->operand;
    operand.view.shape = listed->shape;
    operand.view.strides = listed->plain ? NULL : listed->strides;
    return operand;
}

struct chipd_args {
    struct listed_argument *listed;
    size_t count, capacity;
    size_t tensor_count;
    struct saved_error error;
};

/* The list as bind.h takes it, borrowing names and shapes, with room for `room` if that is more.
 * Fails if the list has failed. */
chipd_status args_view(const chipd_args *args, size_t room, struct arena *arena,
                       struct argument **out);
