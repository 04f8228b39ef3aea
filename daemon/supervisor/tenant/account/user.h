/* A user: a local uid, a certificate's subject, or everyone who comes over plain TCP. All tenants
 * of one user share its quotas. A user lasts while it has a connection or a tenant. */
#pragma once

#include "core/base/list.h"
#include "daemon/shared/usage_counters.h"
#include "daemon/supervisor/base/worker.h"
#include "daemon/supervisor/net/peer.h"

#define MAX_USER_TENANTS 256
/* Each shared buffer and each durable tensor takes one of the supervisor's descriptors. */
#define MAX_USER_SHARED_BUFFERS 8192
#define MAX_DURABLE_TENSORS 8192

struct user_table {
    const struct worker *worker;
    struct list all; /* of struct user */
};

struct user {
    const struct worker *worker;
    struct list link;
    size_t references;

    /* These four are copied from the user's first peer. */
    enum endpoint_kind kind;
    uid_t uid;
    char identity[IDENTITY_BYTES];
    struct subject subject;
    char name[CHIPD_MAX_NAME + 1]; /* It is the peer's, with a suffix if another user has that. */
    char account[CHIPD_MAX_NAME + 1]; /* user_account() fills it when it is first wanted. */

    struct quota quota;
    int counters_fd;      /* It is the memfd of the usage counters, which executors map too. */
    uint64_t usage_slots; /* Bit N is set while an executor has slot N + 1 of those counters. */

    /* The modules that create these things count them here, against the user's limits. */
    size_t connections, tenants, executors, shared_buffers, callables, durable_tensors;
    uint64_t callable_bytes;

    /* store/registry.c caches the callables that nobody holds here, the longest unused first. */
    struct list cached_callables;
    size_t cached_count;
    uint64_t cached_bytes;
};

/* user_table_init() sets up an empty table. */
void user_table_init(struct user_table *table, const struct worker *worker);

/* user_table_get() finds or creates the peer's user, and gives the caller a reference to it. */
chipd_status user_table_get(struct user_table *table, const struct peer *peer, struct user **out);

/* user_table_find() returns the user with the given name or account name, or NULL. It may block on
 * the host's name service. */
struct user *user_table_find(const struct user_table *table, const char *name);

/* user_table_update_limits() sets all users' quotas anew from the settings and the device. */
void user_table_update_limits(struct user_table *table);

/* user_ref() adds a reference, and returns the user. */
struct user *user_ref(struct user *user);

/* user_unref() drops a reference, and frees the user with the last one. It accepts NULL. */
void user_unref(struct user *user);

/* user_account() returns the name of the user's uid on this host, or else the user's own name. */
const char *user_account(struct user *user);

/* user_is_operator() returns true for root, the worker's own user, a member of the operators'
 * group, and a certificate that the settings name as an operator's. `gid` is the peer's. */
bool user_is_operator(const struct user *user, gid_t gid);

/* user_check_name() refuses a certificate whose name the settings do not let in. */
chipd_status user_check_name(const struct user *user);

/* user_check_may_run() refuses all but root and the worker's own user if executors are not
 * confined, unless the settings allow that. */
chipd_status user_check_may_run(const struct user *user);

/* user_add_executor() counts a new executor, and returns its slot in the usage counters. */
uint32_t user_add_executor(struct user *user);

/* user_remove_executor() gives that slot back, and clears what the executor has used. */
void user_remove_executor(struct user *user, uint32_t usage_slot);
