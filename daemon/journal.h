/* What an executor is doing, in memory that it shares with the supervisor alone. An entry is made
 * before its request has any effect, and freed after the reply, so when an executor dies the
 * entries say which requests it owes. The executor writes; the supervisor reads, and trusts
 * nothing. */
#pragma once

#include "core/text.h"

#include <inttypes.h>
#include <stdatomic.h>

/* The descriptors that an executor starts with. */
#define EXECUTOR_CONTROL_FD 3
#define EXECUTOR_JOURNAL_FD 4
#define EXECUTOR_FLAG "--executor"

/* Also the number of requests that an executor works on at once. */
#define JOURNAL_ENTRIES 4096

enum journal_state {
    JOURNAL_FREE,
    JOURNAL_ADMITTED,  /* nothing of it has reached the device */
    JOURNAL_EXECUTING, /* of a run, whose callable is recorded */
};

struct journal_entry {
    _Atomic uint32_t state;
    uint64_t channel;
    uint64_t request;
    uint64_t admission; /* its number among all that this executor has taken up */
    /* Of a composite: the tasks that it has given the device, and the first that may still run. */
    _Atomic uint64_t tasks_begun, tasks_ended;
    char latest_task[48]; /* the start of its name */
    uint8_t callable[CHIPD_HASH_BYTES];
};

/* For the end of a message: the tasks that may have been running, if there are any. */
static inline const char *journal_name_tasks(const struct journal_entry *entry, struct text text) {
    uint64_t first = entry->tasks_ended, end = entry->tasks_begun;
    if (first + 1 == end)
        text_add(&text, ", with task %" PRIu64 " (%.*s) unfinished", first,
                 (int)sizeof entry->latest_task, entry->latest_task);
    else if (first < end)
        text_add(&text, ", with some of tasks %" PRIu64 " to %" PRIu64 " unfinished", first,
                 end - 1);
    return text.buffer;
}

/* The counters that add up over one executor after another. */
// clang-format off
#define EACH_JOURNAL_TOTAL(X) \
    X(compilations) X(runs_done) X(runs_failed) X(tasks) X(bytes_uploaded) X(bytes_downloaded) \
    X(device_allocations) X(cache_hits)
// clang-format on

struct journal {
#define DECLARE(name) _Atomic uint64_t name;
    EACH_JOURNAL_TOTAL(DECLARE)
#undef DECLARE
    _Atomic uint64_t device_bytes;
    struct journal_entry entries[JOURNAL_ENTRIES];
};

static inline void journal_count(_Atomic uint64_t *counter, uint64_t amount) {
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}
