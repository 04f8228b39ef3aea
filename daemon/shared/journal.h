/* The journal: what an executor is doing, in memory that it shares with the supervisor alone. The
 * executor writes each record before its effect. So when it dies, the entries say which requests it
 * has not answered, and what they may have done. The supervisor trusts none of it. */
#pragma once

#include "core/base/clock.h"
#include "core/base/text.h"
#include "daemon/shared/measures.h"

#include <inttypes.h>
#include <stdatomic.h>

/* The descriptors that an executor starts with. */
#define EXECUTOR_CONTROL_FD 3
#define EXECUTOR_JOURNAL_FD 4
/* This flag makes chipd an executor. A device's selector follows it. */
#define EXECUTOR_FLAG "--executor"
/* This stands before the selector if the supervisor needs no list of the other devices. */
#define KNOWN_DEVICE_MARK "="

/* The label of a callable is its name, or FILE:KERNEL. */
#define MAX_LABEL_BYTES (2 * CHIPD_MAX_NAME + 2)

/* This is also the number of requests that an executor works on at once. */
#define JOURNAL_ENTRIES 4096

/* How far an entry's request has got. */
enum journal_state {
    JOURNAL_FREE,      /* the entry holds no request */
    JOURNAL_ADMITTED,  /* nothing of it has reached the device */
    JOURNAL_LOADING,   /* it waits for its callable to be compiled */
    JOURNAL_EXECUTING, /* some of it may have reached the device */
};

/* Past its deadline, a run's kernel gets this long to end before the executor is killed. */
#define DEADLINE_GRACE_NS (100 * NS_PER_MS)

/* A run with this many strikes is retried alone on the device. */
#define STRIKES_FOR_ISOLATION 2

/* What the supervisor tells a new executor about a run that is retried after a crash. */
struct suspicion {
    uint32_t strikes;              /* rises with each crash that the run may have caused */
    uint64_t first_task, end_task; /* a composite's suspected tasks, which go one at a time */
};

/* One request that the executor has taken up and not finished. */
struct journal_entry {
    _Atomic uint32_t state;    /* an enum journal_state */
    _Atomic uint32_t regions;  /* how many regions it has begun to write in place */
    uint64_t channel, request; /* the ids of its channel and of itself */
    uint64_t cursor;           /* where it lies in the channel's ring */
    uint64_t admission;        /* its number among all that this executor has taken up */
    uint64_t admitted_at, timeout_ms;
    _Atomic uint64_t deadline; /* by clock_now() */
    /* This is where its reply ends in the ring. It is answered once the replies have got that far.
     */
    _Atomic uint64_t reply_end;
    /* This is when it began to wait for the device. It is 0 while its orchestration's own code
     * runs. */
    _Atomic uint64_t busy_since;
    /* The request is cancelled if this equals `admission`. The supervisor writes it too. */
    _Atomic uint64_t cancelled;
    /* The flags are bytes, since the supervisor may find any value in them. */
    uint8_t is_run, is_copy, is_composite;
    uint8_t is_first;        /* it is first on its queue, so nothing later can be in its way */
    uint8_t is_unrepeatable; /* it must not be retried, even if it has no region */
    uint8_t is_abandoned;    /* it has been answered, and the device still has it */
    struct suspicion suspicion;
    /* A composite has given the device the tasks before `tasks_begun`. Those before `tasks_ended`
     * are done. */
    _Atomic uint64_t tasks_begun, tasks_ended;
    /* This is the most tasks that it has put behind one fence. Their ends show only together. */
    _Atomic uint32_t tasks_per_fence;
    uint8_t callable[CHIPD_HASH_BYTES]; /* the hash of a run's callable */
    char latest_task[48]; /* the start of the latest task's name; no zero byte need end it */
};

/* Bytes of a buffer that a request writes in place. They are marked if it does not finish. */
struct journal_region {
    uint64_t serial; /* a resident tensor, or 0 */
    uint64_t buffer; /* without a serial, a shared buffer of the entry's channel */
    uint64_t start, end;
};

/* What the thread that crashed was doing. */
enum crash_site {
    SITE_UNKNOWN,
    SITE_ELSEWHERE,     /* it was the driver's, or had no request in hand */
    SITE_ORCHESTRATION, /* it ran an orchestration; `crash_key` is the run's admission */
    SITE_LOADING,       /* it loaded a callable; `crash_key` is its hash_key() */
};

/* The counters that add up over one executor after another. */
// clang-format off
#define EACH_JOURNAL_TOTAL(X) \
    X(compilations) X(runs_done) X(runs_failed) X(tasks) X(bytes_uploaded) X(bytes_downloaded) \
    X(device_allocations) X(cache_hits) X(graphs_built) X(graph_tasks) X(graph_patches)
// clang-format on

struct journal {
#define DECLARE(name) _Atomic uint64_t name;
    EACH_JOURNAL_TOTAL(DECLARE)
#undef DECLARE
    struct measures measures;
    _Atomic uint64_t device_bytes; /* the device memory that the executor holds */
    /* A worker that drains waits while there are temporary buffers, or while requests begin. */
    _Atomic uint64_t temporary_buffers, requests_begun;
    /* The supervisor clears this before it looks for the last time. An executor that gets work and
     * finds it clear sets it, and sends an event. */
    _Atomic uint32_t is_watched;
    /* No entry from this index on has been used. A new executor finds the requests that it is to
     * retry in the entries before it. */
    _Atomic uint32_t entries_used;
    _Atomic uint64_t loading_since;  /* when its loaders last made progress; 0 if they are idle */
    _Atomic uint64_t latest_expired; /* the admission of a run that has missed its deadline */
    _Atomic uint64_t beats;          /* the heartbeat: it counts the turns of the event loop */
    _Atomic uint32_t crash_site;     /* an enum crash_site */
    uint64_t crash_key;
    struct journal_entry entries[JOURNAL_ENTRIES];
    /* The entry's index comes last, so that few pages are touched while requests have few regions.
     */
    struct journal_region regions[CHIPD_MAX_TENSORS][JOURNAL_ENTRIES];
};

/* journal_count() adds to one of the journal's counters. Any thread may call it. */
static inline void journal_count(_Atomic uint64_t *counter, uint64_t amount) {
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

/* journal_entries_used() returns how many entries to look at, whatever the executor has written. */
static inline size_t journal_entries_used(const struct journal *journal) {
    return min_u64(journal->entries_used, JOURNAL_ENTRIES);
}

/* journal_is_replying() says whether a request has nothing left to do but its reply. The entry must
 * not be free. */
static inline bool journal_is_replying(const struct journal_entry *entry) {
    return entry->reply_end && !entry->is_abandoned;
}

/* journal_open_tasks() returns how many of a composite's tasks have begun and not ended. */
static inline uint64_t journal_open_tasks(const struct journal_entry *entry) {
    uint64_t first = entry->tasks_ended;
    uint64_t end = entry->tasks_begun;
    return first < end ? end - first : 0;
}

/* journal_name_tasks() writes the end of a message, which names the tasks that may have been
 * running, if there are any. It returns the text's buffer. */
static inline const char *journal_name_tasks(const struct journal_entry *entry, struct text text) {
    uint64_t first = entry->tasks_ended;
    uint64_t count = journal_open_tasks(entry);
    if (count == 1)
        text_add(&text, ", with task %" PRIu64 " (%.*s) unfinished", first,
                 (int)sizeof entry->latest_task, entry->latest_task);
    else if (count)
        text_add(&text, ", with some of tasks %" PRIu64 " to %" PRIu64 " unfinished", first,
                 first + count - 1);
    return text.buffer;
}

/* journal_name_deadline() writes the message for a missed deadline, and returns the text's buffer.
 */
static inline const char *journal_name_deadline(uint64_t timeout_ms, struct text text) {
    text_add(&text, "it was not done within its deadline of ");
    text_add_duration(&text, timeout_ms);
    return text.buffer;
}

/* This ends the error of a request that had begun to write in place. */
#define MARKED_SUFFIX "; what it was writing in place is marked"
