/* A group is a set of workers, its members. A group's job has a part on every member.
 *
 * A part ends under its worker's lock, and takes the group's lock inside that. So no thread may
 * call a member while it holds the group's lock, and a thread of the group's own cancels parts. */
#pragma once

#include "client/lib/base/completions.h"
#include "core/base/error.h"

#include <pthread.h>

/* The error of one member. Zeroed, it is no error. */
struct member_failure {
    struct saved_error error;
    size_t member;
};

struct chipd_group {
    pthread_t canceller;
    pthread_mutex_t lock;            /* guards all below but the members, and the group's jobs */
    pthread_cond_t changed;          /* a job has ended */
    pthread_cond_t canceller_wanted; /* `to_cancel` or `must_leave` has changed */
    struct list jobs;                /* all that have not been destroyed */
    struct list to_cancel;           /* the jobs whose parts the canceller has yet to cancel */
    struct completions completions;
    size_t in_flight;                /* the jobs that have not ended */
    struct member_failure undrained; /* the first failure since the last chipd_group_drain() */
    bool must_leave;                 /* the canceller must exit */
    size_t count;
    chipd_worker *members[]; /* borrowed */
};

/* group_clear_blame() makes chipd_error_member() name no member on this thread. */
void group_clear_blame(void);

/* group_check() refuses NULL, and any group in the child of a fork. It also clears the blame, so a
 * public call makes this check first. */
chipd_status group_check(const chipd_group *group);

/* group_blame() puts a member's name in front of the thread's error, and makes
 * chipd_error_member() return that member. It returns `status`, and does nothing for CHIPD_OK. */
chipd_status group_blame(const chipd_group *group, size_t member, chipd_status status);

/* group_raise() makes a saved failure the thread's error, blames its member, and returns its code.
 */
chipd_status group_raise(const chipd_group *group, const struct member_failure *failure);
