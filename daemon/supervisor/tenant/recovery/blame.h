/* Deciding what becomes of each request that a dead executor leaves unanswered. This module is
 * pure: it has no state, reads no clock and causes no effect. recovery.c carries its decisions
 * out. */
#pragma once

#include "daemon/shared/journal.h"

enum death_kind {
    DEATH_CRASH,
    DEATH_FAULT,    /* The device has reported a fault. */
    DEATH_KILLED,   /* Somebody else killed it, so what it was running is hardly the cause. */
    DEATH_INTENDED, /* The supervisor killed it, or it exited because it was idle. */
};

struct death {
    enum death_kind kind;
    enum crash_site site;
    uint64_t key;      /* It says which request or callable was at that site. */
    bool had_commands; /* It was also compiling or pinning for the supervisor. */
    const char *cause; /* such as "the executor exited with status 1" */
};

enum outcome {
    OUTCOME_RETRY,       /* The next executor does the request again. */
    OUTCOME_STOPPED,     /* It was cancelled, or is past its deadline. */
    OUTCOME_CULPRIT,     /* It has caused the death. */
    OUTCOME_UNDECIDED,   /* It is a suspect, and a retry is impossible or would tell no more. */
    OUTCOME_INTERRUPTED, /* It is no suspect, but it cannot be retried. */
};

struct pending_request {
    struct journal_entry entry; /* It is a copy, whose suspicion blame_assign() updates. */
    size_t index;               /* It is the place of the original in the journal. */
    chipd_status stop; /* It is CHIPD_ERR_CANCELLED or CHIPD_ERR_DEADLINE if it is stopped. */
    bool is_answered;  /* It has a reply, or its client has gone. It may be the culprit. */

    bool is_suspect;
    enum outcome outcome;
};

/* blame_assign() sets `is_suspect` and `outcome` of each request. It returns whether the requests
 * leave the death unexplained, so that a pending command may be the cause. */
bool blame_assign(const struct death *death, struct pending_request *requests, size_t count);
