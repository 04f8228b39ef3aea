/* Who is at the other end of a connection. Any thread. */
#pragma once

#include "daemon/supervisor/subject.h"
#include "proto/net/endpoint.h"

#include <nng/nng.h>
#include <sys/types.h>

#define IDENTITY_BYTES (sizeof "subject-" + 2 * SUBJECT_DIGEST_BYTES)

struct peer {
    enum endpoint_kind kind;
    uid_t uid; /* these two: of a local one */
    gid_t gid;
    /* Two peers are one user if this is equal. It is the uid, "anonymous", or "subject-" and the
     * subject's digest, so it is safe as a file's name. */
    char identity[IDENTITY_BYTES];
    char name[CHIPD_MAX_NAME + 1]; /* for people: the uid, "anonymous" or CN=NAME */
    struct subject subject;        /* of its certificate, if it has one */
    char address[64];              /* of one on the network */
};

/* False if nng cannot say. */
bool peer_identify(nng_pipe pipe, enum endpoint_kind kind, struct peer *out);
