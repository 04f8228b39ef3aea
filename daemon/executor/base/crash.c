#include "daemon/executor/base/crash.h"

#include <signal.h>
#include <sys/prctl.h>

static struct journal *watched;
static _Thread_local enum crash_site own_site = SITE_ELSEWHERE;
static _Thread_local uint64_t own_key;

static void on_crash(int number) {
    uint32_t unknown = SITE_UNKNOWN;
    if (atomic_compare_exchange_strong(&watched->crash_site, &unknown, own_site))
        watched->crash_key = own_key;
    /* A core dump would hold the tenant's data, and hold up the next executor. */
    prctl(PR_SET_DUMPABLE, 0); // NOLINT(bugprone-signal-handler)
    raise(number);
}

void crash_watch(struct journal *journal) {
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGTRAP};
    watched = journal;
    struct sigaction action = {.sa_handler = on_crash,
                               .sa_flags = SA_RESETHAND | SA_NODEFER | SA_ONSTACK};
    struct sigaction before;
    /* A sanitizer has more to say. */
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
}

void crash_watch_thread(char signal_stack[CRASH_STACK_BYTES]) {
    stack_t before;
    if (sigaltstack(NULL, &before) == 0 && before.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = CRASH_STACK_BYTES}, NULL);
}

void crash_set_site(enum crash_site site, uint64_t key) {
    own_site = site;
    own_key = key;
}
