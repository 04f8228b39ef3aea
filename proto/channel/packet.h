/* Sending one message and a few descriptors over a SOCK_SEQPACKET socket. A message that is too
 * large for a packet travels in a memfd. Any thread may send, and packets of different threads do
 * not mix.
 *
 * Sending and receiving block if the socket does. They return CHIPD_PENDING if a non-blocking
 * socket is not ready, and CHIPD_ERR_UNREACHABLE once the other side has gone. */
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

/* packet_send() sends a message with copies of the descriptors. `fds` may be NULL, and stays the
 * caller's. */
chipd_status packet_send(int socket, const ProtobufCMessage *message, const struct packet_fds *fds);
/* packet_reply() sends a Reply that has no body, or the thread's error if `status` is one. */
chipd_status packet_reply(int socket, chipd_status status, const struct packet_fds *fds);
/* packet_await_reply() receives such a Reply, and returns its status. The caller closes `fds`,
 * after a failure too. */
chipd_status packet_await_reply(int socket, struct packet_fds *fds);
/* packet_receive() receives a message into the arena, as codec_decode() does. The caller closes
 * `fds`, after a failure too. If the process is out of descriptors, the message still arrives, with
 * none. */
chipd_status packet_receive(int socket, struct arena *arena, const ProtobufCMessageDescriptor *type,
                            void *message_out, struct packet_fds *fds);
/* packet_fds_close() closes the descriptors and empties the list. It suits CLEANUP(). */
void packet_fds_close(struct packet_fds *fds);

/* packet_address() makes a Unix socket's address. It refuses a path that is too long for one. */
chipd_status packet_address(const char *path, struct sockaddr_un *address);
