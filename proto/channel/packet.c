/* A packet is one byte that says where the message is, and then the message if it fits. */
#include "proto/channel/packet.h"

#include "core/base/error.h"
#include "proto/channel/memfd.h"
#include "proto/codec.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define PACKET_BYTES (4 * KIB)

/* A packet's first byte. */
enum {
    MESSAGE_FOLLOWS = 1,
    MESSAGE_IN_LAST_FD = 2
};

union control {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE((PACKET_MAX_FDS + 1) * sizeof(int))];
};

/* socket_failure() turns errno into a status. */
static chipd_status socket_failure(void) {
    if (errno == EAGAIN)
        return CHIPD_PENDING;
    bool gone = errno == EPIPE || errno == ECONNRESET;
    return FAIL_ERRNO(gone ? CHIPD_ERR_UNREACHABLE : CHIPD_ERR_NO_MEMORY, "the socket failed");
}

/* spill() packs a message into a new memfd, which the caller closes after a failure too. */
static chipd_status spill(const ProtobufCMessage *message, size_t size, int *fd) {
    TRY(memfd_make("chipd-message", size, fd));
    uint8_t *bytes = malloc(size);
    if (!bytes)
        return FAIL_NO_MEMORY();
    chipd_status status = memfd_write(*fd, 0, bytes, protobuf_c_message_pack(message, bytes));
    free(bytes);
    return status;
}

chipd_status packet_send(int socket, const ProtobufCMessage *message,
                         const struct packet_fds *fds) {
    assert(!fds || fds->count <= PACKET_MAX_FDS);
    int all[PACKET_MAX_FDS + 1];
    size_t count = 0;
    for (; fds && count < fds->count; count++)
        all[count] = fds->fd[count];

    uint8_t bytes[PACKET_BYTES];
    struct iovec content = {bytes, 1};
    CLEANUP(close_fd) int spilled = -1;
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size < sizeof bytes) {
        bytes[0] = MESSAGE_FOLLOWS;
        content.iov_len += protobuf_c_message_pack(message, bytes + 1);
    } else {
        bytes[0] = MESSAGE_IN_LAST_FD;
        TRY(spill(message, size, &spilled));
        all[count++] = spilled;
    }

    union control control = {.bytes = {0}};
    struct msghdr packet = {.msg_iov = &content, .msg_iovlen = 1};
    if (count) {
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(count * sizeof(int));
        control.aligned.cmsg_level = SOL_SOCKET;
        control.aligned.cmsg_type = SCM_RIGHTS;
        control.aligned.cmsg_len = CMSG_LEN(count * sizeof(int));
        memcpy(control.bytes + CMSG_LEN(0), all, count * sizeof(int));
    }
    if (TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0)
        return socket_failure();
    return CHIPD_OK;
}

/* collect_fds() takes a packet's descriptors. The last goes to `*spilled`, unless that is NULL. It
 * closes any that are too many, and all of them if some were lost on the way. */
static void collect_fds(struct msghdr *packet, struct packet_fds *fds, int *spilled) {
    struct cmsghdr *header = CMSG_FIRSTHDR(packet);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return;
    size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    bool whole = !(packet->msg_flags & MSG_CTRUNC);
    for (size_t i = 0; i < count; i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        if (whole && spilled && i + 1 == count)
            *spilled = fd;
        else if (whole && fds->count < PACKET_MAX_FDS)
            fds->fd[fds->count++] = fd;
        else
            close(fd);
    }
}

static chipd_status decode_spilled(int fd, struct arena *arena,
                                   const ProtobufCMessageDescriptor *type, void *message_out) {
    uint64_t size;
    TRY(memfd_measure(fd, &size));
    void *bytes = arena_alloc(arena, size);
    if (!bytes || pread(fd, bytes, size, 0) != (ssize_t)size)
        return FAIL(CHIPD_ERR_LIMIT, "a %s is too large to read", type->name);
    return codec_decode(arena, type, bytes, size, message_out);
}

chipd_status packet_receive(int socket, struct arena *arena, const ProtobufCMessageDescriptor *type,
                            void *message_out, struct packet_fds *fds) {
    fds->count = 0;
    uint8_t bytes[PACKET_BYTES];
    struct iovec content = {bytes, sizeof bytes};
    union control control;
    struct msghdr packet = {.msg_iov = &content,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
    if (size < 0)
        return socket_failure();
    CLEANUP(close_fd) int spilled = -1;
    collect_fds(&packet, fds, size && bytes[0] == MESSAGE_IN_LAST_FD ? &spilled : NULL);
    if (!size)
        return FAIL(CHIPD_ERR_UNREACHABLE, "the other side closed the socket");
    if (spilled >= 0)
        return decode_spilled(spilled, arena, type, message_out);
    if (bytes[0] != MESSAGE_FOLLOWS || packet.msg_flags & MSG_TRUNC)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: not a packet of this protocol");
    return codec_decode(arena, type, bytes + 1, (size_t)size - 1, message_out);
}

chipd_status packet_reply(int socket, chipd_status status, const struct packet_fds *fds) {
    Chipd__Error error;
    Chipd__Reply reply = codec_reply(status, &error);
    return packet_send(socket, &reply.base, fds);
}

chipd_status packet_await_reply(int socket, struct packet_fds *fds) {
    CLEANUP(arena_release) struct arena arena = {.limit = MAX_DECODED_BYTES};
    Chipd__Reply *reply = NULL;
    TRY(packet_receive(socket, &arena, &chipd__reply__descriptor, &reply, fds));
    return codec_reply_status(reply);
}

void packet_fds_close(struct packet_fds *fds) {
    while (fds->count)
        close_fd(&fds->fd[--fds->count]);
}

chipd_status packet_address(const char *path, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path)
        return FAIL(CHIPD_ERR_LIMIT, "the socket path %s is over the limit of %zu bytes", path,
                    sizeof address->sun_path - 1);
    memcpy(address->sun_path, path, strlen(path));
    return CHIPD_OK;
}
