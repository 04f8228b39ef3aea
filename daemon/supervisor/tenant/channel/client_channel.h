/* The channels that a tenant's executor serves. A connection has up to two: one that a local client
 * maps itself (rpc/attach.h), and one into which the supervisor copies the requests that come over
 * nng (rpc/relay.h). The supervisor keeps them, to hand them to the next executor. */
#pragma once

#include "daemon/supervisor/tenant/channel/shared_buffers.h"
#include "daemon/supervisor/tenant/channel/standby.h"
#include "daemon/supervisor/tenant/store/tensors.h"

/* All client channels of one tenant. */
struct channel_set {
    struct user *user;
    struct control *control;
    struct tensor_table *tensors;
    struct standby_poller *poller;
    struct map by_id; /* of struct client_channel */
    uint64_t last_id;
};

/* A relay or an attachment embeds it. A zeroed one is closed. */
struct client_channel {
    struct channel_set *set; /* It is NULL unless the channel is open. */
    uint64_t id;
    const struct channel *rings;
    uint32_t pipe; /* It is the pipe of the channel's connection. */
    struct standby standby;
    struct shared_buffers shared;
    struct open_tensors opened;
    bool was_served;           /* Some executor has been told about it. */
    uint64_t cancelled_before; /* The rings hold it too, but there a client can lower it. */
};

/* channel_set_init() sets up an empty set, which borrows the other arguments. */
void channel_set_init(struct channel_set *set, struct user *user, struct control *control,
                      struct tensor_table *tensors, struct standby_poller *poller);

/* channel_set_release() frees a set whose channels have all been closed. */
void channel_set_release(struct channel_set *set);

/* channel_set_find() returns the channel with the given id, or NULL if it has been closed. */
struct client_channel *channel_set_find(const struct channel_set *set, uint64_t id);

/* channel_set_find_buffer() returns the metadata of a buffer as an executor names it, or NULL. That
 * is the resident tensor `serial`, or if that is 0, the shared buffer `buffer` of a channel. */
struct buffer_metadata *channel_set_find_buffer(const struct channel_set *set, uint64_t serial,
                                                uint64_t channel_id, uint64_t buffer);

/* channel_set_apply_change() records a change that the executor reports, in the channel or in the
 * table of tensors. It may take `*fd`, and then sets that to -1. */
void channel_set_apply_change(struct channel_set *set, const Chipd__Change *change, int *fd);

/* channel_set_send_all() tells a new executor about all channels, their open tensors and their
 * shared buffers. The executor must have been told about the store. */
void channel_set_send_all(struct channel_set *set);

/* channel_set_stand_by() puts all channels on standby, when their executor has gone. */
void channel_set_stand_by(struct channel_set *set);

/* channel_set_fail_unread() fails the requests that no executor has read, and waits for new
 * ones. */
void channel_set_fail_unread(struct channel_set *set, const struct saved_error *error);

/* channel_set_cancel_sent() cancels what all channels have sent so far. Follow it with
 * watch_cancel(). */
void channel_set_cancel_sent(struct channel_set *set);

/* channel_set_close_tensors() closes the resident tensors that any channel has open. */
void channel_set_close_tensors(struct channel_set *set);

/* channel_set_shared_bytes() returns the size of all shared buffers together. */
uint64_t channel_set_shared_bytes(const struct channel_set *set);

/* client_channel_open() adds a channel to the set, and has it served. It borrows `rings`. */
chipd_status client_channel_open(struct client_channel *channel, struct channel_set *set,
                                 const struct channel *rings, uint32_t pipe);

/* client_channel_close() takes it out again, and drops its shared buffers and open tensors. It
 * accepts a channel that is not open. */
void client_channel_close(struct client_channel *channel);

/* client_channel_disconnect() starts to close the channel's connection, for misbehaving. The
 * channel stays open until the loop learns that the connection has gone. */
void client_channel_disconnect(struct client_channel *channel);

/* client_channel_is_disconnected() returns whether client_channel_disconnect() has been called. The
 * channel's doorbells must not be touched after that. */
static inline bool client_channel_is_disconnected(const struct client_channel *channel) {
    return channel->standby.is_disabled;
}

/* client_channel_cancel_forever() cancels all that the channel has sent and will send. Follow it
 * with watch_cancel(). */
void client_channel_cancel_forever(struct client_channel *channel);

/* client_channel_is_cancelled() returns whether the request at a cursor has been cancelled. */
bool client_channel_is_cancelled(const struct client_channel *channel, uint64_t request,
                                 uint64_t cursor);
