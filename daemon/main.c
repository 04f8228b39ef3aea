/* chipd's command line. */
#include "core/error.h"
#include "core/selector.h"
#include "daemon/cache_settings.h"
#include "daemon/executor/executor.h"
#include "daemon/log.h"
#include "daemon/supervisor/supervisor.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: chipd [--listen URL]... [--device SELECTOR] [--cache-dir DIR] [--cache-mib N]\n"
    "\n"
    "Owns one accelerator and runs clients' callables on it.\n"
    "\n"
    "  --listen URL       a socket path or ipc://PATH; default: default.sock in\n"
    "                     $CHIPD_RUNTIME_DIR, else in /run/chipd\n"
    "  --device SELECTOR  backend:type:index with any part left out, such as gpu or\n"
    "                     opencl:cpu:0, or a UUID; default: the best, GPUs first\n"
    "  --cache-dir DIR    where compiled kernels are kept; default: $CHIPD_CACHE_DIR,\n"
    "                     else chipd in $XDG_CACHE_HOME or ~/.cache\n"
    "  --cache-mib N      how much of them; 0 for none; default: $CHIPD_CACHE_MIB, else 256\n"
    "  --help, --version\n";

static const struct option flags[] = {
    {"listen", required_argument, NULL, 'l'},
    {"device", required_argument, NULL, 'd'},
    {"cache-dir", required_argument, NULL, 'c'},
    {"cache-mib", required_argument, NULL, 'm'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {&PRIVATE_FLAG[2], no_argument, NULL, 'p'},
    {0},
};

static chipd_status add_endpoint(struct settings *settings, const char *url) {
    if (settings->endpoint_count == MAX_ENDPOINTS)
        return FAIL(CHIPD_ERR_LIMIT, "a worker listens on at most %d sockets", MAX_ENDPOINTS);
    return endpoint_parse(url, &settings->endpoints[settings->endpoint_count++]);
}

static chipd_status apply_flag(struct settings *settings, int flag, const char *spelled) {
    switch (flag) {
    case 'l':
        return add_endpoint(settings, optarg);
    case 'd':
        settings->device = optarg;
        return selector_check(optarg);
    case 'c':
        return cache_use_folder(optarg);
    case 'm':
        return cache_use_size(optarg);
    case 'p':
        settings->is_private = true;
        return CHIPD_OK;
    case 'h':
    case 'v':
        fputs(flag == 'h' ? usage : "chipd " CHIPD_VERSION "\n", stdout);
        exit(EXIT_SUCCESS);
    case ':':
        return FAIL(CHIPD_ERR_ARGUMENT, "%s needs a value", spelled);
    default:
        return FAIL(CHIPD_ERR_ARGUMENT, "unknown option %s; see chipd --help", spelled);
    }
}

static chipd_status read_flags(int argc, char **argv, struct settings *settings) {
    for (int at = optind, flag; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) >= 0;
         at = optind)
        TRY(apply_flag(settings, flag, argv[at]));
    if (optind < argc)
        return FAIL(CHIPD_ERR_ARGUMENT, "unexpected argument '%s'; see chipd --help", argv[optind]);
    TRY(cache_settle());
    if (settings->endpoint_count)
        return CHIPD_OK;
    /* If this fails, listening says why. */
    mkdir(endpoint_default_folder(), 0755);
    return endpoint_default(&settings->endpoints[settings->endpoint_count++]);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], EXECUTOR_FLAG) == 0)
        return executor_main(argv[2]);
    static struct settings settings = {.device = ""};
    if (read_flags(argc, argv, &settings)) {
        log_line("%s", chipd_error());
        return EXIT_USAGE;
    }
    /* Without one, PoCL aborts when it looks for the linker. */
    setenv("PATH", "/usr/local/bin:/usr/bin:/bin", false);
    return supervisor_run(&settings) ? EXIT_FAILURE : EXIT_SUCCESS;
}
