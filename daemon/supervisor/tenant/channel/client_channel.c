/* Opening and closing client channels, and passing them between executors and the standby. */
#include "daemon/supervisor/tenant/channel/client_channel.h"

#include "daemon/supervisor/net/listener.h"

/* The executor's loop has its own uses for lower ids. */
#define FIRST_CHANNEL_ID 16

/* ---- One channel ---- */

static Chipd__Command command_about(const struct client_channel *channel,
                                    Chipd__Command__Kind kind) {
    Chipd__Command command = CHIPD__COMMAND__INIT;
    command.kind = kind;
    command.channel = channel->id;
    command.resumed = channel->was_served;
    return command;
}

static void send_to_executor(struct client_channel *channel) {
    standby_stop(&channel->standby);
    shared_buffers_send_all(&channel->shared);
    Chipd__Command command = command_about(channel, CHIPD__COMMAND__KIND__ADD_CHANNEL);
    struct packet_fds fds = channel_fds(channel->rings);
    control_send(channel->set->control, &command, &fds);
    channel->was_served = true;
}

static void on_requested(struct standby *standby) {
    control_need_executor(CONTAINER_OF(standby, struct client_channel, standby)->set->control);
}

static void on_broken(struct standby *standby) {
    client_channel_disconnect(CONTAINER_OF(standby, struct client_channel, standby));
}

chipd_status client_channel_open(struct client_channel *channel, struct channel_set *set,
                                 const struct channel *rings, uint32_t pipe) {
    static const struct standby_events events = {on_requested, on_broken};
    assert(!channel->set);
    uint64_t id = ++set->last_id;
    TRY(map_put(&set->by_id, id, channel));
    *channel = (struct client_channel){.set = set, .id = id, .rings = rings, .pipe = pipe};
    standby_init(&channel->standby, set->poller, rings, &events);
    shared_buffers_init(&channel->shared, set->user, set->control, id);
    if (set->control->executor)
        send_to_executor(channel);
    else
        standby_start(&channel->standby);
    return CHIPD_OK;
}

void client_channel_close(struct client_channel *channel) {
    if (!channel->set)
        return;
    Chipd__Command command = command_about(channel, CHIPD__COMMAND__KIND__REMOVE_CHANNEL);
    control_send(channel->set->control, &command, NULL);
    standby_stop(&channel->standby);
    open_tensors_close_all(&channel->opened);
    shared_buffers_release(&channel->shared);
    map_remove(&channel->set->by_id, channel->id);
    channel->set = NULL;
}

void client_channel_disconnect(struct client_channel *channel) {
    standby_disable(&channel->standby);
    listener_disconnect(channel->pipe);
}

static void cancel_before(struct client_channel *channel, uint64_t cursor) {
    channel->cancelled_before = max_u64(channel->cancelled_before, cursor);
    channel_cancel_before(channel->rings, channel->cancelled_before);
}

void client_channel_cancel_forever(struct client_channel *channel) {
    cancel_before(channel, UINT64_MAX);
}

bool client_channel_is_cancelled(const struct client_channel *channel, uint64_t request,
                                 uint64_t cursor) {
    return cursor < channel->cancelled_before ||
           channel_is_cancelled(channel->rings, request, cursor);
}

/* ---- All channels of a tenant ---- */

void channel_set_init(struct channel_set *set, struct user *user, struct control *control,
                      struct tensor_table *tensors, struct standby_poller *poller) {
    *set = (struct channel_set){.user = user,
                                .control = control,
                                .tensors = tensors,
                                .poller = poller,
                                .last_id = FIRST_CHANNEL_ID - 1};
}

void channel_set_release(struct channel_set *set) {
    assert(!set->by_id.count);
    map_release(&set->by_id);
}

struct client_channel *channel_set_find(const struct channel_set *set, uint64_t id) {
    return map_get(&set->by_id, id);
}

struct buffer_metadata *channel_set_find_buffer(const struct channel_set *set, uint64_t serial,
                                                uint64_t channel_id, uint64_t buffer) {
    if (serial)
        return tensor_table_find(set->tensors, serial);
    const struct client_channel *channel = channel_set_find(set, channel_id);
    return channel ? shared_buffers_find(&channel->shared, buffer) : NULL;
}

void channel_set_apply_change(struct channel_set *set, const Chipd__Change *change, int *fd) {
    if (change->kind == CHIPD__CHANGE__KIND__MARKED) {
        struct buffer_metadata *metadata =
            channel_set_find_buffer(set, change->serial, change->channel, change->buffer);
        if (metadata)
            metadata_read_marks(metadata, change);
        return;
    }
    struct client_channel *channel = channel_set_find(set, change->channel);
    tensor_table_apply(set->tensors, change, channel ? &channel->opened : NULL, fd);
}

void channel_set_send_all(struct channel_set *set) {
    struct client_channel *channel;
    MAP_EACH(channel, &set->by_id)
        open_tensors_send_all(&channel->opened, set->control, channel->id);
    MAP_EACH(channel, &set->by_id)
        send_to_executor(channel);
}

void channel_set_stand_by(struct channel_set *set) {
    assert(!set->control->executor);
    struct client_channel *channel;
    MAP_EACH(channel, &set->by_id) {
        standby_wake_client(&channel->standby);
        standby_start(&channel->standby);
    }
}

void channel_set_fail_unread(struct channel_set *set, const struct saved_error *error) {
    assert(!set->control->executor);
    struct client_channel *channel;
    MAP_EACH(channel, &set->by_id) {
        standby_fail_unread(&channel->standby, error);
        standby_start(&channel->standby);
    }
}

void channel_set_cancel_sent(struct channel_set *set) {
    struct client_channel *channel;
    MAP_EACH(channel, &set->by_id)
        cancel_before(channel, channel->rings->requests.state->written);
}

void channel_set_close_tensors(struct channel_set *set) {
    struct client_channel *channel;
    MAP_EACH(channel, &set->by_id)
        open_tensors_close_all(&channel->opened);
}

uint64_t channel_set_shared_bytes(const struct channel_set *set) {
    uint64_t bytes = 0;
    const struct client_channel *channel;
    MAP_EACH(channel, &set->by_id)
        bytes += channel->shared.bytes;
    return bytes;
}
