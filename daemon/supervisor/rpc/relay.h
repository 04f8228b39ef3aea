/* A relay passes one connection's nng requests to the executor through a channel, and passes the
 * replies back. The supervisor is the client of that channel. */
#pragma once

#include "daemon/supervisor/net/listener.h"
#include "daemon/supervisor/tenant/channel/client_channel.h"

struct relay;

/* relay_create() makes a relay for the connection `pipe`, and opens its channel in `channels`. */
chipd_status relay_create(uv_loop_t *loop, struct channel_set *channels, uint32_t pipe,
                          struct relay **out);

/* relay_destroy() closes the channel, and drops the requests that it holds. It accepts NULL. */
void relay_destroy(struct relay *relay);

/* relay_channel() returns the relay's channel, or NULL if `relay` is NULL. */
struct client_channel *relay_channel(struct relay *relay);

/* relay_send() takes a request, and ends it when the executor has replied. `envelope` is the
 * request's own, and may be NULL. */
void relay_send(struct relay *relay, struct request *request, Chipd__Envelope *envelope);

/* relay_cancel() cancels the requests with the given tag. Follow it with watch_cancel(). */
void relay_cancel(struct relay *relay, uint64_t tag);

/* relay_trim() gives the rings' memory back, if they are empty. It accepts NULL. */
void relay_trim(struct relay *relay);
