/* The constants of the executor's self-tuning controllers, each with the reason for its value. The
 * times were measured on an H100. The spinning of the loop is tuned in proto, since clients spin in
 * the same way. */
#pragma once

#include "core/base/base.h"
#include "core/base/clock.h"

/* ---- Admission: how many runs a queue holds. See scheduler/admission.h. ---- */

/* What a device's queue holds cannot be taken back, so it should hold only a few milliseconds of
 * work. Its window grows by one while its runs come back sooner than this. */
#define WINDOW_GROWS_BELOW_NS (5 * NS_PER_MS)
/* The window halves when a run takes longer than this. */
#define WINDOW_HALVES_ABOVE_NS (10 * NS_PER_MS)
/* After a pause of this length, a connection's next runs may be of another kind. Its window then
 * starts at one again. */
#define WINDOW_RESETS_AFTER_NS (5 * NS_PER_MS)
#define MAX_WINDOW_RUNS 1024
/* This many held runs of one connection go in a row. They share a fence, and their client is woken
 * once for all of them. */
#define RUNS_PER_TURN 8
/* A run that is retried after a crash waits this long to have the device to itself, and other runs
 * wait as long for it. */
#define RETRY_ISOLATION_NS (5 * NS_PER_S)
/* A new run of a quarantined callable gets only this long, since it may be innocent. */
#define QUARANTINE_ISOLATION_NS (100 * NS_PER_MS)

/* ---- Fences of whole runs. See scheduler/completion.h. ---- */

/* A fence costs a small run a fifth of its time on NVIDIA's OpenCL. Sharing one delays a reply by
 * at most this many runs of the same kernel on the same shapes. */
#define MAX_OPS_PER_FENCE 8

/* ---- Zero-copy runs. See device/zero_copy.h. ---- */

/* Above this size, the transfers are faster than a kernel that reads across the bus. */
#define MAX_ZERO_COPY_BYTES (64 * KIB)
/* A kernel first runs this often with transfers, to have a time to compare with. */
#define ZERO_COPY_STAGED_RUNS_FIRST 4
/* A run that takes longer gains too little, and would risk too much. */
#define ZERO_COPY_QUICK_NS (200 * NS_PER_US)
/* Zero-copy is given up after this many slower runs in a row. */
#define ZERO_COPY_MAX_SLOW_RUNS 4
/* It is also given up after one run that is this many times slower. */
#define ZERO_COPY_MUCH_SLOWER 16
/* Another tenant's turn on the device looks like a slow run. This many good runs in a row make up
 * for all earlier back-offs. */
#define ZERO_COPY_GOOD_RUNS 16
/* Each back-off makes the next wait four times as long, up to this many times. */
#define ZERO_COPY_MAX_BACK_OFFS 10

/* ---- Waiting for the device ---- */

/* poll_interval_ns() returns how long to sleep before the next look at a fence that has been
 * pending for `waited_ns`. No driver has a good way to be woken, so this looks often enough to lose
 * under 2%. */
static inline uint64_t poll_interval_ns(uint64_t waited_ns) {
    return min_u64(max_u64(waited_ns / 64, 20 * NS_PER_US), NS_PER_MS);
}
