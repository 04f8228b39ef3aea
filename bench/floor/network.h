/* The floors of nng alone, against a peer process. */
#pragma once

/* peer_start() forks the peer, so it must be called before any thread starts. */
void peer_start(void);
/* peer_trip() returns the seconds of a small request and its reply. */
double peer_trip(void);
/* peer_stream() returns the seconds that a large tensor takes to the peer and back. */
double peer_stream(void);
