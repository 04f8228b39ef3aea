/* A packet with descriptors. The first byte says how many, and whether the last is sealed; that one
 * holds the message too. No descriptor may be left open. */
#include "control.pb-c.h"
#include "proto/channel/memfd.h"
#include "proto/channel/packet.h"
#include "proto/codec.h"
#include "tests/fuzz/support/fuzz.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define MAX_SENT_FDS 8

static int ends[2];

/* Among the first 64, a bit for each. */
static uint64_t open_descriptors(void) {
    uint64_t bits = 0;
    for (int fd = 0; fd < 64; fd++)
        bits |= (uint64_t)(fcntl(fd, F_GETFD) >= 0) << fd;
    return bits;
}

static void send_raw(struct input packet, size_t count, bool sealed) {
    CLEANUP(close_fd) int fd = sealed ? -1 : memfd_create("fuzz", 0);
    size_t size = packet.size ? packet.size - 1 : 0;
    if (sealed)
        MUST(memfd_make("fuzz", size, &fd));
    MUST(memfd_write(fd, 0, packet.data + 1, size));
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(MAX_SENT_FDS * sizeof fd)];
    } control = {{CMSG_LEN(count * sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    for (size_t i = 0; i < count; i++)
        memcpy(control.bytes + CMSG_LEN(i * sizeof fd), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)packet.data, packet.size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = count ? CMSG_SPACE(count * sizeof fd) : 0};
    REQUIRE(sendmsg(ends[0], &message, 0) == (ssize_t)packet.size);
}

static void receive(const ProtobufCMessageDescriptor *type) {
    CLEANUP(arena_release) struct arena arena = {.limit = MAX_DECODED_BYTES};
    CLEANUP(packet_fds_close) struct packet_fds fds = {0}, fds_again = {0};
    ProtobufCMessage *message, *again;
    if (!accepted(packet_receive(ends[1], &arena, type, &message, &fds)))
        return;
    arena.limit = 0;
    MUST(packet_send(ends[0], message, &fds));
    /* protobuf-c reads a field numbered 0 if its tag is padded, and not as it writes that again. */
    if (accepted(packet_receive(ends[1], &arena, type, &again, &fds_again)))
        REQUIRE(protobuf_c_message_get_packed_size(again) ==
                protobuf_c_message_get_packed_size(message));
    REQUIRE(fds_again.count == fds.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const ProtobufCMessageDescriptor *const types[] = {
        &chipd__request__descriptor, &chipd__reply__descriptor, &chipd__command__descriptor,
        &chipd__event__descriptor};
    if (!ends[0])
        REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
    struct input input = {data, min_u64(size, 64 * KIB)};
    uint64_t choice = take_number(&input, 1), before = open_descriptors();
    send_raw(input, choice % MAX_SENT_FDS, choice & 8);
    receive(types[choice / 16 % COUNT_OF(types)]);
    REQUIRE(open_descriptors() == before);
    return 0;
}
