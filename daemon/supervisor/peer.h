/* Who is at the other end of a connection. Any thread. */
#pragma once

#include "proto/endpoint.h"

#include <nng/nng.h>
#include <sys/types.h>

#define CERTIFIED_PREFIX "CN="

struct peer {
    enum endpoint_kind kind;
    uid_t uid; /* these two: of a local one */
    gid_t gid;
    /* The uid, CN=NAME or "anonymous". Just CN= for a certificate without a usable name. */
    char name[CHIPD_MAX_NAME + 1];
    char address[64]; /* of one on the network */
};

/* False if nng cannot say. */
bool peer_identify(nng_pipe pipe, enum endpoint_kind kind, struct peer *out);
