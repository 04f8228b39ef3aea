/* What an executor prints. It comes through a pipe and goes to the log, as plain text and under the
 * executor's name, so that it cannot pass for the supervisor's own or reach a terminal. */
#pragma once

#include "daemon/shared/log.h"

struct output {
    int fd;
    bool is_raw; /* a private worker's goes to its client's stderr as it is */
    char name[2 * CHIPD_MAX_NAME + 32]; /* such as "tenant 1000 prints" */
    struct log_tenant about;
    char line[1024];
    size_t length;
    uint64_t second, lines; /* that have come in it */
};

/* Takes what is there, up to a pipe's worth. False once the pipe has closed. */
bool output_relay(struct output *output);
