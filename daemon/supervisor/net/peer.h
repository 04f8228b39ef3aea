/* Who is at the other end of a connection. */
#pragma once

#include "daemon/supervisor/net/subject.h"
#include "proto/net/endpoint.h"

#include <nng/nng.h>
#include <sys/types.h>

#define PEER_ADDRESS_BYTES 64
#define IDENTITY_BYTES (sizeof "subject-" + 2 * SUBJECT_DIGEST_BYTES)

struct peer {
    enum endpoint_kind kind;
    uid_t uid; /* Only a local peer has a uid and a gid. Otherwise both are -1. */
    gid_t gid;
    /* Two peers are one user if this is equal. It is the uid, "anonymous", or "subject-" and the
     * subject's digest, so it is safe as a file's name. */
    char identity[IDENTITY_BYTES];
    char name[CHIPD_MAX_NAME + 1];    /* People see this: the uid, "anonymous" or CN=NAME. */
    struct subject subject;           /* It is zeroed unless the peer has a certificate. */
    char address[PEER_ADDRESS_BYTES]; /* It is "" for a local peer. */
};

/* peer_identify() fills `out` for a pipe that was accepted on an address of the given kind. It
 * returns false if nng cannot say who the peer is. Any thread may call it. */
bool peer_identify(nng_pipe pipe, enum endpoint_kind kind, struct peer *out);
