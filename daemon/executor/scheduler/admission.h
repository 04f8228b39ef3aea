/* Which runs go to the device now.
 *
 * What is on a device's queue cannot be taken back, so a queue gets only a few milliseconds of
 * runs: its window. The others are held here, where they can still be stopped. They go by priority,
 * and then by their connections' turns.
 *
 * A run that is suspected of a crash is isolated: it has the device to itself, so that another
 * crash can only be its own.
 *
 * This module is pure. It reads no clock, and knows no op and no device. */
#pragma once

#include "core/base/list.h"
#include "daemon/executor/base/tuning.h"

/* What admission remembers of one connection. A zeroed one, with its id, is new. */
struct admission_client {
    uint64_t id;
    uint64_t round;     /* that of its latest held run */
    uint64_t window;    /* that of the queue on which its latest run ended */
    uint64_t window_at; /* when that run ended */
};

/* What admission knows of one of the device's queues. */
struct admission_queue {
    size_t runs, window;
    bool is_full; /* it stays so until it is half empty, and then the held runs come first */
};

/* One run's part in admission. */
struct admission_run {
    struct admission_client *client;
    int32_t priority;
    bool is_composite;
    bool is_admitted;

    struct list held; /* in the list of held runs, while it is held */
    uint64_t round;   /* of the turns; it orders the held runs of one priority */
    /* If the run is held for room, it waits for that queue, or else for any queue. */
    const struct admission_queue *waits_for;
    bool waits_for_any_queue;
};

struct admission {
    struct list held;        /* in the order in which the runs are to go */
    bool may_release;        /* something has changed, so a held run may be able to go */
    uint64_t round;          /* that of the latest run that went */
    size_t runs, composites; /* how many are admitted */
    size_t max_composites;
    /* Lest an isolated run hold up the tenant, the others wait for it only until a time, and so
     * does it for them. */
    const struct admission_run *isolated;
    uint64_t isolated_until;
};

enum isolation {
    ISOLATION_NONE,
    ISOLATION_QUARANTINE, /* the run's callable has crashed before */
    ISOLATION_RETRY,      /* the run itself was a suspect at a crash */
};

/* The circumstances in which a run asks to go. */
struct admission_request {
    uint64_t now;
    uint64_t not_before; /* the end of its callable's crash back-off */
    enum isolation isolation;
    bool is_compiling;             /* a compiler is at work, and might crash too */
    struct admission_queue *queue; /* the queue that it would join, or NULL for a fresh one */
    bool any_queue_would_do;
};

/* admission_init() makes an admission with no runs. */
void admission_init(struct admission *admission, size_t max_composites);
/* admission_note_arrival() is for each new request, which may come after a pause. `is_idle` says
 * that the client has no other request in flight. */
void admission_note_arrival(struct admission_client *client, bool is_idle, uint64_t now);
/* admission_ask() says whether the run may go. If not, the run is held, and must ask again once
 * `may_release` is set. It lowers `*alarm` to a time at which the answer may change by itself. */
bool admission_ask(struct admission *admission, struct admission_run *run,
                   const struct admission_request *request, uint64_t *alarm);
/* admission_enter() counts a run that may go, once it has its queue. */
void admission_enter(struct admission *admission, struct admission_run *run,
                     struct admission_queue *queue);
/* admission_adapt() changes the queue's window by the time that a kernel's run has taken on it. */
void admission_adapt(struct admission_queue *queue, struct admission_client *client,
                     uint64_t took_ns, uint64_t now);
/* admission_leave() is for every run as it ends, admitted or not. `queue` is that of an admitted
 * run. */
void admission_leave(struct admission *admission, struct admission_run *run,
                     struct admission_queue *queue);
