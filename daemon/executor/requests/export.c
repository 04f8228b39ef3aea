/* The Export request: a kernel as a device binary. Getting one may compile, so it is an errand. */
#include "core/callable.h"
#include "daemon/executor/base/crash.h"
#include "daemon/executor/requests/requests.h"

struct export {
    struct errand errand;
    struct op *op;
    const chipd_callable *binary;
};

static void export_on_thread(struct errand *errand) {
    struct export *self = CONTAINER_OF(errand, struct export, errand);
    const struct program *program = self->op->program;
    crash_set_site(SITE_LOADING, hash_key(program->hash));
    error_save(&self->op->error, kernel_export(&program->executor->kernels, program->kernels[0],
                                               program->callable, &self->binary));
}

static void finish(struct errand *errand) {
    struct export *self = CONTAINER_OF(errand, struct export, errand);
    chipd_status status = CHIPD_OK;
    if (self->binary) {
        const chipd_callable_info *info = &self->binary->info;
        uint64_t offset = min_u64(self->op->request->export_kernel->offset, info->size);
        status = op_reply_with(self->op, (const uint8_t *)info->bytes + offset,
                               min_u64(info->size - offset, MAX_PAYLOAD_BYTES));
    }
    op_end(self->op, status);
}

static chipd_status begin(struct op *op) {
    struct executor *executor = op->session->executor;
    TRY(codec_check_hash(&op->request->export_kernel->hash));
    memcpy(op->entry->callable, op->request->export_kernel->hash.data, CHIPD_HASH_BYTES);
    op_set_state(op, JOURNAL_LOADING);
    TRY(program_acquire(executor, op->request->export_kernel->hash.data, &op->program));
    if (callable_is_composite(op->program->callable))
        return FAIL(CHIPD_ERR_ARGUMENT, "a composite is exported child by child");
    struct export *self = arena_copy(
        &op->arena, &(struct export){{.work = export_on_thread, .done = finish}, op}, sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY();
    threads_start(&executor->loaders, &self->errand);
    return CHIPD_OK;
}

bool export_kernel_start(struct op *op) {
    chipd_status status = begin(op);
    return !status || op_end_unless_pending(op, status);
}
