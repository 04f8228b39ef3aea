#include "daemon/supervisor/peer.h"

#include "core/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* nng gives the certificate's subject from its first common name on, escaped as in RFC 4514. */
static bool read_common_name(const char *subject, struct text *name) {
    if (*subject == '#')
        return false;
    for (const char *at = subject; *at && *at != ',' && strncmp(at, " + ", 3) != 0; at++) {
        long byte = (unsigned char)*at;
        if (byte == '\\' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else if (byte == '\\') {
            byte = (unsigned char)*++at;
        }
        if (!byte)
            return false;
        text_add(name, "%c", (int)byte);
    }
    return name->length < name->capacity && !text_check_name(name->buffer);
}

static bool read_certificate(nng_pipe pipe, struct peer *peer) {
    bool is_verified = false;
    char *subject = NULL;
    if (nng_pipe_get_bool(pipe, NNG_OPT_TLS_VERIFIED, &is_verified) || !is_verified ||
        nng_pipe_get_string(pipe, "tls-peer-cn", &subject))
        return false;
    struct text name = {peer->name, sizeof peer->name};
    text_add(&name, CERTIFIED_PREFIX);
    if (subject && !read_common_name(subject, &name))
        peer->name[strlen(CERTIFIED_PREFIX)] = '\0';
    nng_strfree(subject);
    return true;
}

bool peer_identify(nng_pipe pipe, enum endpoint_kind kind, struct peer *out) {
    *out = (struct peer){kind, (uid_t)-1, (gid_t)-1, "anonymous"};
    if (kind == ENDPOINT_LOCAL) {
        uint64_t uid, gid;
        if (nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_UID, &uid) ||
            nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_GID, &gid))
            return false;
        out->uid = (uid_t)uid;
        out->gid = (gid_t)gid;
        snprintf(out->name, sizeof out->name, "%u", out->uid);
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
