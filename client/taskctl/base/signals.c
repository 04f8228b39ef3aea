/* The handlers of signals that would end the command. */
#include "client/taskctl/base/signals.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"

#include <signal.h>
#include <unistd.h>

/* A path that is to be removed. The handlers of signals walk the list of these. */
struct temporary {
    const char *path;
    struct temporary *earlier;
};

static struct temporary *volatile temporaries;

static void remove_latest(void *unused) {
    (void)unused;
    if (unlink(temporaries->path))
        rmdir(temporaries->path);
    temporaries = temporaries->earlier;
}

/* on_signal() removes the temporary files, and then lets the signal end the process. */
static void on_signal(int number) {
    while (temporaries)
        remove_latest(NULL);
    raise(number);
}

void signals_remove_at_end(const char *path) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ};
    struct sigaction before, action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
    /* A signal that is ignored, or that has a handler, is left as it is. */
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    struct temporary *temporary = allocate(sizeof *temporary);
    *temporary = (struct temporary){path, temporaries};
    temporaries = temporary;
    at_end(remove_latest, NULL);
}

static void on_file_gone(int number) {
    static const char message[] =
        "taskctl: a file was cut short, or could not be read, while in use\n";
    (void)number;
    while (temporaries)
        remove_latest(NULL);
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_BAD_INPUT);
}

void signals_catch_bus_errors(void) {
    signal(SIGBUS, on_file_gone);
}

/* The signal that has been held back, or 0. */
static volatile sig_atomic_t deferred;

static void defer(int number) {
    deferred = number;
}

static const int deferred_signals[] = {SIGHUP, SIGINT, SIGTERM};
static struct sigaction actions_before[COUNT_OF(deferred_signals)];

void signals_defer(void) {
    struct sigaction deferring = {.sa_handler = defer, .sa_flags = SA_RESTART | SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(deferred_signals); i++)
        sigaction(deferred_signals[i], &deferring, &actions_before[i]);
}

void signals_resume(void) {
    for (size_t i = 0; i < COUNT_OF(deferred_signals); i++)
        sigaction(deferred_signals[i], &actions_before[i], NULL);
    if (deferred)
        raise(deferred);
}
