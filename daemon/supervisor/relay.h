/* Passing one connection's nng requests to the executor, through a channel, and the replies back.
 */
#pragma once

#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/tenant.h"

struct relay;

chipd_status relay_create(struct tenant *tenant, uint32_t pipe, struct relay **out);
/* Drops the requests that it holds. Accepts NULL, as does relay_trim(). */
void relay_destroy(struct relay *relay);
/* 0 for NULL. */
uint64_t relay_lane(const struct relay *relay);
/* The relay ends the request. */
void relay_send(struct relay *relay, struct request *request);
/* Gives the rings' memory back, if they are empty. */
void relay_trim(struct relay *relay);
