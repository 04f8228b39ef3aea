/* The watchdog's thread. A handler of a signal may not call the library, so it only wakes the
 * thread, which does. */
#include "client/taskctl/submit/watchdog.h"

#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

/* The watchdog fires this long after the deadline. The worker stops a run at the deadline by
 * itself, and can say more about it. */
#define LATE_SECONDS 0.5

static const int signals[] = {SIGHUP, SIGINT, SIGTERM};

static struct {
    chipd_worker *worker; /* NULL unless the thread has been started and not yet joined. */
    double deadline;
    const char *timeout, *deadline_message;
    sem_t woken; /* A signal posts this, and so does stop(). */
    atomic_bool is_signalled;
    pthread_t thread;
    struct sigaction before[COUNT_OF(signals)];
} watch;

static void on_signal(int number) {
    (void)number;
    watch.is_signalled = true;
    sem_post(&watch.woken);
}

/* watchdog_main() is the thread. It ends at a signal, at the deadline, or when it is stopped. */
static void *watchdog_main(void *unused) {
    double last = watch.deadline + LATE_SECONDS;
    struct timespec until = {(time_t)last, (long)((last - (double)(time_t)last) * 1e9)};
    int result;
    do {
        result = watch.deadline ? sem_clockwait(&watch.woken, CLOCK_MONOTONIC, &until)
                                : sem_wait(&watch.woken);
    } while (result && errno == EINTR);
    bool is_late = result != 0;
    if (is_late)
        outcome_interrupt(CHIPD_ERR_DEADLINE, watch.deadline_message);
    else if (watch.is_signalled)
        outcome_interrupt(CHIPD_ERR_CANCELLED, "the run was cancelled");
    else
        return unused;
    chipd_abandon(watch.worker);
    return unused;
}

static void stop(void *unused) {
    (void)unused;
    if (!watch.worker)
        return;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &watch.before[i], NULL);
    sem_post(&watch.woken);
    pthread_join(watch.thread, NULL);
    watch.worker = NULL;
}

uint64_t watchdog_ms_left(void) {
    if (!watch.deadline)
        return 0;
    double left = watch.deadline - seconds_now();
    if (left <= 0)
        fail(CHIPD_ERR_DEADLINE, "%s", watch.deadline_message);
    return (uint64_t)(left * 1e3) + 1;
}

const char *watchdog_explain(const char *message) {
    if (!watch.deadline)
        return format("%s; --timeout sets another deadline than the worker's", message);
    static const char lead[] = "within its deadline of ";
    const char *found = strstr(message, lead);
    if (!found)
        return message;
    const char *number = found + strlen(lead), *unit = number + strspn(number, "0123456789. ");
    return format("%.*swithin its --timeout of %s%s", (int)(found - message), message,
                  watch.timeout, unit + strspn(unit, "mins"));
}

void watchdog_stop(void) {
    stop(NULL);
    outcome_check_interrupted();
}

void watchdog_start(chipd_worker *worker, double deadline, const char *timeout) {
    assert(!watch.worker);
    watch.deadline = deadline;
    watch.timeout = timeout;
    watch.deadline_message =
        format("the run was not done within its --timeout of %s", timeout ? timeout : "");
    watch.worker = worker;
    sem_init(&watch.woken, 0, 0);
    if (pthread_create(&watch.thread, NULL, watchdog_main, NULL))
        fail(CHIPD_ERR_NO_MEMORY, "cannot start a thread");
    at_end(stop, NULL);
    /* A second signal ends the command at once. A signal that was ignored stays so, as under nohup,
     * except for SIGINT. */
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &watch.before[i]) == 0 &&
            (watch.before[i].sa_handler != SIG_IGN || signals[i] == SIGINT))
            sigaction(signals[i], &action, NULL);
}
