/* Orders that wait for the executor's report. An open ticket is finished exactly once, unless its
 * owner cancels it. */
#pragma once

#include "control.pb-c.h"
#include "core/base/list.h"

#include <chipd/types.h>

struct ticket {
    uint64_t id; /* 0 unless it is open */
    struct list link;
    bool is_sent;       /* to the executor that there is now */
    uint64_t crash_key; /* as the journal would have it */
    unsigned suspicion; /* that its order is what kills executors */
    /* With a status other than CHIPD_OK, the thread's error is set and there may be no report. */
    void (*done)(struct ticket *, const Chipd__Event *, chipd_status);
};

struct tickets {
    struct list open;
    uint64_t last_id;
};

static inline void ticket_open(struct tickets *tickets, struct ticket *ticket,
                               void (*done)(struct ticket *, const Chipd__Event *, chipd_status)) {
    *ticket = (struct ticket){.id = ++tickets->last_id, .done = done};
    list_append(&tickets->open, &ticket->link);
}

static inline void ticket_cancel(struct ticket *ticket) {
    if (ticket->id)
        list_remove(&ticket->link);
    ticket->id = 0;
}

static inline void ticket_finish(struct ticket *ticket, const Chipd__Event *report,
                                 chipd_status status) {
    ticket_cancel(ticket);
    ticket->done(ticket, report, status);
}

static inline struct ticket *ticket_find(struct tickets *tickets, uint64_t id) {
    LIST_EACH(ticket, &tickets->open, struct ticket, link)
        if (ticket->id == id)
            return ticket;
    return NULL;
}
