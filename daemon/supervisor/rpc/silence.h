/* Closing connections over the network from which nothing comes any more. */
#pragma once

#include "daemon/supervisor/rpc/connection.h"

struct silence_timer {
    uv_timer_t timer;
    struct connection_table *connections;
};

/* silence_timer_init() sets up a timer, which runs only while there are such connections. */
void silence_timer_init(struct silence_timer *silence, struct connection_table *connections);

/* silence_timer_add() gives a new connection over the network its limit, and starts checking it. */
void silence_timer_add(struct silence_timer *silence, struct connection *connection);
