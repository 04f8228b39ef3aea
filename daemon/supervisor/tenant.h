/* A tenant: its executor, and what must survive it. It gets an executor when it has something to
 * do, and lasts while it has that, a connection or a resident tensor. */
#pragma once

#include "daemon/supervisor/inventory.h"
#include "daemon/supervisor/lane.h"
#include "daemon/supervisor/offences.h"
#include "daemon/supervisor/process.h"
#include "daemon/supervisor/recovery.h"
#include "daemon/supervisor/registry.h"
#include "daemon/supervisor/user.h"
#include "daemon/supervisor/watch.h"

#define EACH_TOTAL(X) EACH_JOURNAL_TOTAL(X) X(executor_restarts) X(runs_replayed)

/* The counters that only rise. */
struct totals {
#define DECLARE(name) uint64_t name;
    EACH_TOTAL(DECLARE)
#undef DECLARE
    struct measures measures;
};

struct tenant {
    struct supervisor *supervisor;
    struct user *user;
    struct log_tenant about;            /* with its label */
    char name[2 * CHIPD_MAX_NAME + 16]; /* for the log */
    struct list link;
    size_t connections;
    uint64_t unused_since;

    struct registry registry;
    struct inventory inventory;
    struct map lanes, offenders;
    uint64_t last_lane_id;
    uint64_t shared_bytes;
    struct tickets tickets;
    struct replays replays;
    struct totals past; /* of dead executors */

    struct list waiting; /* for an executor */
    uint64_t waiting_since;
    struct process *executor; /* or NULL */
    uint32_t slot;
    struct watch watch;
    /* Why that is about to end, if this is known. */
    enum death_kind ending;
    char cause[1024];
    bool is_retiring;
    struct list resets; /* of requests, which wait for its end */
};

/* Finds the tenant or makes it. */
chipd_status tenant_get(struct user *user, const char *label, struct tenant **out);
/* Says whether to call it again soon. It may free the tenant. */
bool tenant_look(struct tenant *tenant, uint64_t now);
void tenant_read_stats(const struct tenant *tenant, Chipd__Stats *stats);
void tenant_add_totals(const struct tenant *tenant, struct totals *sum);
void totals_add_journal(struct totals *sum, const struct journal *journal);

/* Has it wait for an executor, unless it has one. One of the next two follows. */
void tenant_wake(struct tenant *tenant);
void tenant_take_executor(struct tenant *tenant, struct process *process);
/* Fails all that it has been asked, with the thread's error. */
void tenant_refuse(struct tenant *tenant, chipd_status status);

/* These are dropped if there is no executor, since the next is told everything. */
void tenant_order(struct tenant *tenant, const Chipd__Command *order, const struct packet_fds *fds);
void tenant_tell(struct tenant *tenant, Chipd__Command__Kind kind);
/* `fd` may be -1. */
void tenant_restore(struct tenant *tenant, Chipd__Change change, int fd);

void tenant_cancel_all(struct tenant *tenant);
/* Cancels all, replaces the executor and drops the resident tensors. Then it ends the request. */
void tenant_reset(struct tenant *tenant, struct request *request);

/* tenant_executor.c. The reason goes after "the executor was replaced". */
PRINTF_LIKE(2) void tenant_kill(struct tenant *tenant, const char *format, ...);
/* Kills the executor, if there is one, and cancels all. The cause goes after "and". */
void tenant_dismiss(struct tenant *tenant, const char *cause);
/* Tells the executor, if there is one, of new limits or that the worker drains. */
void tenant_amend_terms(struct tenant *tenant);
