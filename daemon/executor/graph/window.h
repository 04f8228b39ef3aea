/* How many of a composite's tasks one stream may hold. A task that the device has cannot be taken
 * back, so a run gives it no more than can end by the run's deadline. This is pure. */
#pragma once

#include "daemon/executor/base/tuning.h"
#include "daemon/shared/journal.h"

/* window_for_deadline() returns the window of a stream that has finished `finished` tasks in
 * `elapsed_ns`, when `left_ns` remain. Before any has finished, it expects each task to take all
 * the time that a stopped run is given. It believes a faster pace only for as many tasks again, as
 * the first tasks are often small fills. */
static inline uint64_t window_for_deadline(uint64_t left_ns, uint64_t finished, uint64_t elapsed_ns,
                                           uint64_t most) {
    uint64_t at_worst = left_ns / DEADLINE_GRACE_NS;
    uint64_t task_ns = finished ? elapsed_ns / finished + 1 : UINT64_MAX;
    uint64_t at_its_pace = min_u64(left_ns / task_ns, MIN_WINDOW_TASKS + finished);
    return min_u64(max_u64(max_u64(at_worst, at_its_pace), MIN_WINDOW_TASKS), most);
}
