/* A worker's settings: from the defaults, then a file, the environment and the command line. */
#pragma once

#include "core/base/arena.h"
#include "proto/net/credentials.h"
#include "proto/net/endpoint.h"

#define MAX_ENDPOINTS 8
#define DEFAULT_CONFIG_FILE "/etc/chipd/chipd.conf"

/* The supervisor passes these variables to each executor. The two lists hold paths, which colons
 * separate. SECRET_VARIABLE names a file that the executor must be unable to read. */
#define ALLOW_READ_VARIABLE "CHIPD_ALLOW_READ"
#define ALLOW_WRITE_VARIABLE "CHIPD_ALLOW_WRITE"
#define SECRET_VARIABLE "CHIPD_SECRET_FILE"

struct endpoints {
    size_t count;
    struct endpoint all[MAX_ENDPOINTS];
};

/* table.c says what each field means. A text that is not set and has no default is NULL. */
struct settings {
    const char *instance, *config_file;
    struct endpoints endpoints;
    struct endpoints metrics; /* It holds one address, or none. */
    const char *device;       /* It is a selector, or "" for the best device. */
    const char *socket_group;
    const char *cache_folder; /* It is NULL if there is no usable folder. */
    uint64_t cache_mib;
    uint64_t deadline_ms, idle_exit_ms, crash_delay_ms, drain_ms, silence_ms;
    uint64_t spares, max_executors;
    /* The quotas are for each user. */
    uint64_t quota_device_mib; /* 0 stands for all of the device's memory. */
    uint64_t quota_host_mib;   /* 0 stands for half of the host's memory. */
    uint64_t quota_requests, quota_connections, quota_executors;
    const char *operator_group;
    const char *tls_folder;
    const char *allowed_names, *banned_names, *operator_names; /* See patterns.h. */
    const char *allow_read, *allow_write, *pass_env;           /* Colons separate their items. */
    bool allow_unconfined, insecure_tcp;
    bool is_private;  /* libchipd has started the worker, for one client. */
    bool only_checks; /* --check-config was given. */

    struct credentials credentials; /* They are loaded if the worker listens with TLS. */
    int argc;                       /* The command line is kept for reloading. */
    char **argv;
    struct arena arena; /* It holds the texts. */
};

/* settings_read() reads and checks the settings, and makes the folders that they name. It borrows
 * `argv`. After --help, --manual or --version it exits. With --check-config it checks every
 * instance that the file has a section for, and makes no folder. */
chipd_status settings_read(int argc, char **argv, struct settings **out);

/* settings_reread() reads all sources again. A setting that takes a restart keeps its value from
 * `first`, and a change to it is logged. The new settings borrow from `first`. */
chipd_status settings_reread(const struct settings *first, struct settings **out);

/* settings_destroy() frees settings. It accepts NULL. */
void settings_destroy(struct settings *settings);
