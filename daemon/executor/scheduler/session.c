#include "daemon/executor/scheduler/session.h"

#include "daemon/executor/base/events.h"

#include <inttypes.h>

chipd_status session_get(struct scheduler *scheduler, uint64_t id, struct session **out) {
    *out = map_get(&scheduler->sessions, id);
    if (*out)
        return CHIPD_OK;
    struct session *session = malloc(sizeof *session);
    if (!session || map_put(&scheduler->sessions, id, session)) {
        free(session);
        return FAIL_NO_MEMORY();
    }
    *session = (struct session){
        .scheduler = scheduler, .id = id, .state = SESSION_ANNOUNCED, .admission.id = id};
    list_init(&session->polling.link);
    list_init(&session->backlog);
    list_init(&session->deferred);
    list_init(&session->profiles.profiles);
    *out = session;
    return CHIPD_OK;
}

chipd_status session_open(struct session *session, struct packet_fds *fds, bool is_resumed) {
    assert(session->state == SESSION_ANNOUNCED);
    TRY(channel_open(&session->channel, fds));
    channel_resume_serving(&session->channel);
    session->state = SESSION_OPEN;
    session->is_resumed = is_resumed;
    return CHIPD_OK;
}

void session_break(struct session *session, chipd_status status) {
    assert(session->state == SESSION_OPEN);
    session->state = SESSION_BROKEN;
    list_remove(&session->polling.link);
    event_send_broken_channel(session->id, status);
}

static void release_buffers(struct map *buffers) {
    struct buffer *buffer;
    MAP_EACH(buffer, buffers)
        buffer_unref(buffer);
    map_release(buffers);
}

static void free_if_unused(struct session *session) {
    if (session->state != SESSION_REMOVED || session->ops)
        return;
    channel_close(&session->channel);
    profile_store_clear(&session->profiles);
    error_clear(&session->durable.refusal);
    free(session);
}

void session_remove(struct session *session) {
    assert(list_empty(&session->backlog) && list_empty(&session->deferred) &&
           list_empty(&session->polling.link));
    struct scheduler *scheduler = session->scheduler;
    map_remove(&scheduler->sessions, session->id);
    decoded_unref(&scheduler->spare_requests, session->latest_request);
    release_buffers(&session->shared);
    release_buffers(&session->on_device);
    session->state = SESSION_REMOVED;
    free_if_unused(session);
}

void session_op_ended(struct session *session) {
    assert(session->ops);
    session->ops--;
    free_if_unused(session);
}

static struct map *buffers_in(struct session *session, Chipd__Space space) {
    return space == CHIPD__SPACE__SPACE_SHARED ? &session->shared : &session->on_device;
}

static chipd_status no_such_buffer(const struct session *session, Chipd__Space space, uint64_t id) {
    bool shared = space == CHIPD__SPACE__SPACE_SHARED;
    if (!shared && session->is_resumed)
        return FAIL(CHIPD_ERR_DATA_LOST,
                    "there is no device buffer %" PRIu64 ": it has gone with an executor", id);
    return FAIL(CHIPD_ERR_NOT_FOUND, "there is no %s buffer %" PRIu64, shared ? "shared" : "device",
                id);
}

chipd_status session_add_buffer(struct session *session, uint64_t id, struct buffer *buffer) {
    struct map *buffers = buffer->host ? &session->shared : &session->on_device;
    chipd_status status = map_get(buffers, id)
                              ? FAIL(CHIPD_ERR_ARGUMENT, "buffer %" PRIu64 " exists already", id)
                              : map_put(buffers, id, buffer);
    if (status)
        buffer_unref(buffer);
    return status;
}

chipd_status session_drop_buffer(struct session *session, Chipd__Space space, uint64_t id) {
    struct buffer *buffer = map_remove(buffers_in(session, space), id);
    if (!buffer)
        return no_such_buffer(session, space, id);
    buffer_unref(buffer);
    return CHIPD_OK;
}

chipd_status session_find_place(struct session *session, const Chipd__Place *place,
                                struct buffer **out) {
    *out = NULL;
    if (!place || place->space == CHIPD__SPACE__SPACE_PAYLOAD)
        return CHIPD_OK;
    if ((unsigned)place->space > CHIPD__SPACE__SPACE_TEMPORARY)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: %d is not a space", (int)place->space);
    *out = map_get(buffers_in(session, place->space), place->buffer);
    return *out ? CHIPD_OK : no_such_buffer(session, place->space, place->buffer);
}
