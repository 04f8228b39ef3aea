/* A worker of our own, for a host where none runs. It exits when we stop it or die. */
#pragma once

#include "proto/net/endpoint.h"

#include <sys/types.h>

struct private_worker {
    pid_t pid; /* 0 if there is none */
    int lifeline;
};

/* Returns when it listens. `device` may be NULL. After a failure there is nothing to stop. */
chipd_status private_worker_start(struct private_worker *worker, const char *device,
                                  struct endpoint *endpoint);
/* Returns when it and its executor have gone. Harmless on a zeroed one. */
void private_worker_stop(struct private_worker *worker);
