/* The public call that registers a callable with all members at once, on a thread for each. The
 * first failure interrupts the other threads. */
#include "client/lib/api/register.h"

#include "client/lib/base/process.h"
#include "client/lib/base/wait.h"
#include "client/lib/group/group.h"

#include <stdatomic.h>

/* What the threads of one call share. */
struct group_registration {
    const chipd_callable *callable;
    uint64_t timeout_ms;
    atomic_bool has_failed;
    struct member_failure failure; /* only the thread that sets `has_failed` writes this */
    pthread_mutex_t lock;          /* guards each registrar's `is_done` */
    pthread_cond_t changed;
};

/* The thread for one member. */
struct registrar {
    struct group_registration *all;
    chipd_worker *worker;
    size_t member;
    pthread_t thread;
    bool is_done;
};

/* note_failure() keeps the thread's error, if this is the first failure. */
static void note_failure(struct group_registration *all, size_t member, chipd_status status) {
    if (atomic_exchange(&all->has_failed, true))
        return;
    error_save(&all->failure.error, status);
    all->failure.member = member;
}

static bool has_any_failed(void *data) {
    struct group_registration *all = data;
    return all->has_failed;
}

static void *run_registrar(void *data) {
    struct registrar *registrar = data;
    struct group_registration *all = registrar->all;
    chipd_watch_interrupts(has_any_failed, all);
    chipd_status status =
        chipd_register_within(registrar->worker, all->callable, all->timeout_ms, NULL);
    if (status)
        note_failure(all, registrar->member, status);
    pthread_mutex_lock(&all->lock);
    registrar->is_done = true;
    pthread_cond_signal(&all->changed);
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

/* join_registrar() counts an interrupt of the calling thread as a failure of this member. */
static void join_registrar(struct registrar *registrar) {
    struct group_registration *all = registrar->all;
    struct wait wait = wait_interruptibly_until(NEVER);
    pthread_mutex_lock(&all->lock);
    while (!registrar->is_done)
        if (wait_on(&wait, &all->changed, &all->lock) == WAIT_INTERRUPTED)
            note_failure(all, registrar->member, FAIL(CHIPD_ERR_CANCELLED, "it was interrupted"));
    pthread_mutex_unlock(&all->lock);
    pthread_join(registrar->thread, NULL);
}

chipd_status chipd_group_register(chipd_group *group, const chipd_callable *callable,
                                  uint64_t timeout_ms) {
    TRY(group_check(group));
    if (!callable)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no callable");
    struct registrar *registrars = calloc(group->count, sizeof *registrars);
    if (!registrars)
        return FAIL_NO_MEMORY();
    struct group_registration all = {.callable = callable,
                                     .timeout_ms = timeout_ms,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    size_t started = 0;
    for (size_t i = 0; i < group->count && !all.has_failed; i++) {
        if (worker_has_callable(group->members[i], callable, NULL))
            continue;
        struct registrar *next = &registrars[started];
        *next = (struct registrar){.all = &all, .worker = group->members[i], .member = i};
        chipd_status status = thread_start(&next->thread, run_registrar, next);
        if (status)
            note_failure(&all, i, status);
        else
            started++;
    }
    for (size_t i = 0; i < started; i++)
        join_registrar(&registrars[i]);
    free(registrars);
    chipd_status status = group_raise(group, &all.failure);
    error_clear(&all.failure.error);
    return status;
}
