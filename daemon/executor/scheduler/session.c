#include "daemon/executor/scheduler/session.h"

#include "daemon/executor/base/events.h"

#include <inttypes.h>
#include <sys/epoll.h>

chipd_status session_get(struct executor *executor, uint64_t id, struct session **out) {
    *out = map_get(&executor->sessions, id);
    if (*out)
        return CHIPD_OK;
    struct session *session = calloc(1, sizeof *session);
    if (!session || map_put(&executor->sessions, id, session)) {
        free(session);
        return FAIL_NO_MEMORY();
    }
    *session = (struct session){.executor = executor, .id = id};
    list_init(&session->hot);
    list_init(&session->backlog);
    list_init(&session->closing);
    list_init(&session->profiles);
    *out = session;
    return CHIPD_OK;
}

chipd_status session_open(struct session *session, struct packet_fds *fds, bool resumed) {
    TRY(channel_open(&session->channel, fds));
    channel_resume_serving(&session->channel);
    session->resumed = resumed;
    /* By its edges, so that the loop never reads a descriptor that the client could make block. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u64 = session->id};
    if (epoll_ctl(session->executor->epoll, EPOLL_CTL_ADD, session->channel.requests.bell, &event))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot watch a channel");
    session_heat(session);
    return CHIPD_OK;
}

void session_heat(struct session *session) {
    if (session->broken || !list_empty(&session->hot))
        return;
    ring_cancel_sleep(&session->channel.requests);
    session->heard = true;
    list_append(&session->executor->hot, &session->hot);
}

void session_break(struct session *session, chipd_status status) {
    session->broken = true;
    list_remove(&session->hot);
    Chipd__Event report = CHIPD__EVENT__INIT;
    report.broken_channel = session->id;
    report_send(&report, status);
}

static void release_buffers(struct map *buffers) {
    struct buffer *buffer;
    MAP_EACH(buffer, buffers)
        buffer_release(buffer);
    map_release(buffers);
}

static void free_if_unused(struct session *session) {
    if (!session->removed || session->ops)
        return;
    channel_close(&session->channel);
    session_drop_profiles(session);
    error_clear(&session->refusal);
    free(session);
}

void session_remove(struct session *session) {
    struct executor *executor = session->executor;
    map_remove(&executor->sessions, session->id);
    list_remove(&session->hot);
    if (session->channel.mapping)
        epoll_ctl(executor->epoll, EPOLL_CTL_DEL, session->channel.requests.bell, NULL);
    decoded_release(&executor->spare_decoded, session->latest);
    release_buffers(&session->shared);
    release_buffers(&session->on_device);
    session->removed = true;
    free_if_unused(session);
}

void session_op_ended(struct session *session) {
    session->ops--;
    free_if_unused(session);
}

static struct map *buffers_in(struct session *session, Chipd__Space space) {
    return space == CHIPD__SPACE__SPACE_SHARED ? &session->shared : &session->on_device;
}

static chipd_status no_such_buffer(const struct session *session, Chipd__Space space, uint64_t id) {
    bool shared = space == CHIPD__SPACE__SPACE_SHARED;
    if (!shared && session->resumed)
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
        buffer_release(buffer);
    return status;
}

chipd_status session_drop_buffer(struct session *session, Chipd__Space space, uint64_t id) {
    struct buffer *buffer = map_remove(buffers_in(session, space), id);
    if (!buffer)
        return no_such_buffer(session, space, id);
    buffer_release(buffer);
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
