/* A worker's settings: from the defaults, then the environment, then the command line. */
#pragma once

#include "proto/endpoint.h"

#define MAX_ENDPOINTS 8

/* An executor reads these two, in which paths are separated by colons. */
#define ALLOW_READ_VARIABLE "CHIPD_ALLOW_READ"
#define ALLOW_WRITE_VARIABLE "CHIPD_ALLOW_WRITE"

struct settings {
    struct endpoint endpoints[MAX_ENDPOINTS];
    size_t endpoint_count;
    const char *device;       /* a selector */
    const char *cache_folder; /* or NULL */
    uint64_t cache_mib;
    uint64_t deadline_ms, idle_exit_ms, crash_delay_ms;
    uint64_t spares, max_executors;
    /* For each user. For the first two, 0 is the device's memory and half the host's. */
    uint64_t quota_device_mib, quota_host_mib;
    uint64_t quota_requests, quota_connections, quota_executors;
    const char *operator_group;
    const char *allow_read, *allow_write, *pass_env; /* lists with colons, or NULL */
    bool allow_unconfined;
    bool is_private;
};

/* Exits after the help or the version. */
chipd_status settings_read(int argc, char **argv, struct settings *settings);
