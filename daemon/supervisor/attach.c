#include "daemon/supervisor/attach.h"

#include "daemon/supervisor/connection.h"
#include "daemon/supervisor/socket_path.h"

#include <errno.h>
#include <sodium/utils.h>
#include <sys/socket.h>

#define MAX_STRANGERS 256
#define PAUSE_MS 100

struct attachment {
    struct attach_socket *listener;
    int socket;
    uv_poll_t poll;
    struct list stranger;
    struct connection *connection;
    struct channel channel;
    struct lane lane;
};

static void stop_being_stranger(struct attachment *attachment) {
    attachment->listener->stranger_count -= !list_empty(&attachment->stranger);
    list_remove(&attachment->stranger);
}

static void on_closed(uv_handle_t *poll) {
    free(CONTAINER_OF(poll, struct attachment, poll));
}

void attachment_destroy(struct attachment *attachment) {
    if (!attachment)
        return;
    stop_being_stranger(attachment);
    if (attachment->connection)
        attachment->connection->attachment = NULL;
    lane_close(&attachment->lane);
    channel_close(&attachment->channel);
    uv_close((uv_handle_t *)&attachment->poll, on_closed);
    close(attachment->socket);
}

static void reply(struct attachment *attachment, chipd_status status,
                  const struct packet_fds *fds) {
    if (packet_reply(attachment->socket, status, fds))
        attachment_destroy(attachment);
}

static void on_shared(struct lane *lane, chipd_status status) {
    reply(CONTAINER_OF(lane, struct attachment, lane), status, NULL);
}

static struct connection *redeem(struct supervisor *supervisor, const ProtobufCBinaryData *token) {
    struct connection *connection;
    MAP_EACH(connection, &supervisor->connections) {
        if (connection->token_is_good && token->len == sizeof connection->token &&
            sodium_memcmp(token->data, connection->token, token->len) == 0) {
            connection->token_is_good = false;
            return connection;
        }
    }
    return NULL;
}

static chipd_status attach(struct attachment *attachment, const Chipd__Request *request) {
    struct connection *connection =
        request->body_case == CHIPD__REQUEST__BODY_ATTACH
            ? redeem(attachment->listener->supervisor, &request->attach->token)
            : NULL;
    if (!connection)
        return FAIL(CHIPD_ERR_PROTOCOL, "attach first, with an unused token from a hello");
    TRY(channel_create(&attachment->channel, MIN_RING_BYTES));
    attachment->lane = (struct lane){
        .channel = &attachment->channel, .pipe = connection->pipe, .on_shared = on_shared};
    TRY(lane_open(&attachment->lane, connection->tenant));
    stop_being_stranger(attachment);
    attachment->connection = connection;
    connection->attachment = attachment;
    struct packet_fds fds = channel_fds(&attachment->channel);
    reply(attachment, CHIPD_OK, &fds);
    return CHIPD_OK;
}

/* What succeeds sends its own reply, if it has one. */
static chipd_status serve(struct attachment *attachment, const Chipd__Request *request,
                          struct packet_fds *fds) {
    TRY(codec_check_version(request));
    if (!attachment->connection)
        return attach(attachment, request);
    if (request->body_case == CHIPD__REQUEST__BODY_UNSHARE) {
        lane_unshare(&attachment->lane, request->unshare->id);
        return CHIPD_OK;
    }
    if (request->body_case != CHIPD__REQUEST__BODY_SHARE)
        return FAIL(CHIPD_ERR_PROTOCOL, "this socket only shares and unshares buffers");
    if (fds->count != 1)
        return FAIL(CHIPD_ERR_NO_MEMORY, "the buffer's descriptor did not arrive; the worker may "
                                         "have run out of them");
    return lane_share(&attachment->lane, request->share->id, request->share->is_temporary,
                      take_fd(&fds->fd[0]));
}

static void on_packet(uv_poll_t *poll, int code, int events) {
    (void)events;
    struct attachment *attachment = CONTAINER_OF(poll, struct attachment, poll);
    CLEANUP(arena_release) struct arena arena = {.limit = MAX_DECODED_BYTES};
    CLEANUP(packet_fds_close) struct packet_fds fds = {0};
    Chipd__Request *request = NULL;
    chipd_status status = code ? CHIPD_ERR_UNREACHABLE
                               : packet_receive(attachment->socket, &arena,
                                                &chipd__request__descriptor, &request, &fds);
    if (!status)
        status = serve(attachment, request, &fds);
    if (!status || status == CHIPD_PENDING)
        return;
    bool gone = status == CHIPD_ERR_UNREACHABLE;
    if (gone || packet_reply(attachment->socket, status, NULL) || !attachment->connection)
        attachment_destroy(attachment);
}

static void on_peer(uv_poll_t *poll, int code, int events);

static void resume_accepting(uv_timer_t *pause) {
    uv_poll_start(&CONTAINER_OF(pause, struct attach_socket, pause)->poll, UV_READABLE, on_peer);
}

static void on_peer(uv_poll_t *poll, int code, int events) {
    (void)code, (void)events;
    struct attach_socket *listener = CONTAINER_OF(poll, struct attach_socket, poll);
    CLEANUP(close_fd) int peer = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (peer < 0) {
        /* Out of descriptors, the socket stays readable and the loop would spin. */
        if (errno != EAGAIN) {
            uv_poll_stop(poll);
            uv_timer_start(&listener->pause, resume_accepting, PAUSE_MS, 0);
        }
        return;
    }
    if (listener->stranger_count == MAX_STRANGERS)
        attachment_destroy(LIST_HEAD_OF(&listener->strangers, struct attachment, stranger));
    struct attachment *attachment = calloc(1, sizeof *attachment);
    if (!attachment || uv_poll_init(poll->loop, &attachment->poll, peer)) {
        free(attachment);
        return;
    }
    attachment->listener = listener;
    attachment->socket = take_fd(&peer);
    list_append(&listener->strangers, &attachment->stranger);
    listener->stranger_count++;
    uv_poll_start(&attachment->poll, UV_READABLE, on_packet);
}

chipd_status attach_socket_open(struct attach_socket *socket, struct supervisor *supervisor,
                                const struct endpoint *endpoint) {
    *socket = (struct attach_socket){.supervisor = supervisor};
    list_init(&socket->strangers);
    TRY(socket_path_listen(endpoint->attach_path, endpoint->path, &socket->fd));
    if (uv_poll_init(&supervisor->loop, &socket->poll, socket->fd)) {
        unlink(endpoint->attach_path);
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot watch %s", endpoint->attach_path);
    }
    socket->path = endpoint->attach_path;
    uv_timer_init(&supervisor->loop, &socket->pause);
    resume_accepting(&socket->pause);
    return CHIPD_OK;
}

void attach_socket_close(struct attach_socket *socket) {
    if (!socket->path)
        return;
    uv_timer_stop(&socket->pause);
    uv_poll_stop(&socket->poll);
    close_fd(&socket->fd);
    unlink(socket->path);
    socket->path = NULL;
}

struct lane *attachment_lane(struct attachment *attachment) {
    return attachment ? &attachment->lane : NULL;
}
