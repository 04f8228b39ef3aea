/* What a test shares, through a file, with the two libraries that it can preload into a daemon. */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHIM_FILE_VARIABLE "CHIPD_TEST_SHIM"

struct shim {
    /* driver_shim.c */
    /* Python sets the first four by their offsets, so they must stay first. */
    atomic_bool discrete;      /* the device claims memory of its own, as a GPU has */
    atomic_bool no_device;     /* for executors that start from now on */
    atomic_bool context_waits; /* making a context waits while this is set */
    atomic_bool nng_is_old;
    atomic_bool fault;             /* the next fence reports a fault */
    atomic_bool build_meets_fault; /* the next build fails, before a fence reports it */
    atomic_bool events_are_silent; /* all events say that they are still running */
    atomic_size_t fatal_size;      /* making a buffer of this size kills the executor */
    atomic_bool crash_on_bell;     /* the executor crashes instead of ringing a doorbell */
    atomic_int calls_until_error;  /* the driver call that takes this to 0 fails */
    atomic_bool unpacking_waits;   /* loading a binary waits while this is set */
    atomic_int cache_uses;         /* counts the programs loaded, built and exported */
    /* allocation_shim.c */
    atomic_long allocations; /* by chipd's own code */
};

/* shim_map() maps the shared file, and makes it if need be. */
static inline struct shim *shim_map(const char *path) {
    int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0 || ftruncate(fd, sizeof(struct shim)))
        abort();
    struct shim *shim = mmap(NULL, sizeof *shim, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return shim;
}
