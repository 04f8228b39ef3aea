/* Argument lists. */
#pragma once

#include "core/bind.h"
#include "core/error.h"
#include "core/view.h"

struct listed_argument {
    struct argument argument; /* its name and shape are below */
    struct view view;         /* of a tensor, as the caller has it; likewise */
    struct extent extent;
    bool plain; /* its bytes are already those that the kernel sees */
    bool no_zero;
    char name[CHIPD_MAX_NAME + 1];
    int64_t shape[CHIPD_MAX_RANK], strides[CHIPD_MAX_RANK];
};

/* Good until the list changes. */
static inline struct view listed_view(const struct listed_argument *listed) {
    struct view view = listed->view;
    view.shape = listed->shape;
    view.strides = listed->plain ? NULL : listed->strides;
    return view;
}

struct chipd_args {
    struct listed_argument *listed;
    size_t count, capacity;
    size_t tensor_count;
    struct saved_error error;
};

/* The list as bind.h takes it, borrowing names and shapes. Fails if the list has failed. */
chipd_status args_view(const chipd_args *args, struct arena *arena, struct argument **out);
