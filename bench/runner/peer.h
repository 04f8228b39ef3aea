/* Talking to the programs that do the other side's work: chipd-floor, and Python.
 *
 * A peer is stopped when the program ends. A function that returns NULL has set `skipped`. */
#pragma once

#include "bench/runner/bench.h"

/* A chipd-bench that is started under this name is a client for crowd_peer(). */
#define CLIENT_PROGRAM_NAME "taskctl-bench-client"

struct peer;

/* find_python() returns a Python that can import the module, or NULL. */
const char *find_python(struct bench *bench, const char *module);
/* python_peer() returns the peer that uses the library, or NULL. The first call starts it. */
struct peer *python_peer(struct bench *bench, const char *library);
/* gpu_peer() is like python_peer(), but returns NULL on a CPU. */
struct peer *gpu_peer(struct bench *bench, const char *library);
/* crowd_peer() starts one of several processes: a chipd-floor, or a client of the worker. */
struct peer *crowd_peer(struct bench *bench, bool is_floor, size_t number);
/* tls_floor() starts a chipd-floor whose stream has TLS, with these two folders of certificates. */
struct peer *tls_floor(struct bench *bench, const char *server, const char *client);
/* peer_stop() ends the peer and waits for it, unless it has ended. */
void peer_stop(struct peer *peer);
/* peer_send() asks the peer to do the work `count` times, and does not wait. */
void peer_send(struct peer *peer, const char *work, size_t count);
/* peer_receive() waits for the answer, and returns the seconds of each time. */
const double *peer_receive(struct peer *peer, const char *work, size_t count);
/* peer_measure() does peer_send() and then peer_receive(). */
const double *peer_measure(struct peer *peer, const char *work, size_t count);
/* floor_measure() does peer_measure() with the usual chipd-floor. The first call starts that. */
const double *floor_measure(struct bench *bench, const char *work, size_t count);
