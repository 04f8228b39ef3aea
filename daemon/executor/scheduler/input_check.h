/* This module fails a run if a kernel has written an input that refuses writes. The kernel had a
 * copy of the input, so the write would otherwise be lost in silence. Only the event loop calls
 * these functions. */
#pragma once

#include "core/base/error.h"

struct op;

/* The input is unchanged if two stretches of host memory are equal once the run has ended. They are
 * the input's copy and its original, or else a flag that the device has set and a zero. */
struct input_check {
    const char *name; /* of the parameter or the argument; NULL if it has none */
    size_t index;     /* among the run's arguments */
    const uint8_t *found, *expected;
    size_t size;
    struct input_check *next;
};

/* op_add_input_check() keeps a copy of `check`, and borrows what that points to. */
chipd_status op_add_input_check(struct op *op, struct input_check check);
/* op_check_inputs() makes the op fail if an input has changed, and then marks what the op has
 * written in place. Call it once the device has run all of the op's commands. */
void op_check_inputs(struct op *op);
