/* One client's connection over nng, and all that goes when it does. */
#pragma once

#include "daemon/supervisor/relay.h"
#include "daemon/supervisor/supervisor.h"

/* A connection with more than this unanswered, or unread, is refused as busy. */
#define MAX_CONNECTION_REQUESTS 256
#define MAX_CONNECTION_BYTES (32 * MIB)

/* A callable on its way in. */
struct upload {
    int fd;
    uint8_t hash[CHIPD_HASH_BYTES];
    uint64_t size, received;
};

struct connection {
    struct supervisor *supervisor;
    struct user *user; /* the peer */
    gid_t gid;
    char address[sizeof((struct peer){0}).address];
    bool is_over_quota;
    struct tenant *tenant; /* from its first request on */
    bool only_looks;       /* that is another user's */
    uint32_t pipe;
    size_t requests, bytes; /* until their replies have left */

    /* On the network: */
    uint64_t silent_ms, silence_limit_ms;
    bool was_heard; /* since the last look */
    bool pings;

    struct relay *relay; /* made for the first run */
    uint8_t token[ATTACH_TOKEN_BYTES];
    bool token_is_good;
    struct attachment *attachment;

    struct map callables; /* what it has registered: entries by hash_key() */
    struct upload upload;
    struct saved_error doom; /* these two: within connections_close_if() */
    struct list among_doomed;
};

extern const struct listener_events connection_events;

/* NULL if the request's client has gone. */
struct connection *connection_of(const struct request *request);

/* Closes each connection for which `reason` gives an error, and logs that. */
void connections_close_if(struct supervisor *supervisor,
                          chipd_status (*reason)(struct connection *, void *data), void *data);

/* Gives it its tenant. `name` is as user_find() takes it, or "" for the peer's own. */
chipd_status connection_bind(struct connection *connection, const char *name, const char *label);
chipd_status connection_check_operator(const struct connection *connection);

/* handlers.c. A handler that returns CHIPD_OK has ended the request, or will. */
chipd_status handle_request(struct connection *connection, struct request *request,
                            const Chipd__Request *message);
/* silence.c: a connection over the network from which nothing comes is closed. */
void silence_watch(struct connection *connection);
/* status.c */
chipd_status handle_status(struct connection *connection, struct request *request,
                           const Chipd__Request *message);
chipd_status handle_list_tenants(struct connection *connection, struct request *request,
                                 const Chipd__Request *message);
/* registration.c */
void drop_upload(struct connection *connection);
chipd_status handle_register(struct connection *connection, struct request *request,
                             const Chipd__Request *message);
chipd_status handle_unregister(struct connection *connection, struct request *request,
                               const Chipd__Request *message);
