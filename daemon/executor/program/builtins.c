#include "daemon/executor/program/digest.h"
#include "daemon/executor/executor.h"

static void load_on_thread(struct errand *errand) {
    struct builtin_load *load = CONTAINER_OF(errand, struct builtin_load, errand);
    struct executor *executor = load->executor;
    error_save(&load->error, load->which == BUILTIN_DIGEST
                                 ? digest_compile(&executor->kernels, &executor->builtins.digest)
                                 : executor->device->ops->load_builtins(executor->device));
}

static void finish_loading(struct errand *errand) {
    struct builtin_load *load = CONTAINER_OF(errand, struct builtin_load, errand);
    load->state = load->error.code ? BUILTIN_ABSENT : BUILTIN_LOADED;
}

chipd_status builtins_require(struct executor *executor, enum builtin which) {
    struct builtin_load *load = &executor->builtins.loads[which];
    if (load->state != BUILTIN_ABSENT)
        return load->state == BUILTIN_LOADED ? CHIPD_OK : CHIPD_PENDING;
    chipd_status status = error_restore(&load->error);
    error_clear(&load->error);
    if (status)
        return status;
    *load = (struct builtin_load){BUILTIN_LOADING, which, executor,
                                  .errand = {.work = load_on_thread, .done = finish_loading}};
    threads_start(&executor->loaders, &load->errand);
    return CHIPD_PENDING;
}
