/* What an executor prints. It comes through a pipe and goes to the log, as plain text and under the
 * executor's name, so that it cannot pass for the supervisor's own or reach a terminal. */
#pragma once

#include "daemon/shared/log.h"

struct output {
    int fd;      /* It is the reading end of the pipe. */
    bool is_raw; /* A private worker passes the bytes to its client's stderr as they are. */
    char prefix[2 * CHIPD_MAX_NAME + 32]; /* such as "tenant 1000 prints" */
    struct log_tenant about;
    char line[1024]; /* It holds the line so far. A longer line is split. */
    size_t length;
    uint64_t second, lines_in_second; /* These limit the rate. */
};

/* output_init() sets up the output of a spare executor. The caller then sets `fd`, and owns it. */
void output_init(struct output *output, bool is_raw);

/* output_set_tenant() logs all further lines under a tenant's name. */
void output_set_tenant(struct output *output, const char *name, const struct log_tenant *about);

/* output_forward() logs what is in the pipe, up to a pipe's worth, and does not block. It returns
 * false once the pipe has closed. */
bool output_forward(struct output *output);
