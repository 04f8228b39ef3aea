#include "daemon/executor/program/builtins.h"

#include "daemon/executor/program/digest.h"

static chipd_status load_on_thread(struct work_item *item) {
    struct builtin_load *load = CONTAINER_OF(item, struct builtin_load, work);
    struct builtins *builtins = load->builtins;
    struct device *device = builtins->kernels->device;
    if (load->which == BUILTIN_DIGEST)
        return error_save(&load->error, digest_compile(builtins->kernels, &builtins->digest));
    return error_save(&load->error, device->ops->load_builtins(device));
}

static void finish_loading(struct work_item *item) {
    struct builtin_load *load = CONTAINER_OF(item, struct builtin_load, work);
    load->state = load->error.code ? BUILTIN_ABSENT : BUILTIN_LOADED;
}

chipd_status builtins_require(struct builtins *builtins, enum builtin which) {
    struct builtin_load *load = &builtins->loads[which];
    if (load->state != BUILTIN_ABSENT)
        return load->state == BUILTIN_LOADED ? CHIPD_OK : CHIPD_PENDING;
    chipd_status earlier_failure = error_restore(&load->error);
    error_clear(&load->error);
    TRY(earlier_failure);
    *load = (struct builtin_load){.state = BUILTIN_LOADING,
                                  .which = which,
                                  .builtins = builtins,
                                  .work = {.work = load_on_thread, .done = finish_loading}};
    thread_pool_start(builtins->loaders, &load->work);
    return CHIPD_PENDING;
}
