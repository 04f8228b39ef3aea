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

/* ---- The window and the fences of a composite's streams. See graph/schedule.h. ---- */

/* A stream holds at most this many unfinished tasks, since the device cannot give them back. A near
 * deadline makes the window smaller, as graph/window.h says. */
#define MAX_WINDOW_TASKS 512
/* The smallest window lets one task run while the next is queued. */
#define MIN_WINDOW_TASKS 2
/* A fence costs over a third of a launch on NVIDIA, and is needed only where a graph branches. So
 * each task gets one until a callable has run this many tasks without branching. If it ever does
 * branch, each task gets one again, for good. */
#define BRANCH_PROBE_TASKS 256
/* Otherwise fences come this many tasks apart, which is also how often they are polled. */
#define TASKS_PER_FENCE 32

/* ---- A composite's intermediates. See graph/storage.h. ---- */

/* For each stream, this many intermediates may wait for their last task after their scope. */
#define RETIRED_PER_STREAM 16
/* Together they may take the size of one for each stream, but at least this much. */
#define MIN_RETIRED_BYTES (16 * MIB)
/* Above that size, they take at most the device's memory divided by this. */
#define RETIRED_MEMORY_DIVISOR 16

/* ---- The segments of a run that replays. See graph/segment.h. ---- */

/* The first segment is short, so that the device starts soon. Each is twice the one before. */
#define FIRST_SEGMENT_TASKS 32
#define MAX_SEGMENT_TASKS 256
/* A segment of this length also ends with an outermost scope. Runs that differ in one scope then
 * have the same segments again after it. */
#define SEGMENT_TASKS_AT_SCOPE_END (MAX_SEGMENT_TASKS * 3 / 4)
/* A segment also ends once the values of its commands take this many words. */
#define MAX_SEGMENT_VALUE_WORDS (32 * KIB)

/* ---- Graph replay and its back-off. See program/graph_cache.h. ---- */

/* Building a graph costs as much as launching its commands three times, and a segment ends with a
 * barrier. So replaying pays only for runs of at least this many tasks, most of which come again.
 */
#define MIN_REPLAYED_RUN_TASKS 32
/* Their segments must also have this many tasks on average. */
#define MIN_AVERAGE_SEGMENT_TASKS 16
/* A segment with fewer commands than this is queued one command at a time. */
#define MIN_GRAPH_COMMANDS 4
/* A callable for which replaying does not pay backs off for 16 runs, then for four times as many
 * each time, up to two to this power. */
#define MAX_REPLAY_BACK_OFF_BITS 10
/* All graphs together hold this many commands. Each takes about 4 KiB of the host's memory, and
 * 3 KiB of the device's. */
#define MAX_CACHED_COMMANDS 32768
/* This many words of values count as one more command. */
#define VALUE_WORDS_PER_COMMAND 128

/* ---- Waiting for the device ---- */

/* poll_interval_ns() returns how long to sleep before the next look at a fence that has been
 * pending for `waited_ns`. No driver has a good way to be woken, so this looks often enough to lose
 * under 2%. */
static inline uint64_t poll_interval_ns(uint64_t waited_ns) {
    return min_u64(max_u64(waited_ns / 64, 20 * NS_PER_US), NS_PER_MS);
}
