#include "daemon/settings.h"

#include "core/selector.h"
#include "daemon/allowance.h"

#include <ctype.h>
#include <getopt.h>
#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct setting {
    const char *name, *value; /* as the help shows them; a flag has no value */
    chipd_status (*read)(const struct setting *, const char *text, struct settings *);
    size_t offset;
    const char *usual, *help;
    uint64_t least, most;
    bool is_only_a_flag;
};

static void *field_of(const struct setting *setting, struct settings *settings) {
    return (char *)settings + setting->offset;
}

static chipd_status read_endpoint(const struct setting *setting, const char *text,
                                  struct settings *settings) {
    (void)setting;
    if (settings->endpoint_count == MAX_ENDPOINTS)
        return FAIL(CHIPD_ERR_LIMIT, "a worker listens on at most %d sockets", MAX_ENDPOINTS);
    return endpoint_parse(text, &settings->endpoints[settings->endpoint_count++]);
}

static chipd_status read_text(const struct setting *setting, const char *text,
                              struct settings *settings) {
    *(const char **)field_of(setting, settings) = text;
    return CHIPD_OK;
}

static chipd_status read_item(const struct setting *setting, const char *text,
                              struct settings *settings) {
    char **list = field_of(setting, settings), *longer;
    if (asprintf(&longer, "%s%s%s", *list ? *list : "", *list ? ":" : "", text) < 0)
        return FAIL_NO_MEMORY();
    free(*list);
    *list = longer;
    return CHIPD_OK;
}

static chipd_status read_paths(const struct setting *setting, const char *text,
                               struct settings *settings) {
    for (const char *at = text; at; at = strchr(at, ':'), at += at != NULL)
        if (*at != '/')
            return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not an absolute path", text);
    return read_item(setting, text, settings);
}

static chipd_status read_flag(const struct setting *setting, const char *text,
                              struct settings *settings) {
    if (text && strcmp(text, "0") != 0 && strcmp(text, "1") != 0)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not 0 or 1", text);
    *(bool *)field_of(setting, settings) = !text || *text == '1';
    return CHIPD_OK;
}

static chipd_status read_count(const struct setting *setting, const char *text,
                               struct settings *settings) {
    size_t digits = strspn(text, "0123456789");
    uint64_t count = strtoull(text, NULL, 10);
    if (!digits || text[digits] || count < setting->least || count > setting->most)
        return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not a number from %" PRIu64 " to %" PRIu64, text,
                    setting->least, setting->most);
    *(uint64_t *)field_of(setting, settings) = count;
    return CHIPD_OK;
}

static chipd_status read_time(const struct setting *setting, const char *text,
                              struct settings *settings) {
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 36e5}};
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; unit != text && i < COUNT_OF(units); i++) {
        double ms = number * units[i].ms;
        if (strcmp(unit, units[i].name) == 0 && ms >= (double)setting->least && ms < 1e12) {
            *(uint64_t *)field_of(setting, settings) = (uint64_t)ms;
            return CHIPD_OK;
        }
    }
    return FAIL(CHIPD_ERR_ARGUMENT, "'%s' is not a time such as 500ms, 5s or 2m", text);
}

#define AT(field) offsetof(struct settings, field)
#define MOST_MIB (UINT64_C(1) << 30)

static const struct setting table[] = {
    {"listen", "URL", read_endpoint, 0, NULL,
     "a socket path or ipc://PATH; default: default.sock in $CHIPD_RUNTIME_DIR, else /run/chipd",
     .is_only_a_flag = true},
    {"device", "SELECTOR", read_text, AT(device), NULL,
     "such as gpu, opencl:cpu:0 or a UUID; default: the best, GPUs first", .is_only_a_flag = true},
    {"cache-dir", "DIR", read_text, AT(cache_folder), NULL,
     "for compiled kernels; default: chipd in $XDG_CACHE_HOME or ~/.cache"},
    {"cache-mib", "N", read_count, AT(cache_mib), "256", "how much of them, for each tenant", 0,
     MOST_MIB},
    {"deadline", "TIME", read_time, AT(deadline_ms), "10m", "for a request that sets none", 1},
    {"idle-exit", "TIME", read_time, AT(idle_exit_ms), "60s",
     "after which an executor that holds nothing exits", 1},
    {"crash-delay", "TIME", read_time, AT(crash_delay_ms), "250ms",
     "the first pause for a callable that keeps crashing"},
    {"spares", "N", read_count, AT(spares), "1", "executors that are kept warm", 0, 8},
    {"max-executors", "N", read_count, AT(max_executors), "16", "of all users together", 1, 1024},
    {"quota-executors", "N", read_count, AT(quota_executors), "8", "of one user", 1,
     MAX_USER_EXECUTORS},
    {"quota-connections", "N", read_count, AT(quota_connections), "512", "of one user", 1, 4096},
    {"quota-requests", "N", read_count, AT(quota_requests), "3072",
     "that one user has queued or running", 1, 1 << 20},
    {"quota-device-mib", "N", read_count, AT(quota_device_mib), NULL,
     "of one user; default: all the device's memory", 1, MOST_MIB},
    {"quota-host-mib", "N", read_count, AT(quota_host_mib), NULL,
     "shared, pinned and durable memory of one user; default: half the host's", 1, MOST_MIB},
    {"operator-group", "GROUP", read_text, AT(operator_group), NULL,
     "whose members may see and cancel all tenants' work"},
    {"allow-read", "PATH", read_paths, AT(allow_read), NULL, "let executors read this too"},
    {"allow-write", "PATH", read_paths, AT(allow_write), NULL,
     "let executors write this too, which all tenants then share"},
    {"pass-env", "NAME", read_item, AT(pass_env), NULL, "let executors see this variable too"},
    {"allow-unconfined", NULL, read_flag, AT(allow_unconfined), NULL,
     "serve other users even if the kernel cannot confine executors"},
    {&PRIVATE_FLAG[2], NULL, read_flag, AT(is_private), .is_only_a_flag = true},
};

static void print_help(void) {
    puts("Usage: chipd [OPTION]...\n\nOwns one accelerator and runs clients' callables on it.\n");
    for (const struct setting *row = table; row < table + COUNT_OF(table) && row->help; row++)
        printf("  --%s %s\n        %s%s%s\n", row->name, row->value ? row->value : "", row->help,
               row->usual ? "; default: " : "", row->usual ? row->usual : "");
    puts("  --help, --version\n\nFrom --cache-dir on, each has a variable too, such as "
         "CHIPD_CACHE_DIR.");
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static chipd_status read_environment(const struct setting *row, struct settings *settings) {
    char name[64];
    snprintf(name, sizeof name, "CHIPD_%s", row->name);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper(*at));
    const char *text = row->is_only_a_flag || !variable(name) ? row->usual : variable(name);
    if (text)
        TRY_IN(row->read(row, text, settings), "%s", name);
    return CHIPD_OK;
}

static chipd_status read_flags(int argc, char **argv, struct settings *settings) {
    enum {
        FIRST_ROW = 256
    };
    struct option flags[COUNT_OF(table) + 3] = {{"help", 0, NULL, 'h'}, {"version", 0, NULL, 'v'}};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        flags[2 + i] = (struct option){table[i].name, !!table[i].value, NULL, FIRST_ROW + (int)i};
    for (int at = optind, flag; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) >= 0;
         at = optind) {
        if (flag == 'h')
            print_help();
        if (flag == 'v')
            puts("chipd " CHIPD_VERSION);
        if (flag == 'h' || flag == 'v')
            exit(EXIT_SUCCESS);
        if (flag == ':')
            return FAIL(CHIPD_ERR_ARGUMENT, "%s needs a value", argv[at]);
        if (flag < FIRST_ROW)
            return FAIL(CHIPD_ERR_ARGUMENT, "unknown option %s; see chipd --help", argv[at]);
        const struct setting *row = &table[flag - FIRST_ROW];
        TRY_IN(row->read(row, row->value ? optarg : NULL, settings), "--%s", row->name);
    }
    if (optind < argc)
        return FAIL(CHIPD_ERR_ARGUMENT, "unexpected argument '%s'; see chipd --help", argv[optind]);
    return CHIPD_OK;
}

/* One that was asked for with a flag must work. A worker does without any other. */
static chipd_status settle_cache_folder(struct settings *settings, bool is_required) {
    static char path[PATH_MAX], resolved[PATH_MAX];
    const char *folder = settings->cache_folder;
    const char *caches = variable("XDG_CACHE_HOME"), *home = variable("HOME");
    if (!folder && (caches || home)) {
        snprintf(path, sizeof path, "%s%s", caches ? caches : home, caches ? "" : "/.cache");
        mkdir(path, 0700);
        snprintf(path + strlen(path), sizeof path - strlen(path), "/chipd");
        folder = path;
    }
    if (folder)
        mkdir(folder, 0700);
    bool works = folder && realpath(folder, resolved) && !access(resolved, W_OK | X_OK);
    settings->cache_folder = works ? resolved : NULL;
    return works || !is_required
               ? CHIPD_OK
               : FAIL_ERRNO(CHIPD_ERR_FILE, "cannot use the cache folder %s", folder);
}

chipd_status settings_read(int argc, char **argv, struct settings *settings) {
    *settings = (struct settings){.device = ""};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        TRY(read_environment(&table[i], settings));
    const char *folder = settings->cache_folder;
    TRY(read_flags(argc, argv, settings));
    TRY(selector_check(settings->device));
    TRY(settle_cache_folder(settings, settings->cache_folder != folder));
    if (settings->operator_group && !getgrnam(settings->operator_group))
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no group '%s'", settings->operator_group);
    if (settings->endpoint_count)
        return CHIPD_OK;
    /* If this fails, listening says why. */
    mkdir(endpoint_default_folder(), 0755);
    return endpoint_default(&settings->endpoints[settings->endpoint_count++]);
}
