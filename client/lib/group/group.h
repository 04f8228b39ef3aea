/* A group of workers, and its jobs, each of which has a part on every member.
 *
 * The members' helper threads end the parts, under their own worker's lock, and take the group's
 * inside it. So nobody calls a member while holding the group's lock, and a thread of the group's
 * own does the cancelling. */
#pragma once

#include "client/lib/job/job.h"

/* Zeroed, it is none. */
struct member_failure {
    struct saved_error error;
    size_t member;
};

struct chipd_group {
    pthread_t canceller;
    pthread_mutex_t lock; /* guards all below, and its jobs */
    pthread_cond_t changed, canceller_wanted;
    struct list jobs;
    struct list doomed;     /* those whose parts are to be cancelled */
    struct list unreported; /* as a worker's */
    size_t in_flight;
    struct member_failure undrained;
    bool leaving;
    int event_fd;
    size_t count;
    chipd_worker *members[];
};

/* Refuses NULL, and the child of a fork. */
chipd_status group_check(const chipd_group *group);
/* Makes it the thread's error, and returns its code. */
chipd_status group_blame(const chipd_group *group, const struct member_failure *failure);
/* The same for an error that the thread has already. */
chipd_status group_name_member(const chipd_group *group, size_t member, chipd_status status);

/* group_job.c: the canceller's thread. */
void *group_cancel_doomed(void *data);
/* Cancels them, waits and frees them. */
void group_release_jobs(chipd_group *group);
