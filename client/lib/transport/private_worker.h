/* A private worker is a daemon that this process starts for itself, on a host where none runs. It
 * exits when this process stops it or dies. */
#pragma once

#include "proto/net/endpoint.h"

#include <sys/types.h>

struct private_worker {
    pid_t pid;    /* 0 if there is none */
    int lifeline; /* a socket; the daemon exits when this end closes */
};

/* private_worker_start() blocks until the daemon listens, and fills in where. `device` is a
 * selector, or NULL. After a failure there is nothing to stop. */
chipd_status private_worker_start(struct private_worker *worker, const char *device,
                                  struct endpoint *endpoint);

/* private_worker_stop() blocks until the daemon and its executor have gone. It accepts a zeroed
 * struct. */
void private_worker_stop(struct private_worker *worker);
