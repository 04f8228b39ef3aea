/* Noticing forks, and starting threads. */
#include "client/lib/base/process.h"

#include "core/base/error.h"

#include <signal.h>

static bool is_forked_child;

static void on_fork(void) {
    is_forked_child = true;
}

static void install_fork_handler(void) {
    pthread_atfork(NULL, NULL, on_fork);
}

void fork_watch(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_fork_handler);
}

chipd_status fork_check(void) {
    if (is_forked_child)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "a process that forks after it has connected cannot reach "
                    "workers from the child; have the child exec a new program, or have the parent "
                    "connect only after the fork");
    return CHIPD_OK;
}

chipd_status thread_start(pthread_t *thread, void *(*work)(void *), void *data) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, work, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? FAIL(CHIPD_ERR_NO_MEMORY, "cannot start a thread") : CHIPD_OK;
}
