/* chipd is a supervisor, which starts itself again for each executor. */
#include "core/base/error.h"
#include "daemon/executor/startup.h"
#include "daemon/shared/journal.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/supervisor.h"

#include <string.h>

#define EXIT_USAGE 2

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], EXECUTOR_FLAG) == 0)
        executor_main(argv[2]);
    static struct settings *settings;
    if (settings_read(argc, argv, &settings)) {
        log_line(LOG_ERR, "config", "%s", chipd_error());
        return EXIT_USAGE;
    }
    if (settings->only_checks) {
        log_line(LOG_INFO, "config", "%s is sound", settings->config_file);
        return EXIT_SUCCESS;
    }
    return supervisor_run(settings) ? EXIT_FAILURE : EXIT_SUCCESS;
}
