#include "daemon/executor/program/builtins.h"

#include "daemon/executor/program/digest.h"

#include <stdatomic.h>

chipd_status builtins_load_digest(struct builtins *builtins) {
    if (builtins->digest)
        return CHIPD_OK;
    struct kernel *compiled;
    TRY(digest_compile(builtins->kernels, &compiled));
    /* If another thread was quicker, it has got the same kernel from the cache. */
    kernel_unref(builtins->kernels, atomic_exchange(&builtins->digest, compiled));
    return CHIPD_OK;
}

static chipd_status load_on_thread(struct work_item *item) {
    struct builtin_load *load = CONTAINER_OF(item, struct builtin_load, work);
    struct builtins *builtins = load->builtins;
    struct device *device = builtins->kernels->device;
    if (load->which == BUILTIN_DIGEST)
        return error_save(&load->error, builtins_load_digest(builtins));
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
