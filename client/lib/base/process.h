/* Living in somebody else's process: its forks and its signals. Any thread may call these. */
#pragma once

#include <chipd/chipd.h>

#include <pthread.h>

/* fork_watch() makes fork_check() fail in the children of all later forks. */
void fork_watch(void);

/* fork_check() fails in the child of a fork that came after fork_watch(). nng would abort there,
 * and the connections are still the parent's. */
chipd_status fork_check(void);

/* thread_start() starts a thread that blocks all signals, since those are meant for the program. */
chipd_status thread_start(pthread_t *thread, void *(*work)(void *), void *data);
