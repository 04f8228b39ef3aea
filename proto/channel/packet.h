/* One message and a few descriptors over a SOCK_SEQPACKET socket. A message too large for a packet
 * travels in a memfd. Any thread; packets of different threads do not mix.
 *
 * Both calls return CHIPD_PENDING if a non-blocking socket is not ready, and CHIPD_ERR_UNREACHABLE
 * once the other side has gone. */
#pragma once

#include "core/base/arena.h"

#include <chipd/types.h>
#include <protobuf-c/protobuf-c.h>
#include <sys/un.h>

#define PACKET_MAX_FDS 3

struct packet_fds {
    size_t count;
    int fd[PACKET_MAX_FDS];
};

/* `fds` may be NULL, and stays the caller's. */
chipd_status packet_send(int socket, const ProtobufCMessage *message, const struct packet_fds *fds);
/* Sends a Reply with no body, or with the thread's error. */
chipd_status packet_reply(int socket, chipd_status status, const struct packet_fds *fds);
/* Receives such a Reply, and returns its status. */
chipd_status packet_await_reply(int socket, struct packet_fds *fds);
/* The message lives in the arena. The caller closes `fds`, after a failure too. If the process is
 * out of descriptors the message still arrives, with none. */
chipd_status packet_receive(int socket, struct arena *arena, const ProtobufCMessageDescriptor *type,
                            void *message_out, struct packet_fds *fds);
void packet_fds_close(struct packet_fds *fds);

/* Refuses a path that is too long for a Unix socket. */
chipd_status packet_address(const char *path, struct sockaddr_un *address);
