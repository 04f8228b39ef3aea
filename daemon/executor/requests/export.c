/* The request for a kernel as a device binary. Getting that may compile, so a loader thread does
 * it.
 */
#include "core/callable/callable.h"
#include "daemon/executor/base/crash.h"
#include "daemon/executor/requests/handlers.h"
#include "daemon/executor/scheduler/completion.h"

struct export {
    struct work_item work;
    struct op *op;
    const chipd_callable *binary; /* NULL after a failure */
};

static chipd_status export_on_thread(struct work_item *item) {
    struct export *export = CONTAINER_OF(item, struct export, work);
    const struct program *program = export->op->program;
    crash_set_site(SITE_LOADING, hash_key(program->hash));
    return error_save(&export->op->reply.error,
                      kernel_export(&program->cache->kernels, program->kernels[0],
                                    program->callable, &export->binary));
}

static void finish_export(struct work_item *item) {
    struct export *export = CONTAINER_OF(item, struct export, work);
    struct op *op = export->op;
    chipd_status status = CHIPD_OK;
    if (export->binary) {
        const chipd_callable_info *info = &export->binary->info;
        uint64_t offset = min_u64(op->request->export_kernel->offset, info->size);
        status = op_reply_with(op, (const uint8_t *)info->bytes + offset,
                               min_u64(info->size - offset, MAX_PAYLOAD_BYTES));
    }
    op_complete(op, status);
}

chipd_status handle_export_kernel(struct services *services, struct op *op) {
    const ProtobufCBinaryData *hash = &op->request->export_kernel->hash;
    TRY(codec_check_hash(hash));
    memcpy(op->entry->callable, hash->data, CHIPD_HASH_BYTES);
    op_journal_state(op, JOURNAL_LOADING);
    TRY(program_acquire(services->programs, hash->data, &op->program));
    if (callable_is_composite(op->program->callable))
        return FAIL(CHIPD_ERR_ARGUMENT, "a composite is exported child by child");
    struct export *export = arena_alloc(&op->arena, sizeof *export);
    if (!export)
        return FAIL_NO_MEMORY();
    *export = (struct export){.work = {.work = export_on_thread, .done = finish_export}, .op = op};
    op_set_state(op, OP_ON_THREAD);
    thread_pool_start(services->loaders, &export->work);
    return CHIPD_OK;
}
