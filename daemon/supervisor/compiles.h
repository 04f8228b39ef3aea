/* The callables that are being compiled for Register requests, and those requests' deadlines. */
#pragma once

#include "daemon/supervisor/tenant.h"

/* Has the executor load a callable that is new in the registry. `on_loaded` is called once, later,
 * for each waiter. After a failure the entry goes. */
void compiles_begin(struct registered *callable,
                    void (*on_loaded)(struct request *, struct registered *, chipd_status));
/* `timeout_ms` may be 0. */
void compiles_add_waiter(struct registered *callable, struct request *request, uint64_t timeout_ms);
/* Fails the waiters of one connection, or with 0, of all. */
void compiles_cancel(struct tenant *tenant, uint32_t pipe);
/* Those that the executor does not have yet, unless they are held back. */
void compiles_send_due(struct tenant *tenant);
/* Says whether to call it again soon. */
bool compiles_look(struct tenant *tenant, uint64_t now);
/* When the executor has gone: those that nobody waits for are not tried again. */
void compiles_drop_unwanted(struct tenant *tenant);
