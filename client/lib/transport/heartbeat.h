/* Over the network, a peer may vanish without a word. A heartbeat pings the worker from nng's
 * threads, and gives the link up for lost if nothing comes back. */
#pragma once

#include "client/lib/transport/link.h"

struct heartbeat;

/* heartbeat_create() starts to ping. The link is lost after `silence_ms` without any reply. The
 * caller must destroy `*out` after a failure too. */
chipd_status heartbeat_create(struct link *link, uint64_t silence_ms, struct heartbeat **out);

/* heartbeat_destroy() may be called only after link_drain(). It accepts NULL. */
void heartbeat_destroy(struct heartbeat *heartbeat);
