/* What an executor is doing, in memory that it shares with the supervisor alone. Each record comes
 * before its effect, so when an executor dies the entries say which requests it owes and what they
 * may have done. The supervisor trusts none of it. */
#pragma once

#include "core/base/clock.h"
#include "core/base/text.h"
#include "daemon/shared/measures.h"

#include <inttypes.h>
#include <stdatomic.h>

/* The descriptors that an executor starts with. */
#define EXECUTOR_CONTROL_FD 3
#define EXECUTOR_JOURNAL_FD 4
#define EXECUTOR_FLAG "--executor"
/* Before the selector that follows the flag: the supervisor needs no list of the other devices. */
#define KNOWN_DEVICE_MARK "="

/* The label of a callable is its name, or FILE:KERNEL. */
#define MAX_LABEL_BYTES (2 * CHIPD_MAX_NAME + 2)

/* Also the number of requests that an executor works on at once. */
#define JOURNAL_ENTRIES 4096

enum journal_state {
    JOURNAL_FREE,
    JOURNAL_ADMITTED, /* nothing of it has reached the device */
    JOURNAL_LOADING,  /* it waits for its callable to be compiled */
    JOURNAL_EXECUTING,
};

/* Past its deadline, a run's kernel gets this long to end before the executor is killed. */
#define DEADLINE_GRACE_NS (100 * NS_PER_MS)

/* From here on a run is replayed alone. */
#define STRIKES_FOR_TRIAL 2

struct suspicion {
    uint32_t strikes;
    uint64_t first_task, end_task; /* these then go one at a time */
};

struct journal_entry {
    _Atomic uint32_t state;
    _Atomic uint32_t regions; /* that it has begun to write in place */
    uint64_t channel, request, cursor;
    uint64_t admission; /* its number among all that this executor has taken up */
    uint64_t admitted_at, timeout_ms;
    _Atomic uint64_t deadline;
    /* The cursor of the replies after its own. It is answered once they have got that far. */
    _Atomic uint64_t reply_end;
    /* Since when it has been waiting for the device; 0 while its orchestration's own code runs. */
    _Atomic uint64_t busy_since;
    /* Its admission, once it is. The supervisor writes this too. */
    _Atomic uint64_t cancelled;
    /* Bytes, since the supervisor may find any value here. */
    uint8_t is_run, is_copy, is_composite;
    uint8_t is_first;        /* on its queue, so nothing that came later can be in its way */
    uint8_t is_unrepeatable; /* even without a region */
    uint8_t is_abandoned;    /* it was answered, and goes on */
    struct suspicion suspicion;
    /* Of a composite: the tasks that it has given the device, and the first that may still run. */
    _Atomic uint64_t tasks_begun, tasks_ended;
    /* The most that it has put behind one fence. Their ends show only together. */
    _Atomic uint32_t tasks_per_fence;
    uint8_t callable[CHIPD_HASH_BYTES];
    char latest_task[48]; /* the start of its name */
};

struct journal_region {
    uint64_t serial; /* of a resident tensor; else */
    uint64_t buffer; /* a shared buffer of the entry's channel */
    uint64_t start, end;
};

/* What the thread that crashed was doing. */
enum crash_site {
    SITE_UNKNOWN,
    SITE_ELSEWHERE,     /* it was the driver's, or had no request in hand */
    SITE_ORCHESTRATION, /* with an admission as its key */
    SITE_LOADING,       /* with a hash_key() */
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
    _Atomic uint64_t device_bytes;
    /* A worker that drains waits while there are any of the first, or the second rises. */
    _Atomic uint64_t temporary_buffers, requests_begun;
    /* The supervisor clears it before its last look. Whoever finds it so sets it, and reports. */
    _Atomic uint32_t is_watched;
    /* None from here on has been used. A new executor finds there what it is to replay. */
    _Atomic uint32_t entries_used;
    _Atomic uint64_t loading_since;  /* when its loaders last made progress; 0 if they are idle */
    _Atomic uint64_t latest_expired; /* the admission of a run that has missed its deadline */
    _Atomic uint64_t beats;          /* turns of its loop */
    _Atomic uint32_t crash_site;
    uint64_t crash_key;
    struct journal_entry entries[JOURNAL_ENTRIES];
    struct journal_region regions[CHIPD_MAX_TENSORS][JOURNAL_ENTRIES]; /* few pages are touched */
};

static inline void journal_count(_Atomic uint64_t *counter, uint64_t amount) {
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static inline size_t journal_entries_used(const struct journal *journal) {
    return min_u64(journal->entries_used, JOURNAL_ENTRIES);
}

/* Of one that is not free: its reply is the last that it does. */
static inline bool journal_is_replying(const struct journal_entry *entry) {
    return entry->reply_end && !entry->is_abandoned;
}

static inline uint64_t journal_open_tasks(const struct journal_entry *entry) {
    uint64_t first = entry->tasks_ended, end = entry->tasks_begun;
    return first < end ? end - first : 0;
}

/* For the end of a message: the tasks that may have been running, if there are any. */
static inline const char *journal_name_tasks(const struct journal_entry *entry, struct text text) {
    uint64_t first = entry->tasks_ended, count = journal_open_tasks(entry);
    if (count == 1)
        text_add(&text, ", with task %" PRIu64 " (%.*s) unfinished", first,
                 (int)sizeof entry->latest_task, entry->latest_task);
    else if (count)
        text_add(&text, ", with some of tasks %" PRIu64 " to %" PRIu64 " unfinished", first,
                 first + count - 1);
    return text.buffer;
}

static inline const char *journal_name_deadline(uint64_t timeout_ms, struct text text) {
    text_add(&text, "it was not done within its deadline of ");
    text_add_duration(&text, timeout_ms);
    return text.buffer;
}

#define MARKED_SUFFIX "; what it was writing in place is marked"
