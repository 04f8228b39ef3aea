/* A worker's settings: from the defaults, then a file, the environment and the command line. */
#pragma once

#include "core/base/arena.h"
#include "proto/net/credentials.h"
#include "proto/net/endpoint.h"

#define MAX_ENDPOINTS 8
#define DEFAULT_CONFIG_FILE "/etc/chipd/chipd.conf"

/* An executor reads these. In the first two, paths are separated by colons. The third names a file
 * that it must be unable to read. */
#define ALLOW_READ_VARIABLE "CHIPD_ALLOW_READ"
#define ALLOW_WRITE_VARIABLE "CHIPD_ALLOW_WRITE"
#define SECRET_VARIABLE "CHIPD_SECRET_FILE"

struct endpoints {
    size_t count;
    struct endpoint all[MAX_ENDPOINTS];
};

struct settings {
    const char *instance, *config_file; /* or NULL, as are all texts that have no default */
    struct endpoints endpoints, metrics;
    const char *device; /* a selector */
    const char *socket_group;
    const char *cache_folder;
    uint64_t cache_mib;
    uint64_t deadline_ms, idle_exit_ms, crash_delay_ms, drain_ms, silence_ms;
    uint64_t spares, max_executors;
    /* For each user. For the first two, 0 is the device's memory and half the host's. */
    uint64_t quota_device_mib, quota_host_mib;
    uint64_t quota_requests, quota_connections, quota_executors;
    const char *operator_group;
    const char *tls_folder;
    const char *allowed_names, *banned_names, *operator_names; /* patterns, with commas */
    const char *allow_read, *allow_write, *pass_env;           /* lists with colons */
    bool allow_unconfined, insecure_tcp;
    bool is_private, only_checks;

    struct credentials credentials; /* if it listens with TLS */
    int argc;
    char **argv;
    struct arena arena;
};

/* Exits after the help, the manual or the version. With `only_checks`, it has checked every
 * instance that the file has a section for, and has made no folder. */
chipd_status settings_read(int argc, char **argv, struct settings **out);
/* Reads all sources again. What takes a restart is borrowed from `first`, and logged if it differs.
 */
chipd_status settings_reread(const struct settings *first, struct settings **out);
/* Accepts NULL. */
void settings_destroy(struct settings *settings);

/* Whether one of the patterns, which may be NULL, matches. */
bool names_match(const char *patterns, const char *name);
