/* Accepting peers on the packet socket, and serving their requests Attach, Share and Unshare. */
#include "daemon/supervisor/rpc/attach.h"

#include "daemon/supervisor/net/socket_path.h"

#include <errno.h>
#include <sodium/utils.h>
#include <sys/random.h>
#include <sys/socket.h>

/* With this many peers that have shown no token, the oldest is closed for a new one. */
#define MAX_UNVERIFIED 256
/* Accepting pauses for this long after it has failed. */
#define PAUSE_MS 100

/* One peer of the packet socket. */
struct attachment {
    struct attach_socket *listener;
    int socket;
    uv_poll_t poll;
    struct list unverified_link;
    struct attach_grant *grant; /* It is NULL until the peer has shown a token. */
    struct channel rings;
    struct client_channel channel;
};

static void leave_unverified(struct attachment *attachment) {
    if (list_empty(&attachment->unverified_link))
        return;
    list_remove(&attachment->unverified_link);
    attachment->listener->unverified_count--;
}

static void on_closed(uv_handle_t *poll) {
    free(CONTAINER_OF(poll, struct attachment, poll));
}

static void attachment_destroy(struct attachment *attachment) {
    if (!attachment)
        return;
    leave_unverified(attachment);
    if (attachment->grant)
        attachment->grant->attachment = NULL;
    client_channel_close(&attachment->channel);
    channel_close(&attachment->rings);
    uv_close((uv_handle_t *)&attachment->poll, on_closed);
    close(attachment->socket);
}

/* ---- Grants ---- */

void attach_grant_init(struct attach_grant *grant, uint32_t pipe) {
    *grant = (struct attach_grant){.pipe = pipe};
    list_init(&grant->link);
}

bool attach_grant_issue(struct attach_grant *grant, struct list *open_grants,
                        struct channel_set *channels) {
    list_remove(&grant->link);
    if (grant->attachment || getrandom(grant->token, sizeof grant->token, 0) != sizeof grant->token)
        return false;
    grant->channels = channels;
    list_append(open_grants, &grant->link);
    return true;
}

void attach_grant_release(struct attach_grant *grant) {
    list_remove(&grant->link);
    attachment_destroy(grant->attachment);
}

struct client_channel *attach_grant_channel(const struct attach_grant *grant) {
    return grant->attachment ? &grant->attachment->channel : NULL;
}

/* Uses up a token, and returns its grant. Returns NULL if there is no such token. */
static struct attach_grant *redeem(struct list *open_grants, const ProtobufCBinaryData *token) {
    LIST_EACH(grant, open_grants, struct attach_grant, link) {
        if (token->len == sizeof grant->token &&
            sodium_memcmp(token->data, grant->token, token->len) == 0) {
            list_remove(&grant->link);
            return grant;
        }
    }
    return NULL;
}

/* ---- Requests ---- */

/* Destroys the attachment if the reply cannot be sent. */
static void reply(struct attachment *attachment, chipd_status status,
                  const struct packet_fds *fds) {
    if (packet_reply(attachment->socket, status, fds))
        attachment_destroy(attachment);
}

static void on_shared(void *attachment, chipd_status status) {
    reply(attachment, status, NULL);
}

static chipd_status attach(struct attachment *attachment, const Chipd__Request *request) {
    struct attach_grant *grant = NULL;
    if (request->body_case == CHIPD__REQUEST__BODY_ATTACH)
        grant = redeem(attachment->listener->open_grants, &request->attach->token);
    if (!grant)
        return FAIL(CHIPD_ERR_PROTOCOL, "attach first, with an unused token from a hello");
    assert(!grant->attachment);
    TRY(channel_create(&attachment->rings, MIN_RING_BYTES));
    TRY(client_channel_open(&attachment->channel, grant->channels, &attachment->rings,
                            grant->pipe));
    leave_unverified(attachment);
    attachment->grant = grant;
    grant->attachment = attachment;
    struct packet_fds fds = channel_fds(&attachment->rings);
    reply(attachment, CHIPD_OK, &fds);
    return CHIPD_OK;
}

/* A request that succeeds sends its own reply, if it has one. The caller sends errors. */
static chipd_status serve(struct attachment *attachment, const Chipd__Request *request,
                          struct packet_fds *fds) {
    TRY(codec_check_version(request));
    if (!attachment->grant)
        return attach(attachment, request);
    struct shared_buffers *shared = &attachment->channel.shared;
    if (request->body_case == CHIPD__REQUEST__BODY_UNSHARE) {
        shared_buffers_remove(shared, request->unshare->id);
        return CHIPD_OK;
    }
    if (request->body_case != CHIPD__REQUEST__BODY_SHARE)
        return FAIL(CHIPD_ERR_PROTOCOL, "this socket only shares and unshares buffers");
    if (fds->count != 1)
        return FAIL(CHIPD_ERR_NO_MEMORY, "the buffer's descriptor did not arrive; the worker may "
                                         "have run out of them");
    return shared_buffers_add(shared, request->share, take_fd(&fds->fd[0]), on_shared, attachment);
}

static void on_packet(uv_poll_t *poll, int code, int events) {
    (void)events;
    struct attachment *attachment = CONTAINER_OF(poll, struct attachment, poll);
    CLEANUP(arena_release) struct arena arena = {.limit = MAX_DECODED_BYTES};
    CLEANUP(packet_fds_close) struct packet_fds fds = {0};
    Chipd__Request *request = NULL;
    chipd_status status = CHIPD_ERR_UNREACHABLE;
    if (!code)
        status =
            packet_receive(attachment->socket, &arena, &chipd__request__descriptor, &request, &fds);
    if (!status)
        status = serve(attachment, request, &fds);
    if (!status || status == CHIPD_PENDING)
        return;
    /* A peer that has not attached gets one error, and no second try. */
    bool is_gone = status == CHIPD_ERR_UNREACHABLE;
    if (is_gone || packet_reply(attachment->socket, status, NULL) || !attachment->grant)
        attachment_destroy(attachment);
}

/* ---- Accepting ---- */

static void on_peer(uv_poll_t *poll, int code, int events);

static void on_pause_over(uv_timer_t *timer) {
    struct attach_socket *listener = CONTAINER_OF(timer, struct attach_socket, pause_timer);
    uv_poll_start(&listener->poll, UV_READABLE, on_peer);
}

static void on_peer(uv_poll_t *poll, int code, int events) {
    (void)code, (void)events;
    struct attach_socket *listener = CONTAINER_OF(poll, struct attach_socket, poll);
    CLEANUP(close_fd) int peer = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (peer < 0) {
        /* If the worker is out of descriptors, the socket stays readable and the loop would
         * spin. */
        if (errno != EAGAIN) {
            uv_poll_stop(poll);
            uv_timer_start(&listener->pause_timer, on_pause_over, PAUSE_MS, 0);
        }
        return;
    }
    if (listener->unverified_count == MAX_UNVERIFIED)
        attachment_destroy(LIST_HEAD_OF(&listener->unverified, struct attachment, unverified_link));
    struct attachment *attachment = calloc(1, sizeof *attachment);
    if (!attachment || uv_poll_init(poll->loop, &attachment->poll, peer)) {
        free(attachment);
        return;
    }
    attachment->listener = listener;
    attachment->socket = take_fd(&peer);
    list_append(&listener->unverified, &attachment->unverified_link);
    listener->unverified_count++;
    uv_poll_start(&attachment->poll, UV_READABLE, on_packet);
}

chipd_status attach_socket_open(struct attach_socket *socket, uv_loop_t *loop,
                                const struct endpoint *endpoint, struct list *open_grants) {
    *socket = (struct attach_socket){.open_grants = open_grants};
    list_init(&socket->unverified);
    TRY(socket_path_listen(endpoint->attach_path, endpoint->path, &socket->fd));
    if (uv_poll_init(loop, &socket->poll, socket->fd)) {
        unlink(endpoint->attach_path);
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot watch %s", endpoint->attach_path);
    }
    socket->path = endpoint->attach_path;
    uv_timer_init(loop, &socket->pause_timer);
    uv_poll_start(&socket->poll, UV_READABLE, on_peer);
    return CHIPD_OK;
}

void attach_socket_close(struct attach_socket *socket) {
    if (!socket->path)
        return;
    uv_timer_stop(&socket->pause_timer);
    uv_poll_stop(&socket->poll);
    close_fd(&socket->fd);
    unlink(socket->path);
    socket->path = NULL;
}
