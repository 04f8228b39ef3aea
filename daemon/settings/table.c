/* The rows of the table of settings. */
#include "daemon/settings/table.h"

#include "core/base/error.h"
#include "core/base/nearest.h"
#include "daemon/shared/usage_counters.h"

#include <string.h>

/* These make the type of a row. */
#define TYPE(parser, field_type, ...) \
    (&(const struct setting_type){.parse = (parser), .size = sizeof(field_type), __VA_ARGS__})
#define TEXT(parser, ...) TYPE(parser, char *, .is_text = true, __VA_ARGS__)
#define COUNT(from, to) TYPE(value_parse_count, uint64_t, .min = (from), .max = (to))
#define TIME(min_ms) TYPE(value_parse_time, uint64_t, .min = (min_ms))
#define SWITCH TYPE(value_parse_switch, bool)
#define NAMES TEXT(value_parse_patterns, .separator = ',')

#define AT(field) offsetof(struct settings, field)
#define MAX_MIB (UINT64_C(1) << 30)

/* Each row has the name, the value's name, the scope, the type, the field, the default and the
 * help. */
const struct setting setting_table[] = {
    {"config", "FILE", SETTING_BOOTSTRAP, TEXT(value_parse_text), AT(config_file), NULL,
     "read settings from it; default: none, or for an instance " DEFAULT_CONFIG_FILE,
     .is_for_service = true},
    {"instance", "NAME", SETTING_BOOTSTRAP, TEXT(value_parse_instance), AT(instance), NULL,
     "listen on NAME.sock too, obey the file's [NAME], and take NAME as a device if it is one",
     .is_for_service = true},
    {"check-config", NULL, SETTING_FLAG_ONLY, SWITCH, AT(only_checks), NULL,
     "check the settings and certificates of every instance, and exit; a FILE may follow"},
    {"listen", "URL", SETTING_FIXED,
     TYPE(value_parse_endpoint, struct endpoints, .is_path = true, .separator = ','), AT(endpoints),
     NULL,
     "a socket's path or tls+tcp://HOST:PORT; default: default.sock in $CHIPD_RUNTIME_DIR, else "
     "in /run/chipd",
     .is_for_service = true},
    {"socket-group", "GROUP", SETTING_FIXED, TEXT(value_parse_group), AT(socket_group), NULL,
     "whose members may use the local sockets; default: as the umask has it",
     .is_for_service = true},
    {"device", "SELECTOR", SETTING_FIXED, TEXT(value_parse_selector), AT(device), NULL,
     "such as gpu, cuda:1, opencl:cpu:0 or a UUID; default: the best, GPUs first",
     .is_for_service = true},
    {"metrics", "HOST:PORT", SETTING_FIXED, TYPE(value_parse_http_address, struct endpoints),
     AT(metrics), "off", "serve /metrics and /healthz there, over HTTP", .is_for_service = true},
    {"tls-dir", "DIR", SETTING_FIXED, TEXT(value_parse_text, .is_path = true), AT(tls_folder),
     "/etc/chipd/tls", "holds ca.crt, tls.crt and tls.key", .is_for_service = true},
    {"allow-name", "NAME", SETTING_RELOADED, NAMES, AT(allowed_names), NULL,
     "serve only certificates with these names; default: all that the CA has signed",
     .is_for_service = true},
    {"ban-name", "NAME", SETTING_RELOADED, NAMES, AT(banned_names), NULL,
     "refuse certificates with these names", .is_for_service = true},
    {"operator-name", "NAME", SETTING_RELOADED, NAMES, AT(operator_names), NULL,
     "take certificates with these names for operators", .is_for_service = true},
    {"insecure-tcp", NULL, SETTING_FIXED, SWITCH, AT(insecure_tcp), NULL,
     "allow listening on tcp://, where anyone who can connect can run code",
     .is_for_service = true},
    {"silence-limit", "TIME", SETTING_RELOADED, TIME(100), AT(silence_ms), "30s",
     "after which either end gives up a connection over the network"},
    {"drain-time", "TIME", SETTING_RELOADED, TIME(0), AT(drain_ms), "30s",
     "that runs get to end when the worker stops or releases its device"},
    {"cache-dir", "DIR", SETTING_FIXED, TEXT(value_parse_text, .is_path = true), AT(cache_folder),
     NULL,
     "for compiled kernels; default: $CACHE_DIRECTORY, else chipd in $XDG_CACHE_HOME or ~/.cache"},
    {"cache-mib", "N", SETTING_RELOADED, COUNT(0, MAX_MIB), AT(cache_mib), "256",
     "how much of them, for each tenant"},
    {"deadline", "TIME", SETTING_RELOADED, TIME(1), AT(deadline_ms), "10m",
     "for a request that sets none"},
    {"idle-exit", "TIME", SETTING_RELOADED, TIME(1), AT(idle_exit_ms), "60s",
     "after which an executor that holds nothing exits"},
    {"crash-delay", "TIME", SETTING_RELOADED, TIME(0), AT(crash_delay_ms), "250ms",
     "the first pause for a callable that keeps crashing"},
    {"spares", "N", SETTING_RELOADED, COUNT(0, 8), AT(spares), "1", "executors that are kept warm"},
    {"max-executors", "N", SETTING_RELOADED, COUNT(1, 1024), AT(max_executors), "16",
     "of all users together"},
    {"quota-executors", "N", SETTING_RELOADED, COUNT(1, MAX_USER_EXECUTORS), AT(quota_executors),
     "8", "of one user"},
    {"quota-connections", "N", SETTING_RELOADED, COUNT(1, 4096), AT(quota_connections), "512",
     "of one user"},
    {"quota-requests", "N", SETTING_RELOADED, COUNT(1, 1 << 20), AT(quota_requests), "3072",
     "that one user has queued or running"},
    {"quota-device-mib", "N", SETTING_RELOADED, COUNT(1, MAX_MIB), AT(quota_device_mib), NULL,
     "of one user; default: all the device's memory"},
    {"quota-host-mib", "N", SETTING_RELOADED, COUNT(1, MAX_MIB), AT(quota_host_mib), NULL,
     "shared, pinned and durable memory of one user; default: half the host's"},
    {"operator-group", "GROUP", SETTING_RELOADED, TEXT(value_parse_group), AT(operator_group), NULL,
     "whose members may see and cancel all tenants' work, and release and bind the device"},
    {"allow-read", "PATH", SETTING_FIXED, TEXT(value_parse_paths, .separator = ':'), AT(allow_read),
     NULL, "let executors read this too"},
    {"allow-write", "PATH", SETTING_FIXED, TEXT(value_parse_paths, .separator = ':'),
     AT(allow_write), NULL, "let executors write this too, which all tenants then share"},
    {"pass-env", "NAME", SETTING_FIXED, TEXT(value_parse_item, .separator = ':'), AT(pass_env),
     NULL, "let executors see this variable too"},
    {"allow-unconfined", NULL, SETTING_FIXED, SWITCH, AT(allow_unconfined), NULL,
     "serve other users even if the kernel cannot confine executors"},
    {&PRIVATE_FLAG[sizeof "--" - 1], NULL, SETTING_FLAG_ONLY, SWITCH, AT(is_private)},
    {NULL},
};
_Static_assert(COUNT_OF(setting_table) <= MAX_SETTINGS, "there are more settings than that");

chipd_status setting_find(const char *name, const struct setting **out) {
    struct nearest nearest = {name};
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (strcmp(setting->name, name) == 0) {
            *out = setting;
            return CHIPD_OK;
        }
        nearest_consider(&nearest, setting->name);
    }
    return FAIL(CHIPD_ERR_ARGUMENT, "unknown key '%s'%s%s%s", name, NEAREST_HINT(nearest));
}

chipd_status setting_parse(const struct setting *setting, const char *text,
                           struct settings *settings) {
    const struct setting_type *type = setting->type;
    return type->parse(type, text, setting_field(setting, settings), &settings->arena);
}
