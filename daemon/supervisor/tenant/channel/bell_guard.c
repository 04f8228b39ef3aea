/* The timer and the signal handler that interrupt a call on a doorbell. */
#include "daemon/supervisor/tenant/channel/bell_guard.h"

#include "core/base/clock.h"
#include "core/base/error.h"

#include <errno.h>
#include <signal.h>

#define PERIOD_NS (20 * NS_PER_MS)

static timer_t timer;
static volatile sig_atomic_t is_guarding, is_armed, has_fired;

/* A period of 0 stops the timer. */
static void set_period(uint64_t ns) {
    is_armed = ns != 0;
    struct itimerspec times = {.it_interval = clock_timespec(ns), .it_value = clock_timespec(ns)};
    timer_settime(timer, 0, &times, NULL);
}

/* Setting a timer costs a virtual machine microseconds. So the end of a span leaves the timer
 * running, and it stops itself when it fires outside a span. */
static void on_timer(int number) {
    (void)number;
    has_fired = true;
    if (!is_guarding)
        set_period(0);
}

chipd_status bell_guard_init(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM};
    event._sigev_un._tid = gettid();
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    /* Without SA_RESTART, an interrupted call fails with EINTR. */
    if (sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL) ||
        timer_create(CLOCK_MONOTONIC, &event, &timer))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot make a timer");
    return CHIPD_OK;
}

void bell_guard_begin(void) {
    assert(!is_guarding);
    is_guarding = true;
    if (!is_armed)
        set_period(PERIOD_NS);
    has_fired = false;
    errno = 0;
}

bool bell_guard_has_tripped(void) {
    return has_fired && errno == EINTR;
}

bool bell_guard_end(void) {
    is_guarding = false;
    return bell_guard_has_tripped();
}
