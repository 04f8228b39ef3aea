/* The floors of nng alone, against a peer process: a request and its reply, and a stream. */
#include "bench/floor/network.h"

#include "bench/floor/base.h"

#include <malloc.h>
#include <nng/nng.h>
#include <nng/protocol/pair0/pair.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <nng/supplemental/tls/tls.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MESSAGE_BYTES ((size_t)1 << 20)
#define QUEUED_MESSAGES 4

static char folder[] = "/tmp/chipd-floor-XXXXXX";
static pid_t peer;
static int tls_port;

struct url {
    char text[64];
};

static struct url url_of(const char *name) {
    struct url url;
    snprintf(url.text, sizeof url.text, "ipc://%s/%s", folder, name);
    return url;
}

static void check(int code) {
    if (code)
        give_up("nng reports: %s", nng_strerror(code));
}

static nng_socket open_socket(int (*open)(nng_socket *)) {
    nng_socket socket;
    check(open(&socket));
    check(nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, 0));
    if (open == nng_pair0_open) {
        check(nng_socket_set_int(socket, NNG_OPT_SENDBUF, QUEUED_MESSAGES));
        check(nng_socket_set_int(socket, NNG_OPT_RECVBUF, QUEUED_MESSAGES));
    }
    if (open == nng_req0_open)
        check(nng_socket_set_ms(socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE));
    return socket;
}

static char *read_pem(const char *from, const char *name) {
    char path[4096], *text = NULL;
    snprintf(path, sizeof path, "%s/%s", from, name);
    FILE *file = fopen(path, "r");
    if (!file || getdelim(&text, &(size_t){0}, '\0', file) <= 0)
        give_up("cannot read %s", path);
    fclose(file);
    return text;
}

/* tls_config() sets the same version and the same checks as the worker does. */
static nng_tls_config *tls_config(nng_tls_mode mode, const char *from) {
    char *pems[] = {read_pem(from, "ca.crt"), read_pem(from, "tls.crt"), read_pem(from, "tls.key")};
    nng_tls_config *config;
    check(nng_tls_config_alloc(&config, mode));
    check(nng_tls_config_version(config, NNG_TLS_1_2, NNG_TLS_1_2));
    check(nng_tls_config_auth_mode(config, NNG_TLS_AUTH_MODE_REQUIRED));
    check(nng_tls_config_ca_chain(config, pems[0], NULL));
    check(nng_tls_config_own_cert(config, pems[1], pems[2], NULL));
    if (mode == NNG_TLS_MODE_CLIENT)
        check(nng_tls_config_server_name(config, "127.0.0.1"));
    for (size_t i = 0; i < COUNT_OF(pems); i++)
        free(pems[i]);
    return config;
}

static void listen_with_tls(nng_socket socket) {
    nng_listener listener;
    check(nng_listener_create(&listener, socket, "tls+tcp://127.0.0.1:0"));
    check(nng_listener_set_ptr(listener, NNG_OPT_TLS_CONFIG,
                               tls_config(NNG_TLS_MODE_SERVER, settings.server_tls)));
    check(nng_listener_start(listener, 0));
    check(nng_listener_get_int(listener, NNG_OPT_TCP_BOUND_PORT, &tls_port));
}

static nng_socket dial_with_tls(void) {
    nng_socket socket = open_socket(nng_pair0_open);
    nng_dialer dialer;
    struct url url;
    snprintf(url.text, sizeof url.text, "tls+tcp://127.0.0.1:%d", tls_port);
    check(nng_dialer_create(&dialer, socket, url.text));
    check(nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG,
                             tls_config(NNG_TLS_MODE_CLIENT, settings.client_tls)));
    check(nng_dialer_start(dialer, 0));
    return socket;
}

/* echo() is the peer's thread that answers each request with itself. */
static void *echo(void *socket) {
    for (nng_msg *message; nng_recvmsg(*(nng_socket *)socket, &message, 0) == 0;)
        check(nng_sendmsg(*(nng_socket *)socket, message, 0));
    return NULL;
}

/* return_streams() keeps only the first word of each message. It streams those words back, each one
 * higher. */
static _Noreturn void return_streams(nng_socket socket) {
    size_t count = settings.large_bytes / MESSAGE_BYTES;
    size_t *stamps = allocate(count * sizeof *stamps), *bytes = allocate(MESSAGE_BYTES);
    for (;;) {
        for (size_t i = 0; i < count; i++) {
            nng_msg *message;
            check(nng_recvmsg(socket, &message, 0));
            memcpy(&stamps[i], nng_msg_body(message), sizeof *stamps);
            nng_msg_free(message);
        }
        for (size_t i = 0; i < count; i++) {
            *bytes = stamps[i] + 1;
            check(nng_send(socket, bytes, MESSAGE_BYTES, 0));
        }
    }
}

/* be_peer() is the peer process. It writes its TLS port, or 0, to `ready` once it listens. */
static _Noreturn void be_peer(int ready) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    static nng_socket replier;
    replier = open_socket(nng_rep0_open);
    nng_socket stream = open_socket(nng_pair0_open);
    check(nng_listen(replier, url_of("trip").text, NULL, 0));
    if (settings.server_tls)
        listen_with_tls(stream);
    else
        check(nng_listen(stream, url_of("stream").text, NULL, 0));
    pthread_t thread;
    if (pthread_create(&thread, NULL, echo, &replier))
        give_up("cannot start a thread");
    if (write(ready, &tls_port, sizeof tls_port) < 0)
        give_up("cannot say that it listens");
    return_streams(stream);
}

static void stop_peer(void) {
    kill(peer, SIGKILL);
    waitpid(peer, NULL, 0);
    unlink(url_of("trip").text + strlen("ipc://"));
    unlink(url_of("stream").text + strlen("ipc://"));
    rmdir(folder);
}

void peer_start(void) {
    /* As in the worker: fresh pages for each message would slow the floor. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    int ready[2];
    if (!mkdtemp(folder) || pipe(ready))
        give_up("cannot start the peer");
    peer = fork();
    if (peer < 0)
        give_up("cannot start the peer");
    if (!peer)
        be_peer(ready[1]);
    atexit(stop_peer);
    close(ready[1]);
    if (read(ready[0], &tls_port, sizeof tls_port) != sizeof tls_port)
        give_up("cannot wait for the peer");
    close(ready[0]);
}

static nng_socket dial(int (*open)(nng_socket *), const char *name) {
    nng_socket socket = open_socket(open);
    check(nng_dial(socket, url_of(name).text, NULL, 0));
    return socket;
}

double peer_trip(void) {
    static nng_socket socket;
    static char sent[SMALL_BYTES], received[SMALL_BYTES];
    if (!socket.id)
        socket = dial(nng_req0_open, "trip");
    memset(sent, sent[0] + 1, sizeof sent);
    double started = seconds_now();
    check(nng_send(socket, sent, sizeof sent, 0));
    check(nng_recv(socket, received, &(size_t){sizeof received}, 0));
    double seconds = seconds_now() - started;
    if (memcmp(sent, received, sizeof sent) != 0)
        give_up("a round trip gave a wrong result");
    return seconds;
}

double peer_stream(void) {
    static nng_socket socket;
    static size_t *words, passes;
    size_t count = settings.large_bytes / sizeof *words, step = MESSAGE_BYTES / sizeof *words;
    if (!words) {
        socket = settings.client_tls ? dial_with_tls() : dial(nng_pair0_open, "stream");
        words = allocate(settings.large_bytes);
    }
    double started = seconds_now();
    for (size_t at = 0; at < count; at += step)
        check(nng_send(socket, &words[at], MESSAGE_BYTES, 0));
    for (size_t at = 0; at < count; at += step)
        check(nng_recv(socket, &words[at], &(size_t){MESSAGE_BYTES}, 0));
    double seconds = seconds_now() - started;
    passes++;
    for (size_t at = 0; at < count; at += step)
        if (words[at] != passes)
            give_up("a stream gave a wrong result");
    return seconds;
}
