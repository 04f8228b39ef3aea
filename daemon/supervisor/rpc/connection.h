/* Clients' connections over nng, and all that goes when one of them does. */
#pragma once

#include "daemon/supervisor/rpc/attach.h"
#include "daemon/supervisor/rpc/relay.h"
#include "daemon/supervisor/rpc/upload.h"
#include "daemon/supervisor/tenant/tenant_table.h"

/* The requests Release and Bind change the worker's state, which a higher layer owns. Each of these
 * functions takes the request if it succeeds. */
struct device_handlers {
    chipd_status (*release)(void *context, struct request *request, uint64_t drain_ms);
    chipd_status (*bind)(void *context, struct request *request, const char *selector);
    void *context;
};

/* All connections, and what the handlers of their requests need. */
struct connection_table {
    struct worker *worker;
    struct tenant_table *tenants;
    struct device_handlers device_handlers;
    struct listener listener;
    struct map by_pipe;      /* of struct connection */
    struct list open_grants; /* of struct attach_grant */
    struct arena scratch;    /* It holds the request in hand, and is reset for the next. */
};

/* What silence.c knows of a connection over the network. */
struct liveness {
    uint64_t limit_ms; /* It is the setting at the time of connecting, and 0 for a local client. */
    uint64_t silent_ms;
    bool was_heard; /* Something has come from it since the last check. */
    bool pings;     /* The client has promised to ping. */
};

struct connection {
    struct connection_table *table;
    uint32_t pipe;
    struct user *user; /* It is the peer. The connection has a reference to it. */
    gid_t gid;
    char address[PEER_ADDRESS_BYTES];
    bool is_over_quota; /* It was accepted only so that it can be told so. */

    struct tenant *tenant; /* It is NULL until the first request other than a ping. */
    bool is_observer;      /* It is an operator's, and the tenant is another user's. */

    size_t requests, bytes; /* These are in flight, until their replies have left. */
    struct liveness liveness;
    struct relay *relay; /* It is made for the first request that goes to the executor. */
    struct attach_grant grant;
    struct map callables; /* It has a reference to each that it has registered, by hash_key(). */
    struct upload upload;

    struct list closing_link; /* connection_table_close_if() uses these two. */
    struct saved_error closing_reason;
};

/* A function of this type fails, with the reason, if a connection must be closed. */
typedef chipd_status connection_check_fn(struct connection *connection, void *context);

/* connection_table_init() sets up an empty table, whose listener is not open yet. */
void connection_table_init(struct connection_table *table, struct tenant_table *tenants,
                           struct device_handlers device_handlers);

/* connection_table_close_if() closes each connection that fails the check, and logs why. */
void connection_table_close_if(struct connection_table *table, connection_check_fn *check,
                               void *context);

/* connection_create() adds a connection to the table. It returns NULL if memory has run out, or if
 * the peer's user is far over its quota of connections. */
struct connection *connection_create(struct connection_table *table, uint32_t pipe,
                                     const struct peer *peer);

/* connection_destroy() frees a connection whose pipe has closed. It accepts NULL. */
void connection_destroy(struct connection *connection);

/* connection_close() logs the thread's error as the reason, closes the pipe, and frees the
 * connection. */
void connection_close(struct connection *connection);

/* connection_of() returns the connection that a request came from, or NULL if that has gone. */
struct connection *connection_of(const struct request *request);

/* connection_bind() gives a connection its tenant. `user_name` is as user_table_find() takes it, or
 * "" for the peer's own user. Only an operator may name another user. */
chipd_status connection_bind(struct connection *connection, const char *user_name,
                             const char *label);

/* connection_is_operator() returns whether the peer is an operator. */
bool connection_is_operator(const struct connection *connection);

/* connection_check_operator() fails unless the peer is an operator. */
chipd_status connection_check_operator(const struct connection *connection);

/* connection_log() logs an event of a connection, such as "connected". `reason` may be "". */
void connection_log(const struct connection *connection, const char *event, const char *reason);
