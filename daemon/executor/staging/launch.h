/* Queueing the launch of a client's kernel, for a run or for a task. launch_rules.h decides where
 * its tensors lie. */
#pragma once

#include "daemon/executor/device/encoder.h"
#include "daemon/executor/device/profile.h"

/* What a profile says of a launch. */
struct launch_label {
    struct profile *profile; /* NULL if the run has none */
    unsigned stream;
    size_t kernel; /* its index among the program's kernels */
    uint64_t task; /* its index among the run's tasks */
};

/* launch_enqueue() issues or records the launch, counts it as a task, and notes it in the profile.
 * `done` is as for encoder_add(). The thread that has the encoder's queue calls it. */
chipd_status launch_enqueue(const struct encoder *encoder, const struct launch_command *launch,
                            const struct launch_label *label, struct fence **done);
