/* Argument lists. */
#pragma once

#include "core/bind.h"
#include "core/error.h"

struct listed_argument {
    struct argument argument; /* its name and shape are below */
    void *data;
    bool no_zero;
    char name[CHIPD_MAX_NAME + 1];
    int64_t shape[CHIPD_MAX_RANK];
};

struct chipd_args {
    struct listed_argument *listed;
    size_t count, capacity;
    size_t tensor_count;
    struct saved_error error;
};

/* The list as bind.h takes it, borrowing names and shapes. Fails if the list has failed. */
chipd_status args_view(const chipd_args *args, struct arena *arena, struct argument **out);
