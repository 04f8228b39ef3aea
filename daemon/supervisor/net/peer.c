/* Asking nng for a peer's uid, address and certificate. */
#include "daemon/supervisor/net/peer.h"

#include "core/base/text.h"
#include "daemon/supervisor/net/nng_workarounds.h"

#include <arpa/inet.h>
#include <sodium/utils.h>
#include <stdio.h>
#include <string.h>

static bool read_certificate(nng_pipe pipe, struct peer *peer) {
#if CHIPD_TLS
    const mbedtls_x509_crt *certificate = workaround_peer_certificate(pipe);
    if (certificate) {
        subject_read(&certificate->subject, &peer->subject);
        struct text name = {.buffer = peer->name, .capacity = sizeof peer->name};
        text_add(&name, "CN=%s", peer->subject.common_name);
        sodium_bin2hex(stpcpy(peer->identity, "subject-"), 2 * SUBJECT_DIGEST_BYTES + 1,
                       peer->subject.digest, SUBJECT_DIGEST_BYTES);
        return true;
    }
#endif
    (void)pipe, (void)peer;
    return false;
}

bool peer_identify(nng_pipe pipe, enum endpoint_kind kind, struct peer *out) {
    *out = (struct peer){.kind = kind,
                         .uid = (uid_t)-1,
                         .gid = (gid_t)-1,
                         .identity = "anonymous",
                         .name = "anonymous"};
    if (kind == ENDPOINT_LOCAL) {
        uint64_t uid, gid;
        if (nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_UID, &uid) ||
            nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_GID, &gid))
            return false;
        out->uid = (uid_t)uid;
        out->gid = (gid_t)gid;
        snprintf(out->name, sizeof out->name, "%u", out->uid);
        snprintf(out->identity, sizeof out->identity, "%u", out->uid);
        return true;
    }
    nng_sockaddr from;
    if (nng_pipe_get_addr(pipe, NNG_OPT_REMADDR, &from))
        return false;
    if (from.s_family == NNG_AF_INET6)
        inet_ntop(AF_INET6, from.s_in6.sa_addr, out->address, sizeof out->address);
    else
        inet_ntop(AF_INET, &from.s_in.sa_addr, out->address, sizeof out->address);
    return kind == ENDPOINT_TCP || read_certificate(pipe, out);
}
