/* The rules of the watch: from a busy executor's journal, when to answer a request, cancel it or
 * kill the executor. This module is pure: it reads no clock and no shared memory, and causes no
 * effect. watch.c gathers its input and carries its decisions out.
 *
 * A request is "stopped" once it is cancelled or past its deadline. The executor then drops what
 * the request has yet to submit. Only the executor's death ends what is on the device already, so
 * the executor is killed if a stopped request's own work goes on for longer than a grace. An
 * "orphan" is a request whose client has gone. */
#pragma once

#include "daemon/shared/journal.h"

/* ---- Tuning. DEADLINE_GRACE_NS is in journal.h, since the executor uses it too. ---- */

/* A request that was cancelled, or has been answered already, gets this long for its kernel to end.
 * Nobody is waiting for its result, and a kill costs the tenant its resident tensors. */
#define WATCH_GRACE_NS NS_PER_S
/* A stopped composite whose tasks keep ending does not hang. It gets this long for the tasks that
 * the device has already. */
#define WATCH_DRAIN_NS (10 * NS_PER_S)
/* Tasks that share a fence show no progress until the last of them ends. They get the grace of a
 * deadline each, but no more than this together, so that a hang among them is still found. */
#define WATCH_MAX_SHARED_FENCE_GRACE_NS (5 * NS_PER_S)
/* An entry may change while it is read, so one look proves nothing. A request must be seen stopped
 * in two looks that are this far apart. */
#define WATCH_SECOND_LOOK_NS (25 * NS_PER_MS)
/* Work that has made no progress for this long may itself be kept from the device by what came
 * after it. It then no longer excuses a later request, unless it is the first on its queue. */
#define WATCH_STARVED_NS (3 * NS_PER_S)
/* Stopping an orphan may take a kill. If that would lose something, the orphan is left to run until
 * a later request has waited for the device this long. */
#define WATCH_ORPHAN_PATIENCE_NS (10 * NS_PER_S)
/* The watch ends when an executor has had no request for this long, so that an idle worker does not
 * wake up. It is also the time between pings of a busy executor. */
#define WATCH_QUIET_NS NS_PER_S
/* An executor's loop is stuck if it ignores a ping for the worker's deadline, within these bounds.
 * Time with work on the device does not count, since the driver may be waiting for a kernel. */
#define WATCH_MIN_STUCK_MS 2000
#define WATCH_MAX_STUCK_MS 20000

/* What the watch remembers of one entry of the journal. Times are 0 until their event is seen. */
struct watch_entry {
    uint64_t admission; /* The rest is reset when another request takes the journal's entry. */
    uint64_t tasks_ended;
    uint64_t moved_at;    /* When `tasks_ended` last changed. */
    uint64_t stopped_at;  /* When the request was first seen stopped. */
    uint64_t grace_from;  /* When its grace began. */
    uint64_t orphaned_at; /* When it was first seen without its client. */
    bool was_answered;    /* The watch has had it answered while it goes on. */
};

/* What the watch remembers of one executor from one look to the next. It starts zeroed. */
struct watch_history {
    struct watch_entry *entries; /* The caller provides one for each index that it passes. */
    uint64_t busy_at;            /* When the executor last had something to do. */
    bool is_pinged;              /* The loop has not turned since the last ping. */
    uint64_t beats;              /* It is the count of the loop's turns at that ping. */
    uint64_t beat_at;            /* The loop has been under suspicion since this time. */
};

/* One request that the executor has, as a look finds it. */
struct watched_request {
    struct journal_entry entry; /* It is a copy. */
    size_t index;               /* It is the place of the original in the journal. */
    bool is_cancelled;
    bool is_orphan;

    /* watch_decide() sets these two. */
    bool should_answer; /* Its client gets an error now, though the device may still have it. */
    bool should_cancel;
};

/* The rest of what a look finds. */
struct watch_input {
    uint64_t now;
    uint64_t beats, latest_expired; /* These two are the journal's. */
    bool is_loading;                /* The executor is compiling or loading something. */
    bool has_tensors;               /* A kill would lose resident tensors. */
    uint64_t deadline_ms;           /* It is the worker's setting. */
};

enum watch_kill {
    WATCH_KILL_NONE,
    WATCH_KILL_CANCELLED, /* A cancelled request has outlasted its grace. */
    WATCH_KILL_OVERDUE,   /* A request past its deadline has outlasted its grace. */
    WATCH_KILL_STUCK,     /* The executor's loop does not turn. */
};

struct watch_decision {
    enum watch_kill kill;
    const struct watched_request *culprit; /* It is NULL unless the kill is for one request. */
    bool should_ping; /* The executor must be told to look for stopped requests. */
    bool is_busy;     /* Another look is needed. */
};

/* watch_decide() takes one look. It updates the history, sets `should_answer` and `should_cancel`
 * of each request, and returns what is to be done to the executor. */
struct watch_decision watch_decide(struct watch_history *history, const struct watch_input *input,
                                   struct watched_request *requests, size_t count);

/* watch_note_ping() records a ping that is sent between looks. `beats` is the journal's. */
void watch_note_ping(struct watch_history *history, uint64_t beats, uint64_t now);

/* watch_is_quiet() returns whether the executor has been idle for so long that the watch may
 * end. */
bool watch_is_quiet(const struct watch_history *history, uint64_t now);

/* watch_stop_reason() returns CHIPD_ERR_CANCELLED or CHIPD_ERR_DEADLINE for a request that is
 * stopped, and CHIPD_OK for any other. */
chipd_status watch_stop_reason(const struct journal_entry *entry, bool is_cancelled, uint64_t now);
