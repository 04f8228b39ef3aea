/* What becomes of each request that a dead executor leaves unanswered. This only decides. */
#pragma once

#include "daemon/shared/journal.h"

enum death_kind {
    DEATH_CRASH,
    DEATH_FAULT,    /* the device has reported one */
    DEATH_KILLED,   /* by somebody else, so hardly by what it was running */
    DEATH_INTENDED, /* by the supervisor, or by itself as it was idle */
};

struct death {
    enum death_kind kind;
    enum crash_site site;
    uint64_t key;
    bool had_orders;   /* it was compiling or pinning for the supervisor too */
    const char *cause; /* such as "the executor exited with status 1" */
};

enum verdict {
    VERDICT_REPLAY,
    VERDICT_STOPPED, /* it was cancelled, or is past its deadline */
    VERDICT_GUILTY,
    VERDICT_UNDECIDED,   /* it is a suspect, and replaying cannot tell more */
    VERDICT_INTERRUPTED, /* it is innocent, and cannot be replayed */
};

struct defendant {
    struct journal_entry entry; /* a copy, whose suspicion is brought up to date */
    size_t index;               /* of the original */
    chipd_status stop;
    bool is_answered; /* or has nobody to answer; it can still be the guilty one */
    bool is_suspect;
    enum verdict verdict;
};

/* Sets `is_suspect` and `verdict` of each. Returns whether an order may be to blame. */
bool blame(const struct death *death, struct defendant *all, size_t count);
