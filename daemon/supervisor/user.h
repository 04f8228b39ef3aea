/* A user, with the quotas that all their tenants share. It lasts while it has a connection or a
 * tenant. */
#pragma once

#include "core/base/list.h"
#include "daemon/shared/usage_counters.h"
#include "daemon/supervisor/peer.h"

#define MAX_USER_TENANTS 256
/* Each of these takes one of the supervisor's descriptors. */
#define MAX_USER_SHARED_BUFFERS 8192
#define MAX_DURABLE_TENSORS 8192

struct supervisor;

struct user {
    struct supervisor *supervisor;
    struct list link;
    enum endpoint_kind kind; /* these four: as a peer has them */
    uid_t uid;
    char identity[IDENTITY_BYTES];
    struct subject subject;
    char name[CHIPD_MAX_NAME + 1];    /* the peer's, with a suffix if another user has that */
    char account[CHIPD_MAX_NAME + 1]; /* see user_account() */
    size_t references;
    struct quota quota;
    int counters_fd;
    uint64_t slots; /* of the usage counters: a bit for each executor's */
    size_t connections, tenants, executors, shared_buffers;
    size_t callables, durable_tensors;
    uint64_t callable_bytes;
    struct list unheld; /* callables that are only cached, the longest unused first */
    size_t unheld_count;
    uint64_t unheld_bytes;
};

/* Finds the user or makes it, and gives a reference. */
chipd_status user_acquire(struct supervisor *supervisor, const struct peer *peer,
                          struct user **out);
void user_release(struct user *user);
/* By its name or its account's. NULL if it is not here. */
struct user *user_find(const struct supervisor *supervisor, const char *name);
/* The name of its uid on this host, if it has one; else its own. */
const char *user_account(struct user *user);
/* Takes them from the settings and the device. */
void user_set_limits(struct user *user);

/* Root, the worker's own user, one of the operators' group, or a certificate that is named as one.
 * `gid` is the peer's. */
bool user_is_operator(const struct user *user, gid_t gid);
/* Refuses a certificate whose name is not let in. */
chipd_status user_check_name(const struct user *user);
/* Refuses another user than the worker's if executors are not confined. */
chipd_status user_check_may_run(const struct user *user);

/* For an executor. Giving it back clears what that has used. */
uint32_t user_take_slot(struct user *user);
void user_give_slot(struct user *user, uint32_t slot);
