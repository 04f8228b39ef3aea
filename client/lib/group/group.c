/* The public calls on a group as a whole. */
#include "client/lib/group/group.h"

#include "client/lib/base/wait.h"
#include "core/base/clock.h"

#include <sys/eventfd.h>

static _Thread_local int32_t blamed = -1;

int32_t chipd_error_member(void) {
    return blamed;
}

chipd_status group_check(const chipd_group *group) {
    blamed = -1;
    return group ? link_check_process() : FAIL(CHIPD_ERR_ARGUMENT, "there is no group");
}

chipd_status group_name_member(const chipd_group *group, size_t member, chipd_status status) {
    if (status) {
        blamed = (int32_t)member;
        error_prepend("member %zu (%s)", member, endpoint_name(&group->members[member]->endpoint));
    }
    return status;
}

chipd_status group_blame(const chipd_group *group, const struct member_failure *failure) {
    return group_name_member(group, failure->member, error_restore(&failure->error));
}

static chipd_status check_members(chipd_worker *const *members, size_t count) {
    if (!members || !count || count > CHIPD_MAX_MEMBERS)
        return FAIL(count > CHIPD_MAX_MEMBERS ? CHIPD_ERR_LIMIT : CHIPD_ERR_ARGUMENT,
                    "a group has 1 to %d members", CHIPD_MAX_MEMBERS);
    for (size_t i = 0; i < count; i++) {
        TRY_IN(worker_check(members[i]), "member %zu", i);
        for (size_t j = 0; j < i; j++)
            if (members[j] == members[i])
                return FAIL(CHIPD_ERR_ARGUMENT, "members %zu and %zu are one connection", j, i);
    }
    return CHIPD_OK;
}

chipd_status chipd_group_create(chipd_worker *const *members, size_t count, chipd_group **out) {
    blamed = -1;
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the group");
    *out = NULL;
    TRY(check_members(members, count));
    chipd_group *group = malloc(sizeof *group + count * sizeof(void *));
    if (!group)
        return FAIL_NO_MEMORY();
    *group = (chipd_group){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER,
                           .canceller_wanted = PTHREAD_COND_INITIALIZER,
                           .event_fd = -1,
                           .count = count};
    memcpy(group->members, members, count * sizeof(void *));
    list_init(&group->jobs);
    list_init(&group->doomed);
    list_init(&group->unreported);
    chipd_status status = thread_start(&group->canceller, group_cancel_doomed, group);
    if (status)
        free(group);
    else
        *out = group;
    return status;
}

void chipd_group_destroy(chipd_group *group) {
    if (!group || link_check_process())
        return;
    group_release_jobs(group);
    pthread_mutex_lock(&group->lock);
    group->leaving = true;
    pthread_cond_signal(&group->canceller_wanted);
    pthread_mutex_unlock(&group->lock);
    pthread_join(group->canceller, NULL);
    close_fd(&group->event_fd);
    error_clear(&group->undrained.error);
    free(group);
}

/* ---- Registering ---- */

struct registering {
    const chipd_callable *callable;
    uint64_t timeout_ms;
    atomic_bool is_given_up;
    struct member_failure first; /* of whoever gave up */
};

struct registrar {
    struct registering *all;
    chipd_worker *worker;
    size_t member;
    pthread_t thread;
};

static void give_up(struct registering *all, size_t member, chipd_status status) {
    if (!status || atomic_exchange(&all->is_given_up, true))
        return;
    error_save(&all->first.error, status);
    all->first.member = member;
}

static bool is_given_up(void *all) {
    return ((struct registering *)all)->is_given_up;
}

static void *register_member(void *data) {
    struct registrar *own = data;
    struct registering *all = own->all;
    chipd_watch_interrupts(is_given_up, all);
    give_up(all, own->member,
            chipd_register_within(own->worker, all->callable, all->timeout_ms, NULL));
    return NULL;
}

static void join(struct registrar *registrar) {
    for (uint64_t look; (look = interrupt_next_look()) != NEVER;) {
        /* By the wall's clock, since ThreadSanitizer does not know pthread_clockjoin_np(). */
        uint64_t left = look - min_u64(look, clock_now());
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until = clock_timespec((uint64_t)until.tv_sec * NS_PER_S + (uint64_t)until.tv_nsec + left);
        if (!pthread_timedjoin_np(registrar->thread, NULL, &until))
            return;
        if (interrupt_has_come())
            give_up(registrar->all, registrar->member,
                    FAIL(CHIPD_ERR_CANCELLED, "it was interrupted"));
    }
    pthread_join(registrar->thread, NULL);
}

static bool has_callable(chipd_worker *worker, const chipd_callable *callable) {
    pthread_mutex_lock(&worker->lock);
    bool has = registration_find(worker, callable);
    pthread_mutex_unlock(&worker->lock);
    return has;
}

chipd_status chipd_group_register(chipd_group *group, const chipd_callable *callable,
                                  uint64_t timeout_ms) {
    TRY(group_check(group));
    if (!callable)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no callable");
    struct registrar *registrars = calloc(group->count, sizeof *registrars);
    if (!registrars)
        return FAIL_NO_MEMORY();
    struct registering all = {callable, timeout_ms};
    size_t started = 0;
    for (size_t i = 0; i < group->count && !all.is_given_up; i++) {
        if (has_callable(group->members[i], callable))
            continue;
        struct registrar *next = &registrars[started];
        *next = (struct registrar){&all, group->members[i], i};
        chipd_status status = thread_start(&next->thread, register_member, next);
        give_up(&all, i, status);
        started += !status;
    }
    for (size_t i = 0; i < started; i++)
        join(&registrars[i]);
    free(registrars);
    chipd_status status = group_blame(group, &all.first);
    error_clear(&all.first.error);
    return status;
}

/* ---- Waiting ---- */

chipd_status chipd_group_drain(chipd_group *group, int64_t timeout_ms) {
    TRY(group_check(group));
    uint64_t deadline = deadline_of_wait(timeout_ms);
    pthread_mutex_lock(&group->lock);
    while (group->in_flight && condition_wait_until(&group->changed, &group->lock, deadline))
        continue;
    chipd_status status = group->in_flight ? CHIPD_PENDING : group_blame(group, &group->undrained);
    if (status != CHIPD_PENDING)
        error_clear(&group->undrained.error);
    pthread_mutex_unlock(&group->lock);
    return status;
}

chipd_status chipd_group_event_fd(chipd_group *group, int *fd) {
    TRY(group_check(group));
    if (!fd)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the descriptor");
    pthread_mutex_lock(&group->lock);
    if (group->event_fd < 0)
        group->event_fd = eventfd(!list_empty(&group->unreported), EFD_CLOEXEC | EFD_NONBLOCK);
    *fd = group->event_fd;
    pthread_mutex_unlock(&group->lock);
    return *fd < 0 ? FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make a descriptor") : CHIPD_OK;
}
