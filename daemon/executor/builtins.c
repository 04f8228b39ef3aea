#include "daemon/executor/executor.h"

static void load_on_thread(struct errand *errand) {
    struct executor *executor = CONTAINER_OF(errand, struct executor, builtins.errand);
    error_save(&executor->builtins.error, executor->device->ops->load_builtins(executor->device));
}

static void finish_loading(struct errand *errand) {
    struct builtins *builtins = CONTAINER_OF(errand, struct builtins, errand);
    builtins->loading = false;
    builtins->loaded = !builtins->error.code;
}

chipd_status builtins_require(struct executor *executor) {
    struct builtins *builtins = &executor->builtins;
    if (builtins->loaded || builtins->loading)
        return builtins->loaded ? CHIPD_OK : CHIPD_PENDING;
    chipd_status status = error_restore(&builtins->error);
    error_clear(&builtins->error);
    if (status)
        return status;
    builtins->loading = true;
    builtins->errand = (struct errand){.work = load_on_thread, .done = finish_loading};
    threads_start(&executor->loaders, &builtins->errand);
    return CHIPD_PENDING;
}
