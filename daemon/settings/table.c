#include "daemon/settings/table.h"

#include "core/base/nearest.h"
#include "core/base/text.h"
#include "core/callable/selector.h"
#include "daemon/shared/usage_counters.h"

#include <fnmatch.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define READER(name)                                                                  \
    static chipd_status name(__attribute__((unused)) const struct setting_type *type, \
                             const char *text, void *field,                           \
                             __attribute__((unused)) struct arena *arena)

READER(read_endpoint) {
    struct endpoints *endpoints = field;
    if (endpoints->count == MAX_ENDPOINTS)
        return FAIL(CHIPD_ERR_LIMIT, "a worker listens on at most %d addresses", MAX_ENDPOINTS);
    return endpoint_parse(text, &endpoints->all[endpoints->count++]);
}

READER(read_http_address) {
    struct text url = TEXT_ON_STACK(4 * MAX_ENDPOINT_HOST);
    struct endpoints *endpoints = field;
    text_add(&url, "tcp://%s", text + (strncmp(text, "http://", 7) == 0 ? 7 : 0));
    endpoints->count = strcmp(text, "off") != 0;
    if (endpoints->count && endpoint_parse(url.buffer, endpoints->all))
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not off, or an address such as 127.0.0.1:9400",
                    text);
    return CHIPD_OK;
}

READER(read_text) {
    *(const char **)field = text;
    return CHIPD_OK;
}

READER(read_instance) {
    if (!*text || *text == '.' || strlen(text) > 48 ||
        text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:-")])
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "'%s' cannot name an instance; use up to 48 letters, digits and _ . : -", text);
    return read_text(type, text, field, arena);
}

READER(read_selector) {
    TRY(selector_check(text));
    return read_text(type, text, field, arena);
}

READER(read_group) {
    if (!getgrnam(text))
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no group '%s'", text);
    return read_text(type, text, field, arena);
}

READER(read_item) {
    const char **list = field;
    size_t size = (*list ? strlen(*list) : 0) + strlen(text) + 2;
    char *longer = arena_alloc(arena, size);
    if (!longer)
        return FAIL_NO_MEMORY();
    snprintf(longer, size, "%s%.*s%s", *list ? *list : "", *list != NULL, &type->separator, text);
    *list = longer;
    return CHIPD_OK;
}

READER(read_paths) {
    for (size_t i = 0; !i || text[i - 1]; i++)
        if ((!i || text[i - 1] == ':') && text[i] != '/')
            return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not an absolute path", text);
    return read_item(type, text, field, arena);
}

/* Returns what follows it, or NULL after the last. */
static const char *take_pattern(const char *list, char pattern[CHIPD_MAX_NAME + 2]) {
    list += strspn(list, " ");
    list += strncmp(list, "CN=", 3) == 0 ? 3 : 0;
    size_t end = strcspn(list, ","), length = end;
    while (length && list[length - 1] == ' ')
        length--;
    snprintf(pattern, CHIPD_MAX_NAME + 2, "%.*s", (int)length, list);
    return list[end] ? list + end + 1 : NULL;
}

bool names_match(const char *patterns, const char *name) {
    for (char pattern[CHIPD_MAX_NAME + 2]; patterns;) {
        patterns = take_pattern(patterns, pattern);
        if (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

READER(read_names) {
    char pattern[CHIPD_MAX_NAME + 2];
    const char *at = text;
    do {
        at = take_pattern(at, pattern);
        TRY(*pattern ? text_check_name(pattern)
                     : FAIL(CHIPD_ERR_ARGUMENT, "'%s' holds an empty name", text));
    } while (at);
    return read_item(type, text, field, arena);
}

READER(read_switch) {
    static const char *const words[] = {"no", "yes", "0", "1", "false", "true", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *(bool *)field = i % 2;
        if (strcasecmp(text, words[i]) == 0)
            return CHIPD_OK;
    }
    return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not yes or no", text);
}

READER(read_count) {
    size_t digits = strspn(text, "0123456789");
    uint64_t count = strtoull(text, NULL, 10);
    if (!digits || text[digits] || count < type->least || count > type->most)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not a number from %" PRIu64 " to %" PRIu64, text,
                    type->least, type->most);
    *(uint64_t *)field = count;
    return CHIPD_OK;
}

READER(read_time) {
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 36e5}};
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; unit != text && i < COUNT_OF(units); i++) {
        double ms = number * units[i].ms;
        if (strcmp(unit + strspn(unit, " "), units[i].name) != 0 || !(ms >= 0 && ms < 1e12))
            continue;
        if (ms < (double)type->least)
            return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is less than %" PRIu64 "ms", text, type->least);
        *(uint64_t *)field = (uint64_t)ms;
        return CHIPD_OK;
    }
    return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not a time such as 500ms, 5s or 2m", text);
}

#define TYPE(...) (&(const struct setting_type){__VA_ARGS__})
#define TEXT(read, ...) TYPE(read, sizeof(char *), .is_text = true, __VA_ARGS__)
#define COUNT(from, to) TYPE(read_count, sizeof(uint64_t), .least = (from), .most = (to))
#define TIME(from) TYPE(read_time, sizeof(uint64_t), .least = (from))
#define SWITCH TYPE(read_switch, sizeof(bool))
#define NAMES TEXT(read_names, .separator = ',')
#define AT(field) offsetof(struct settings, field)
#define MOST_MIB (UINT64_C(1) << 30)

const struct setting setting_table[] = {
    {"config", "FILE", SETTING_OUTSIDE, TEXT(read_text), AT(config_file), NULL,
     "read settings from it; default: none, or for an instance " DEFAULT_CONFIG_FILE, true},
    {"instance", "NAME", SETTING_OUTSIDE, TEXT(read_instance), AT(instance), NULL,
     "listen on NAME.sock too, obey the file's [NAME], and take NAME as a device if it is one",
     true},
    {"check-config", NULL, SETTING_ONLY_A_FLAG, SWITCH, AT(only_checks), NULL,
     "check the settings and certificates of every instance, and exit; a FILE may follow"},
    {"listen", "URL", SETTING_FIXED,
     TYPE(read_endpoint, sizeof(struct endpoints), .is_path = true, .separator = ','),
     AT(endpoints), NULL,
     "a socket's path or tls+tcp://HOST:PORT; default: default.sock in $CHIPD_RUNTIME_DIR, else "
     "in /run/chipd",
     true},
    {"socket-group", "GROUP", SETTING_FIXED, TEXT(read_group), AT(socket_group), NULL,
     "whose members may use the local sockets; default: as the umask has it", true},
    {"device", "SELECTOR", SETTING_FIXED, TEXT(read_selector), AT(device), NULL,
     "such as gpu, cuda:1, opencl:cpu:0 or a UUID; default: the best, GPUs first", true},
    {"metrics", "HOST:PORT", SETTING_FIXED, TYPE(read_http_address, sizeof(struct endpoints)),
     AT(metrics), "off", "serve /metrics and /healthz there, over HTTP", true},
    {"tls-dir", "DIR", SETTING_FIXED, TEXT(read_text, .is_path = true), AT(tls_folder),
     "/etc/chipd/tls", "holds ca.crt, tls.crt and tls.key", true},
    {"allow-name", "NAME", SETTING_RELOADED, NAMES, AT(allowed_names), NULL,
     "serve only certificates with these names; default: all that the CA has signed", true},
    {"ban-name", "NAME", SETTING_RELOADED, NAMES, AT(banned_names), NULL,
     "refuse certificates with these names", true},
    {"operator-name", "NAME", SETTING_RELOADED, NAMES, AT(operator_names), NULL,
     "take certificates with these names for operators", true},
    {"insecure-tcp", NULL, SETTING_FIXED, SWITCH, AT(insecure_tcp), NULL,
     "allow listening on tcp://, where anyone who can connect can run code", true},
    {"silence-limit", "TIME", SETTING_RELOADED, TIME(100), AT(silence_ms), "30s",
     "after which either end gives up a connection over the network"},
    {"drain-time", "TIME", SETTING_RELOADED, TIME(0), AT(drain_ms), "30s",
     "that runs get to end when the worker stops or releases its device"},
    {"cache-dir", "DIR", SETTING_FIXED, TEXT(read_text, .is_path = true), AT(cache_folder), NULL,
     "for compiled kernels; default: $CACHE_DIRECTORY, else chipd in $XDG_CACHE_HOME or ~/.cache"},
    {"cache-mib", "N", SETTING_RELOADED, COUNT(0, MOST_MIB), AT(cache_mib), "256",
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
    {"quota-device-mib", "N", SETTING_RELOADED, COUNT(1, MOST_MIB), AT(quota_device_mib), NULL,
     "of one user; default: all the device's memory"},
    {"quota-host-mib", "N", SETTING_RELOADED, COUNT(1, MOST_MIB), AT(quota_host_mib), NULL,
     "shared, pinned and durable memory of one user; default: half the host's"},
    {"operator-group", "GROUP", SETTING_RELOADED, TEXT(read_group), AT(operator_group), NULL,
     "whose members may see and cancel all tenants' work, and release and bind the device"},
    {"allow-read", "PATH", SETTING_FIXED, TEXT(read_paths, .separator = ':'), AT(allow_read), NULL,
     "let executors read this too"},
    {"allow-write", "PATH", SETTING_FIXED, TEXT(read_paths, .separator = ':'), AT(allow_write),
     NULL, "let executors write this too, which all tenants then share"},
    {"pass-env", "NAME", SETTING_FIXED, TEXT(read_item, .separator = ':'), AT(pass_env), NULL,
     "let executors see this variable too"},
    {"allow-unconfined", NULL, SETTING_FIXED, SWITCH, AT(allow_unconfined), NULL,
     "serve other users even if the kernel cannot confine executors"},
    {&PRIVATE_FLAG[2], NULL, SETTING_ONLY_A_FLAG, SWITCH, AT(is_private)},
    {NULL},
};
_Static_assert(COUNT_OF(setting_table) <= MAX_SETTINGS, "there are more settings than that");

chipd_status setting_find(const char *name, const struct setting **out) {
    struct nearest nearest = {name};
    EACH_SETTING(row) {
        *out = row;
        if (strcmp(row->name, name) == 0)
            return CHIPD_OK;
        nearest_consider(&nearest, row->name);
    }
    return FAIL(CHIPD_ERR_ARGUMENT, "unknown key '%s'%s%s%s", name, NEAREST_HINT(nearest));
}
