/* chipd-null is a worker on the null backend, which taskctl bench starts to time the scheduling of
 * tasks. Its runs succeed without computing anything, so it refuses any other use. */
#include "bench/null_backend.h"
#include "bench/workloads.h"
#include "core/base/error.h"
#include "daemon/executor/startup.h"
#include "daemon/shared/journal.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/supervisor.h"

#include <string.h>

static const struct device_ops *null_ops;

static chipd_status build_kernel(struct device *device, const chipd_callable *callable,
                                 struct arena *arena, struct device_kernel **out) {
    const char *entry = chipd_callable_inspect(callable)->entry;
    if (!entry || strcmp(entry, NULL_WORKER_KERNEL) != 0)
        return FAIL(CHIPD_ERR_UNSUPPORTED, "chipd-null runs no kernel; it is for taskctl bench");
    return null_ops->kernel_build(device, callable, arena, out);
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    static struct device_ops ops;
    TRY(null_backend.open(info, out));
    null_ops = (*out)->ops;
    ops = *null_ops;
    ops.kernel_build = build_kernel;
    (*out)->ops = &ops;
    return CHIPD_OK;
}

const struct backend *backend_choose(const char *selector, bool only_its_own) {
    (void)selector, (void)only_its_own;
    static struct backend backend;
    backend = (struct backend){.list = null_backend.list, .open = open_device};
    return &backend;
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], EXECUTOR_FLAG) == 0)
        executor_main(argv[2]);
    static struct settings *settings;
    if (settings_read(argc, argv, &settings) || !settings->is_private) {
        log_line(LOG_ERR, "config", "chipd-null runs no kernel; it is for taskctl bench to start");
        return EXIT_FAILURE;
    }
    return supervisor_run(settings) ? EXIT_FAILURE : EXIT_SUCCESS;
}
