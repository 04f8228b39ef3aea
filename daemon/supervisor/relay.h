/* Passing one connection's nng requests to the executor, through a channel, and the replies back.
 */
#pragma once

#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/tenant.h"

struct relay;

chipd_status relay_create(struct tenant *tenant, uint32_t pipe, struct relay **out);
/* Drops the requests that it holds. Accepts NULL, as does relay_trim(). */
void relay_destroy(struct relay *relay);
/* NULL for NULL. */
struct lane *relay_lane(struct relay *relay);
/* The relay ends the request. */
void relay_send(struct relay *relay, struct request *request, Chipd__Envelope *envelope);
/* The request with that tag, if it has one. Then call watch_cancel(). */
void relay_cancel(struct relay *relay, uint64_t tag);
/* Gives the rings' memory back, if they are empty. */
void relay_trim(struct relay *relay);
